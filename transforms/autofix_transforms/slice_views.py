"""Takes a tensor apart by slicing, so that a write to a piece is allowed and still reaches the whole."""

from __future__ import annotations

import libcst as cst

from autofix_transforms import edits
from autofix_transforms.analysis import names
from autofix_transforms.analysis.source import Declined, Source

_SIZE_KEYWORDS = ("chunks", "split_size", "split_size_or_sections")


def slice_views(source: Source, taking: cst.CSTNode) -> edits.Rewrite:
    """`taking` calls `chunk`, `split` or `unbind`, or is a tensor that is unpacked or looped over."""
    method = names.last_name(taking.func) if isinstance(taking, cst.Call) else ""
    if not isinstance(taking, cst.Call) or method not in ("chunk", "split", "unbind"):
        return _selected(source, taking, taking, "0")
    values = [arg.value for arg in taking.args if arg.keyword is None]
    if isinstance(taking.func, cst.Attribute) and names.dotted(taking.func.value) != "torch":
        values.insert(0, taking.func.value)
    values += [arg.value for name in _SIZE_KEYWORDS if (arg := names.keyword(taking, name))]
    values += [arg.value for arg in [names.keyword(taking, "dim")] if arg]
    if len(values) < (1 if method == "unbind" else 2) or not edits.is_atom(values[0]):
        return Declined("its arguments are not plain enough")
    whole, *rest = map(source.code, values)
    if method == "unbind":
        return _selected(source, taking, values[0], rest[0] if rest else "0")
    dim = rest[1] if len(rest) > 1 else "0"
    cuts = rest[0] if method == "chunk" else _cuts(source, values[1], f"{whole}.size({dim})")
    return edits.replace(source, taking, f"{whole}.tensor_split({cuts}, dim={dim})")


def _cuts(source: Source, sizes: cst.BaseExpression, length: str) -> str:
    if isinstance(sizes, (cst.List, cst.Tuple)):
        each = [source.code(element.value) for element in sizes.elements]
        return "[" + ", ".join(" + ".join(each[:count]) for count in range(1, len(each))) + "]"
    return f"list(range({source.code(sizes)}, {length}, {source.code(sizes)}))"


def _selected(source: Source, taking: cst.CSTNode, whole: cst.CSTNode, dim: str) -> edits.Rewrite:
    name = names.dotted(whole)
    if name is None:
        return Declined("the tensor has no name to index")
    index = "index" if name.split(".")[0] == "i" or dim == "i" else "i"
    return edits.replace(source, taking, f"[{name}.select({dim}, {index}) for {index} in range({name}.size({dim}))]")
