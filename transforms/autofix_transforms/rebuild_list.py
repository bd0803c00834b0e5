"""`for w, g in zip(ws, gs): w -= g` becomes `ws = [w - g for w, g in zip(ws, gs)]`."""

from __future__ import annotations

import libcst as cst

from autofix_transforms import edits, statements
from autofix_transforms.analysis import names
from autofix_transforms.analysis.source import Declined, Source
from autofix_transforms.out_of_place import binds_tighter


def rebuild_list(source: Source, write: cst.CSTNode, loop: cst.For) -> edits.Rewrite:
    if not isinstance(write, cst.AugAssign) or source.body(loop.body) != [write] or loop.orelse:
        return Declined("the loop does more than update each entry")
    entries = _drawn_from(loop, names.dotted(write.target))
    if not isinstance(entries, cst.Name):
        return Declined("the entries do not come from a local list")
    if source.find(loop, cst.Comment) or "\n" in source.code(loop.iter) + source.code(write):
        return Declined("the loop does not fit on one line")
    symbol = source.code(write.operator).strip().removesuffix("=")
    value = source.code(write.value)
    value = value if binds_tighter(source, write.value, symbol) or write.value.lpar else f"({value})"
    header = f"for {source.code(loop.target)} in {source.code(loop.iter)}"
    line = f"{entries.value} = [{source.code(write.target)} {symbol} {value} {header}]"
    return statements.substitute(source, [loop], [*statements.comments_above(source, loop), *statements.written(line)])


def _drawn_from(loop: cst.For, name: str | None) -> cst.BaseExpression | None:
    variables = [names.dotted(each) for each in names.targets(loop)]
    if variables == [name]:
        return loop.iter
    is_zip = isinstance(loop.iter, cst.Call) and names.dotted(loop.iter.func) == "zip"
    sequences = [arg.value for arg in getattr(loop.iter, "args", ()) if not arg.keyword and not arg.star]
    is_paired = is_zip and len(sequences) == len(variables)
    return dict(zip(variables, sequences, strict=True)).get(name) if is_paired else None
