"""Faults whose error already points at the culprit: `non-scalar`, and those without a known cause."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from autofix_transforms.analysis import forms, names
from autofix_transforms.reduce_loss import loss_of, reduce_loss

from autofix.model.edit import Candidate, Option
from autofix.model.reading import Reading
from autofix.model.report import Finding, Span
from autofix.repair.code import Place, candidate
from autofix.repair.context import Context

_ANSWERS = {
    "mean": "Their mean. Most such code means this.",
    "sum": "Their sum, so that the gradient grows with their number.",
}


def unknown(context: Context, missing: str) -> Option:
    fault = context.fault
    frame = fault.stack[-1] if fault.stack else fault.library
    error = fault.message.split(". ")[0].split(": [")[0] or "a fault that raises no error"
    finding = Finding(
        kind="unknown",
        message=f"autograd objects: {error}",
        detail=f"No repair was tried: {missing}.",
        culprit=frame.span if frame else Span(Path(), 1, 1, 1, 1),
        culprit_note="fails here",
    )
    return Option(finding)


def non_scalar(context: Context, reading: Reading) -> Option:
    place = context.code.backward_call(context.fault.stack) or context.code.place(context.fault.stack[-1])
    finding = Finding(
        kind="non-scalar",
        message=f"{place.quote} is called on a tensor of many values",
        detail="A gradient is the slope of one number, so the values must be averaged or summed first.",
        culprit=place.span,
        culprit_note="needs a single value",
    )

    def candidates() -> Iterator[Candidate]:
        loss = loss_of(place.node) if forms.is_call(place.node) else None
        if loss is None or not place.calls("backward", "manual_backward"):
            return
        for spot, rebind in _ways_to_reduce(context, place.at(loss)):
            changes = [(spot, reduce_loss(spot.source, spot.node, reading.meaning, rebind))]
            assumes = f"the loss is meant to be the {reading.meaning} of these values"
            yield candidate(f"take the {reading.meaning} of the loss on {spot.where}", changes, assumes)

    question = f"The loss on {place.where} holds many values. What should be minimised?"
    return Option(finding, candidates, _ANSWERS[reading.meaning], question)


def _ways_to_reduce(context: Context, loss: Place) -> list[tuple[Place, bool]]:
    """Places to reduce the loss at, and whether to rebind its name there, so that later lines see one value too."""
    name, parameters = names.dotted(loss.node), names.parameters(loss.scope)
    ways = [(loss, _is_read_as_number(loss)), (loss, not _is_read_as_number(loss))]
    if name in parameters and len(context.fault.stack) > 1:
        caller = context.code.place(context.fault.stack[-2])
        if argument := forms.argument_for(caller.node, loss.scope, name or ""):
            given = caller.at(argument)
            ways.insert(0 if _is_read_as_number(given) else len(ways), (given, True))
    return ways


def _is_read_as_number(loss: Place) -> bool:
    later = (
        loss.at(statement)
        for statement in loss.source.simple_statements(loss.scope)
        if loss.precedes(loss.at(statement))
    )
    return any(_reads_as_number(follower, names.dotted(loss.node)) for follower in later)


def _reads_as_number(statement: Place, name: str | None) -> bool:
    users = (statement.source.parent(load.node) for load in statement.loads() if names.dotted(load.node) == name)
    return any(names.last_name(user) == "item" or forms.is_formatted(user) for user in users)
