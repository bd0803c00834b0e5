"""The statements that a value depends on, across calls."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from autofix.flow.dataflow import Dataflow
from autofix.flow.routes import routes
from autofix.model.flow import Event
from autofix.model.graph import Node


def feeding(flow: Dataflow, starts: Iterable[Event], since: int = 0) -> set[Event]:
    """The statements, and all from `since` on in the order of the run that they took a value from."""
    changers = defaultdict(list)
    for event in flow.events:
        for identity in event.changes:
            changers[identity].append(event)
    found: set[Event] = set()
    pending = list(starts)
    while pending:
        event = pending.pop()
        if event in found or event.order < since:
            continue
        found.add(event)
        pending += [*filter(None, [event.loop]), *_results(event)]
        for use in event.uses:
            pending += [use.source] if use.source else []
            pending += [other for other in changers.get(use.value.identity, ()) if other.order < use.order]
    return found


def _results(event: Event) -> list[Event]:
    """The last statement of each function that it calls, unless it drops what they return."""
    last = {child.call: child for child in event.children}
    return [child for child in last.values() if not (child.binds or child.stores)]


def making(flow: Dataflow, nodes: Iterable[Node]) -> set[Event]:
    """The statements that made these nodes, and those that handed a tensor from one of them to the next."""
    inside = set(nodes)
    found = {event for node in inside if (event := flow.maker(node))}
    edges = [(node, child) for node in inside for child in node.children if child in inside]
    crossing = [edge for edge in edges if flow.maker(edge[0]) is not flow.maker(edge[1])]
    return found | {use.event for edge in crossing for route in routes(flow, edge) for use in route}
