"""Faults whose error already points at the culprit: `needs-detach`, `non-scalar`, and those without a known cause."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import libcst as cst
from autofix_transforms.analysis import names, slices
from autofix_transforms.detach import detach_value
from autofix_transforms.reduce_loss import loss_of, reduce_loss

from autofix.diagnose import detaching
from autofix.diagnose.code import Place, candidate
from autofix.diagnose.evidence import Evidence
from autofix.records.diagnosis import Candidate, Diagnosis, Standard
from autofix.records.report import Finding, Span

_REDUCTIONS = {
    "mean": "the values are averaged",
    "sum": "the values are summed, so the gradient grows with their number",
}


def unknown(evidence: Evidence, missing: str) -> Diagnosis:
    fault = evidence.fault
    frame = fault.stack[-1] if fault.stack else fault.library
    error = fault.message.split(". ")[0].split(": [")[0] or "a fault that raises no error"
    finding = Finding(
        kind="unknown",
        message=f"autograd objects: {error}",
        detail=f"No repair was tried: {missing}.",
        culprit=frame.span if frame else Span(Path(), 1, 1, 1, 1),
        culprit_note="fails here",
    )
    return Diagnosis(finding, Standard(evidence.plan, "open"))


def diagnose_numpy(evidence: Evidence) -> Diagnosis:
    use = evidence.code.place(evidence.fault.stack[-1])
    feeds_loss = _is_loss_term(use)
    finding = Finding(
        kind="needs-detach",
        message=f"{use.quote} hands NumPy a tensor that is still part of the graph",
        detail=(
            "The result is a term of the loss, which would train nothing once detached: write it in torch."
            if feeds_loss
            else "NumPy cannot track gradients, so torch wants to be told that none are expected."
        ),
        culprit=use.span,
        culprit_note="needs a detached tensor",
    )

    def candidates() -> Iterator[Candidate]:
        assumes = "no gradient is meant to flow through the NumPy value"
        known = detaching.shapes(evidence.variables("tensor", "leaf", depth=len(evidence.fault.stack) - 1))
        receivers = [use.at(_receiver(call)) for call in use.calls("numpy") if "detach" not in use.source.code(call)]
        live = [value for value in _handed(use) if names.touches(names.reads(use.source, value.node), known)]
        for values in (receivers[:1], receivers, live, *([value] for value in _handed(use))):
            changes = [
                (
                    each,
                    detach_value(each.source, each.node, evidence.style, known.get(names.dotted(each.node) or "", ())),
                )
                for each in values
            ]
            if values:
                yield candidate(f"detach {values[0].quote} for NumPy, on line {use.line}", changes, assumes)

    return Diagnosis(finding, Standard(evidence.plan, "equal"), tuple if feeds_loss else candidates)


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


def _is_loss_term(use: Place) -> bool:
    """Whether the NumPy result is added to a loss of the same function, rather than used as data or a reward."""
    source = use.source
    for call in use.at(use.scope).calls("backward"):
        loss = loss_of(call)
        pending, seen = [loss] if loss and source.scope(call) is use.scope else [], set()
        while pending:
            term = pending.pop()
            if isinstance(term, cst.BinaryOperation):
                sides = [term.left, term.right]
                scaled = any(isinstance(side, cst.BaseNumber) or (names.dotted(side) or "").isupper() for side in sides)
                pending += sides if scaled or isinstance(term.operator, (cst.Add, cst.Subtract)) else []
            elif name := names.dotted(term):
                fresh = [each for each in slices.definitions(source, name, term) if each not in seen]
                seen.update(fresh)
                pending += [each.value for each in fresh if isinstance(each, (cst.Assign, cst.AugAssign))]
            elif source.contains(term, use.node):
                return True
    return False


def diagnose_non_scalar(evidence: Evidence) -> Diagnosis:
    place = evidence.code.backward_call(evidence.fault.stack) or evidence.code.place(evidence.fault.stack[-1])
    finding = Finding(
        kind="non-scalar",
        message=f"{place.quote} is called on a tensor of many values",
        detail="A gradient is the slope of one number, so the values must be averaged or summed first.",
        culprit=place.span,
        culprit_note="needs a single value",
    )

    def candidates() -> Iterator[Candidate]:
        loss = loss_of(place.node) if isinstance(place.node, cst.Call) else None
        if loss is None or not place.calls("backward", "manual_backward"):
            return
        spots = _ways_to_reduce(evidence, place.at(loss))
        for reduction, meaning in _REDUCTIONS.items():
            for spot, rebind in spots:
                changes = [(spot, reduce_loss(spot.source, spot.node, reduction, rebind))]
                assumes = f"the loss is meant to be the {reduction} of these values"
                yield candidate(f"take the {reduction} of the loss on line {spot.line}", changes, assumes, meaning)

    return Diagnosis(finding, Standard(evidence.plan, "open", any_scale=True), candidates)


def _ways_to_reduce(evidence: Evidence, loss: Place) -> list[tuple[Place, bool]]:
    """Places to reduce the loss at, and whether to rebind its name there, so that later lines see one value too."""
    name, parameters = names.dotted(loss.node), [each for each in names.parameters(loss.scope) if each != "self"]
    ways = [(loss, _is_read_as_number(loss)), (loss, not _is_read_as_number(loss))]
    if name in parameters and len(evidence.fault.stack) > 1:
        caller = evidence.code.place(evidence.fault.stack[-2])
        for parameter, argument in zip(parameters, getattr(caller.node, "args", ()), strict=False):
            if name == (argument.keyword.value if argument.keyword else parameter):
                given = caller.at(argument.value)
                ways.insert(0 if _is_read_as_number(given) else len(ways), (given, True))
    return ways


def _is_read_as_number(loss: Place) -> bool:
    later = (loss.at(each) for each in loss.source.simple_statements(loss.scope) if loss.precedes(loss.at(each)))
    return any(_reads_as_number(each, names.dotted(loss.node)) for each in later)


def _reads_as_number(statement: Place, name: str | None) -> bool:
    users = (statement.source.parent(load.node) for load in statement.loads() if names.dotted(load.node) == name)
    return any(names.last_name(user) == "item" or isinstance(user, cst.FormattedStringExpression) for user in users)
