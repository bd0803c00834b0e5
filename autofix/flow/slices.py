"""The statements that a value depends on, across calls."""

from __future__ import annotations

from collections.abc import Iterable

from autofix.flow.dataflow import Dataflow
from autofix.flow.routes import routes
from autofix.model.flow import Event, Use, Value
from autofix.model.graph import Node


def feeding(flow: Dataflow, starts: Iterable[Event], since: int = 0) -> set[Event]:
    """The statements, and all from `since` on in the order of the run that they took a value from."""
    found: set[Event] = set()
    pending = [(event, True) for event in starts]
    while pending:
        event, has_ended = pending.pop()
        if event in found or event.order < since:
            continue
        found.add(event)
        earlier = [*filter(None, [event.loop]), *(_results(event) if has_ended else ())]
        for use in event.uses:
            earlier += [use.source] if use.source else []
            earlier += [other for other in flow.changers(use.value.identity) if other.order < use.order]
        pending += [(other, other not in event.ancestry) for other in earlier]
    return found


def _results(event: Event) -> list[Event]:
    """The last statement of each function that it calls, unless it drops what they return."""
    last = {child.call: child for child in event.children}
    return [
        child
        for child in last.values()
        if any(use.value.kind != "none" and not use.around for use in child.uses) and not (child.binds or child.stores)
    ]


def inputs(flow: Dataflow, use: Use) -> list[Use]:
    """The evaluations that this one took its value from."""
    value, source, found = use.value, use.source, list[Use]()
    for event in flow.changers(value.identity):
        found += [
            other for other in event.uses if not other.around and other.order < use.order and event is not use.event
        ]
    if source:
        given = [
            other for event in filter(None, (source, source.loop)) for other in event.uses if other.order < use.order
        ]
        return found + _narrowed(given, use)
    began = max((part.order for part in use.parts), default=0)
    called = {child.call: child for child in use.event.children if began < child.order < use.order}
    returned = [
        other for last in called.values() for other in _narrowed(last.uses, use) if not (last.binds or last.stores)
    ]
    return found + (returned if len(called) == 1 and returned else [*use.parts, *returned])


def _narrowed(given: list[Use], use: Use) -> list[Use]:
    """Of a statement's values: the one that is this very object, or else all that it may be a part or a result of."""
    same = [other for other in given if use.value.identity and other.value.identity == use.value.identity]
    if same and same[-1].form != "target":
        return same[-1:]
    outermost = [other for other in given if not other.around or other.around.order > use.order]
    wholes = [other for other in outermost if other.form == "display" and use.value.kind != "container"]
    parts = [part for whole in wholes for part in whole.parts if part.value.kind == use.value.kind]
    return [other for other in outermost if other not in wholes or not parts] + parts


def making(flow: Dataflow, nodes: Iterable[Node]) -> set[Event]:
    """The statements that made these nodes, and those that handed a tensor from one of them to the next."""
    inside = set(nodes)
    found = {event for node in inside if (event := flow.maker(node))}
    edges = [(node, child) for node in inside for child in node.children if child in inside]
    crossing = [edge for edge in edges if flow.maker(edge[0]) is not flow.maker(edge[1])]
    return found | {use.event for edge in crossing for route in routes(flow, edge) for use in route}


def members(flow: Dataflow, use: Use, wanted: Value | None) -> list[tuple[Use, Value | None]]:
    """Its inputs. Of a container that is only passed on, they are the member that was `wanted` from it."""
    earlier = inputs(flow, use)
    if wanted and use.form == "display":
        same = [
            other for other in earlier if (other.value.kind, other.value.identity) == (wanted.kind, wanted.identity)
        ]
        earlier = same or earlier
    wanted = wanted if use.value.kind == "container" else use.value
    return [(other, wanted if other.value.kind == "container" else None) for other in earlier]
