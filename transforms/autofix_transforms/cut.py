"""Cuts a value, or every tensor in a container, loose from its graph."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import libcst as cst

from autofix_transforms import edits, statements
from autofix_transforms.analysis import names
from autofix_transforms.analysis.source import Declined, Source, Statement

Shape = Sequence[str]
"""The containers around the tensors, outermost first: `("list", "tuple")` for a list of pairs.

The last may be `either`: a tensor or a tuple of tensors, depending on the configuration. `nested` stands
for containers of several depths.
"""

_MEMBER_NAMES = ("each", "part", "item", "entry")
_TO_CPU = " to cpu"


def suffix(style: str) -> str:
    return (".data" if style.startswith("data") else ".detach()") + ".cpu()" * style.endswith(_TO_CPU)


def and_to_cpu(style: str) -> str:
    """The style that also takes the value off its device."""
    return style + _TO_CPU


def detached(name: str, shape: Shape, style: str) -> str:
    if not shape:
        return name + suffix(style)
    if shape[0] == "nested":
        return f'tree_map(lambda each: each{suffix(style)} if hasattr(each, "grad_fn") else each, {name})'
    member = _MEMBER_NAMES[(len(shape) - 1) % len(_MEMBER_NAMES)]
    inner = detached(member, shape[1:], style)
    if shape[0] == "either":
        return f"{detached(name, ['tuple'], style)} if isinstance({name}, tuple) else {name}{suffix(style)}"
    if shape[0] == "dict":
        return f"{{key: {inner} for key, {member} in {name}.items()}}"
    if shape[0].startswith("mixed-"):
        inner += f' if hasattr({member}, "grad_fn") else {member}'
    loop = f"{inner} for {member} in {name}"
    if shape[0].endswith("namedtuple"):
        return f"{name}._make({loop})"
    return f"tuple({loop})" if shape[0].endswith("tuple") else f"[{loop}]"


def detach_value(source: Source, value: cst.CSTNode, style: str, shape: Shape = ()) -> edits.Rewrite:
    if isinstance(value, (cst.ListComp, cst.GeneratorExp)):
        return detach_value(source, value.elt, style, shape[1:])
    if isinstance(value, cst.DictComp):
        return detach_value(source, value.value, style, shape[1:])
    if isinstance(value, (cst.Tuple, cst.List, cst.Dict)):
        return edits.together(detach_value(source, element.value, style, shape[1:]) for element in value.elements)
    if "either" in shape[:1] and not names.dotted(value):
        return Declined("the value would be computed more than once")
    if shape:
        text = detached(source.code(value), shape, style)
        is_bare = shape[0] != "either" or isinstance(source.parent(value), (cst.Assign, cst.Arg, cst.Element))
        return edits.replace(source, value, text if is_bare else f"({text})")
    return edits.append(source, value, suffix(style))


def detach_in_layers(
    source: Source, statement: Statement, layers: str, shapes: Mapping[str, Shape], style: str
) -> edits.Rewrite:
    """Detach these attributes in every member of `layers` that has them."""
    layer = names.fresh_name(source, "layer")
    lines = (f"{layer}.{name} = {detached(f'{layer}.{name}', shape, style)}" for name, shape in shapes.items())
    test = statements.written(f'if hasattr({layer}, "{next(iter(shapes))}"):')
    body = [*test, *statements.indented(source, statements.written(*lines))]
    loop = [*statements.written(f"for {layer} in {layers}:"), *statements.indented(source, body)]
    return statements.insert_after(source, statement, loop)


def detach_after(source: Source, statement: Statement, shapes: Mapping[str, Shape], style: str) -> edits.Rewrite:
    local = names.binds(source, source.scope(statement))
    # Assigning to the name of a list that lives further out would only make a new local.
    shared = {
        name for name, shape in shapes.items() if name.isidentifier() and name not in local and "list" in shape[:1]
    }
    lines = [f"{name}{'[:]' * (name in shared)} = {detached(name, shape, style)}" for name, shape in shapes.items()]
    declaring = statements.declare_global(source, statement, shapes.keys() - shared)
    is_nested = any("nested" in shape for shape in shapes.values()) and "tree_map" not in names.imported(source)
    importing = statements.add_import(source, "from torch.utils._pytree import tree_map") if is_nested else []
    return edits.together(
        [importing, declaring, statements.insert_after(source, statement, statements.written(*lines))]
    )
