"""Keeps an operation away from the values at which it, or its slope, is not finite."""

from __future__ import annotations

import libcst as cst

from autofix_transforms import edits, statements
from autofix_transforms.analysis import forms, names
from autofix_transforms.analysis.source import Source

_OPERATORS = {"pow": cst.Power, "div": cst.Divide}


def operations(source: Source, node: cst.CSTNode, *called: str) -> list[cst.CSTNode]:
    """The calls and operators in the code that go by one of these names."""
    kinds = tuple(_OPERATORS[name] for name in called if name in _OPERATORS)
    infix = (each for each in source.find(node, cst.BinaryOperation) if isinstance(each.operator, kinds))
    return [*names.calls(source, node, *called), *infix]


def tensor_operands(source: Source, operation: cst.CSTNode) -> list[cst.BaseExpression]:
    """With the object of a method, and without plain numbers."""
    receiver = names.receiver(operation)
    is_module = (names.dotted(receiver) or "").partition(".")[0] in names.imported(source)
    is_layer = names.dotted(receiver) == "self"
    found = [*([] if receiver is None or is_module or is_layer else [receiver]), *forms.operands(operation)]
    return [operand for operand in found if not isinstance(getattr(operand, "expression", operand), cst.BaseNumber)]


def conditions(source: Source, selection: cst.CSTNode) -> list[str]:
    """What may be true of the elements that a `where`, a `masked_fill` or an index keeps."""
    if isinstance(selection, cst.Subscript):
        masks = [index.slice.value for index in selection.slice[:1] if isinstance(index.slice, cst.Index)]
    else:
        masks = forms.operands(selection)[:1]
    if not masks:
        return []
    text = source.code(masks[0])
    is_negated = isinstance(masks[0], cst.UnaryOperation) and isinstance(masks[0].operator, cst.BitInvert)
    return [text, text[1:] if is_negated else f"~{text}" if edits.is_atom(masks[0]) else f"~({text})"]


def mask_operand(source: Source, operand: cst.CSTNode, condition: str, filler: str) -> edits.Rewrite:
    torch, importing = statements.torch_name(source)
    start, end = source.outer(operand)
    inner = source.text[source.start(operand) : source.end(operand)]
    return [*importing, edits.Edit(start, end, f"{torch}.where({condition}, {inner}, {filler})")]


def add_margin(source: Source, operand: cst.CSTNode, margin: str) -> edits.Rewrite:
    return edits.surround(source, operand, "(", f" + {margin})")
