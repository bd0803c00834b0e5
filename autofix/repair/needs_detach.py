"""`needs-detach`: NumPy is handed a tensor that is still part of the graph."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst
from autofix_transforms.analysis import names
from autofix_transforms.detach import detach_value
from autofix_transforms.keep_graph import stay_in_torch

from autofix.model.edit import Candidate, Option
from autofix.model.reading import Reading
from autofix.model.report import Finding
from autofix.repair import detaching
from autofix.repair.code import Place, candidate
from autofix.repair.context import Context


def option(context: Context, reading: Reading) -> Option:
    use = context.code.place(context.fault.stack[-1])
    finding = Finding(
        kind="needs-detach",
        message=f"{use.quote} hands NumPy a tensor that is still part of the graph",
        detail="NumPy cannot track gradients, so torch wants to be told that none are expected.",
        culprit=use.span,
        culprit_note="needs a detached tensor",
    )
    question = f"The result of {use.quote} ({use.where}) may reach a loss. Should training go back through it?"
    if reading.meaning == "trained":
        changes = [(use, stay_in_torch(use.source, call)) for call in use.calls("numpy")]
        kept = candidate(f"stay in torch on {use.where}", changes, "the loss is meant to train through this value")
        return Option(finding, lambda: [kept] if changes else [], "Yes: compute it in torch, not in NumPy.", question)

    def candidates() -> Iterator[Candidate]:
        assumes = "no gradient is meant to flow through the NumPy value"
        known = detaching.shapes(context.variables("tensor", "leaf", depth=len(context.fault.stack) - 1))
        receivers = [use.at(_receiver(call)) for call in use.calls("numpy") if not use.at(call).calls("detach")]
        live = [value for value in _handed(use) if names.touches(names.reads(use.source, value.node), known)]
        for values in filter(None, (receivers[:1], receivers, live, *([value] for value in _handed(use)))):
            shapes = (known.get(names.dotted(value.node) or "", ()) for value in values)
            changes = [
                (value, detach_value(value.source, value.node, context.style, shape))
                for value, shape in zip(values, shapes, strict=True)
            ]
            yield candidate(f"detach {values[0].quote} for NumPy, on {use.where}", changes, assumes)

    return Option(finding, candidates, "No: it is a constant there, and trains nothing.", question)


def _receiver(call: cst.Call) -> cst.CSTNode:
    """`x` in `x.cpu().numpy()`."""
    node: cst.CSTNode = call
    while (
        isinstance(node, cst.Call) and isinstance(node.func, cst.Attribute) and node.func.attr.value in ("numpy", "cpu")
    ):
        node = node.func.value
    return node


def _handed(use: Place) -> list[Place]:
    node = use.node if isinstance(use.node, cst.BaseExpression) else getattr(use.node, "value", use.node)
    if isinstance(node, cst.BinaryOperation):
        return [use.at(node.left), use.at(node.right)]
    return (
        [use.at(arg.value) for arg in node.args if not arg.star and use.at(arg.value).loads()]
        if isinstance(node, cst.Call)
        else []
    )
