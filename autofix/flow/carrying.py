"""The variables, attributes and containers in which a value gets from one iteration to the next."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from autofix.flow.dataflow import Dataflow
from autofix.flow.frontier import Frontier
from autofix.flow.routes import Route, routes
from autofix.flow.slices import feeding
from autofix.model.flow import Event, Use
from autofix.model.graph import Node


@dataclass(frozen=True)
class Store:
    read: Use
    """Where the later iteration takes the value out."""
    keeper: Event
    """The statement that put it in."""
    start: Event | None
    """The statement that gave the store its first value."""
    is_filled: bool
    """It is one container that grows, and is not given a new value each time."""

    @property
    def owner(self) -> int:
        """For an attribute: the identity of its object."""
        return _owner(self.read)


def stores_of(flow: Dataflow, frontier: Frontier, call: Event | None) -> list[Store]:
    """`call` is the failing statement. What the last iteration computed after its step counts as old here."""
    began = _beginning(flow, call, frontier.boundary)
    old = _tail(flow, frontier, began)
    edges = [edge for edge in frontier.edges if edge[0] not in old] + frontier.graph.edges_into(old.__contains__)
    found = (_crossing(flow, route, began, frontier.boundary) for edge in edges for route in routes(flow, edge))
    return list({_key(store): store for store in found if store}.values())


def _beginning(flow: Dataflow, call: Event | None, boundary: int) -> float:
    """When a loop around the failing call first came round after the boundary."""
    running = {event.call: event.span for event in call.ancestry} if call else {}
    turns = (event for event in flow.events if event.loop and event.time > boundary and event.call in running)
    return next(
        (turn.order for turn in turns if turn.span.line <= running[turn.call].line <= turn.span.end_line), math.inf
    )


def _tail(flow: Dataflow, frontier: Frontier, began: float) -> set[Node]:
    """What was computed from the old values before this iteration began."""
    leading = frontier.graph.above(frontier.consumers)
    return {node for node in leading if began < math.inf and (event := flow.maker(node)) and event.order < began}


def _key(store: Store) -> object:
    return store.read.value.identity if store.is_filled else (store.owner, store.read.name)


def _owner(use: Use) -> int:
    return use.parts[0].value.identity if use.form in ("attribute", "target") and use.parts else 0


def _crossing(flow: Dataflow, route: Route, began: float, boundary: int) -> Store | None:
    links = [link for use in route if use.event.time > boundary and (link := _link(flow, route, use))]
    over = (link for link in links if link.keeper.order < began < link.read.order)
    older = (link for link in links if link.keeper.time <= boundary)
    return next(over, None) or next(older, None) or next(iter(links), None)


def _link(flow: Dataflow, route: Route, use: Use) -> Store | None:
    value, handling = use.value, {other.event for other in route if other.order < use.order}
    changers = [event for event in flow.changers(value.identity) if event.order < use.event.order]
    filling = [event for event in changers if event in handling and not _is_kept_after(use, event)]
    if value.kind == "container" and filling:
        is_remade = use.source is not None and any(other.name == use.name for other in use.source.uses)
        return Store(use, filling[-1], _start(flow, use) if is_remade else _made_by(flow, use), not is_remade)
    if value.kind == "tensor" and changers and use.form in ("attribute", "item") and not use.source:
        return Store(use, changers[-1], None, False)
    if not use.source or use.source in use.event.ancestry or use.source.loop or value.kind == "other":
        return None
    if value.kind == "container" and any(flow.changers(inner.value.identity) for inner in route if use in inner.parts):
        return None  # it only holds the container that is filled
    if value.kind == "tensor" and changers and changers[-1].order > use.source.order:
        return Store(use, changers[-1], _start(flow, use) or use.source, False)
    return Store(use, use.source, _start(flow, use), False)


def _is_kept_after(use: Use, filling: Event) -> bool:
    """Whether it was filled first, and only then stored as a whole in this attribute."""
    source = use.source if use.form == "attribute" else None
    return source is not None and (source.order > filling.order or source in filling.ancestry)


def is_advanced_in_runs(flow: Dataflow, store: Store, boundary: int) -> bool:
    """Whether several calls for one update each advance this attribute in a loop of their own."""
    calls = {event.call for event in flow.executions(store.keeper) if event.time > boundary}
    first = [event for event in flow.events if event.call == store.keeper.call and event.order < store.keeper.order]
    is_in_a_loop = any(turn.loop and turn.span.end_line >= store.keeper.span.line for turn in first)
    early = {event.call for event in flow.executions(store.keeper) if event.time <= boundary}
    return bool(store.owner and not store.is_filled and is_in_a_loop and len(early - calls) > 1)


def with_their_tail(flow: Dataflow, frontier: Frontier, call: Event | None) -> Frontier:
    """The last iteration may have joined them with values that it made after the failing call's own turn."""
    graph, tail = frontier.graph, _tail(flow, frontier, _beginning(flow, call, frontier.boundary))
    joining = [(node, child) for node in graph.nodes if node in tail for child in node.children if child not in tail]
    late = [
        edge for edge in joining if edge[1].last_backward >= 0 and edge[1].time > frontier.boundary and not edge[1].view
    ]
    return replace(frontier, edges=[*frontier.edges, *late]) if late else frontier


def _sets(event: Event, use: Use, owner: int) -> bool:
    if owner:
        return (owner, use.name) in event.stores
    return use.name in event.binds and use.source is not None and event.span.file == use.source.span.file


def _start(flow: Dataflow, use: Use) -> Event | None:
    """The latest statement that set it without a tensor that an earlier statement had put there."""
    assert use.source is not None
    owner = _owner(use)
    setting = [
        event for event in flow.events if event.order < use.order and _sets(event, use, owner) and not event.loop
    ]
    is_global = use.source.call != use.event.call or use.source.parent is None
    own = [event for event in setting if owner or event.call == use.source.call or (is_global and event.parent is None)]
    latest = {event.span: event for event in own}.values()
    advancing = {event.span for event in latest if len(feeding(flow, [event], own[0].order).intersection(own)) > 1}
    return next((event for event in reversed(own) if event.span not in {*advancing, use.source.span}), None)


def _made_by(flow: Dataflow, use: Use) -> Event | None:
    return next((other.event for other in flow.uses if other.value.identity == use.value.identity), None)


def companions(flow: Dataflow, call: Event | None, stores: Sequence[Store]) -> tuple[list[Store], list[Store]]:
    """The other lists that grow in step with these and feed the same loss, and the counts that do."""
    if call is None or not stores:
        return [], []
    uses = sorted((use for event in feeding(flow, [call]) for use in event.uses), key=lambda use: use.order)
    uses = [use for use in uses if use.order > min(store.keeper.order for store in stores)]
    lengths = {
        use.value.length for use in uses for store in stores if store.is_filled and _key(store) == use.value.identity
    }
    latest, known, lists, counts = {use.span: use for use in uses}.values(), set(map(_key, stores)), {}, []
    for use in latest:
        value, source = use.value, use.source
        filling = [event for event in flow.changers(value.identity) if event.order < use.order]
        is_as_long = value.kind == "container" and value.length == max(lengths, default=-1)
        if is_as_long and filling and filling[0].time <= stores[0].keeper.time < filling[-1].time:
            lists[value.identity] = Store(use, filling[-1], _made_by(flow, use), True)
        counts_on = value.kind == "number" and source and any(other.name == use.name for other in source.uses)
        if source and counts_on and use.form != "target" and (start := _start(flow, use)):
            counts.append(Store(use, source, start, False))
    return [store for key, store in lists.items() if key not in known], counts
