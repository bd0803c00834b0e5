"""The expressions that one tensor passed through, from where it was made to where an operation read it."""

from __future__ import annotations

from collections.abc import Sequence

from autofix.flow.dataflow import Dataflow
from autofix.model.flow import Use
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
    putting = [other for other in earlier if other.event is not use.event and _is_put_away(other)]
    into_this = [other for other in putting if use.value.identity in other.event.changes]
    if putting:
        event = into_this[0].event if into_this else putting[-1].event
        own = [other for other in putting if other.event is event]
        return own[0] if own[0].form == "member" else own[-1]  # a hook's argument, not a later comprehension's
    return next((other for other in reversed(earlier) if other.event is not use.event), None)


def _is_put_away(use: Use) -> bool:
    """Whether its statement stores something, and it is not the place where that goes."""
    event = use.event
    places = {*event.changes, *(owner for owner, _ in event.stores)}
    while use.value.identity not in places and use.around and use.around.form in ("item", "attribute"):
        use = use.around
    return bool(places) and use.value.identity not in places
