"""The expressions that one tensor passed through, from where it was made to where an operation read it."""

from __future__ import annotations

from collections.abc import Sequence

from autofix.flow.dataflow import Dataflow
from autofix.model.flow import Event, Use
from autofix.model.graph import Edge

Route = list[Use]
"""In the order of the run."""

_READS = ("name", "target", "attribute")


def routes(flow: Dataflow, edge: Edge) -> list[Route]:
    """One for each place at which the consumer's expression takes the producer's tensor."""
    consumer, producer = edge
    holding = flow.holding(producer)
    if consumer is producer:  # the loss itself
        return [route(holding, use) for use in holding[-1:]]
    serial, event = flow.twin(consumer).serial, flow.maker(consumer)
    earlier = [use for use in holding if use.serial < serial]
    taken = [use for use in earlier if use.event is event and _is_operand(use, holding, serial)]
    return [route(holding, use) for use in taken or earlier[-1:]]


def _is_operand(use: Use, holding: Sequence[Use], serial: int) -> bool:
    """Whether the expression around it was still being evaluated when the node was made."""
    around = use.around
    return around is None or (around.serial >= serial and (around not in holding or around.form != "display"))


def route(holding: Sequence[Use], last: Use) -> Route:
    """`holding` are all the expressions that evaluated to the tensor."""
    found = [last]
    while previous := _previous([use for use in holding if use.order < found[-1].order], found[-1]):
        found.append(previous)
    return found[::-1]


def _previous(earlier: list[Use], use: Use) -> Use | None:
    if use.form == "member":
        return next((other for other in reversed(earlier) if other.event is use.event and other.form != "member"), None)
    if use.form not in _READS or (use.form == "attribute" and use.source is None):
        began = _beginning(use)
        inner = [other for other in earlier if other.order >= began and use.event in other.event.ancestry]
        if inner or use.form in ("operation", "display"):
            return inner[-1] if inner else None
    elif use.source:
        givers = (use.source, use.source.loop)
        if given := [other for other in earlier if other.event in givers and _is_handed_on(other, use)]:
            return given[-1]
    return _kept_by(earlier, use)


def _is_handed_on(given: Use, use: Use) -> bool:
    """A statement's value is what it stores. An argument is handed on before its call has a value."""
    return (
        given.around is None or given.around.order > use.order or given.around.value.nodes.isdisjoint(use.value.nodes)
    )


def _beginning(use: Use) -> int:
    return min(map(_beginning, use.parts), default=use.order)


def _kept_by(earlier: list[Use], use: Use) -> Use | None:
    """Where it was put into the container or object that it now comes out of, or else was seen last."""
    keeping = [other for other in earlier if other.event is not use.event and _keeps(other.event)]
    into_this = [other for other in keeping if use.value.identity in other.event.changes]
    putting = [other for other in into_this or keeping if other.value.identity not in other.event.changes]
    if putting:
        first = next(other for other in putting if other.event is putting[-1].event or into_this)
        return [other for other in putting if other.event is first.event][-1]
    return next((other for other in reversed(earlier) if other.event is not use.event and other.around is None), None)


def _keeps(event: Event) -> bool:
    return bool(event.stores or event.changes)
