"""The variables, attributes and containers in which a value gets from one iteration to the next."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from autofix.flow.dataflow import Dataflow
from autofix.flow.routes import Route, routes
from autofix.flow.slices import feeding
from autofix.model.flow import Event, Use
from autofix.model.graph import Edge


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


def stores_of(flow: Dataflow, edges: Iterable[Edge], boundary: int) -> list[Store]:
    """`boundary` is the latest clock time that belongs to an earlier iteration."""
    found = (_crossing(flow, route, boundary) for edge in edges for route in routes(flow, edge))
    return list({_key(store): store for store in found if store}.values())


def _key(store: Store) -> object:
    return store.read.value.identity if store.is_filled else (store.owner, store.read.name)


def _owner(use: Use) -> int:
    return use.parts[0].value.identity if use.form in ("attribute", "target") and use.parts else 0


def _crossing(flow: Dataflow, route: Route, boundary: int) -> Store | None:
    """A value that is put away after the backward call crosses where it is read again after the next forward has begun."""
    late = [use for use in route if use.event.time > boundary]
    for use in (use for use in late if use.form in ("name", "target", "attribute") and use.value.kind != "other"):
        before = [other.event for other in route if other.order < use.order]
        filling = [event for event in before if use.value.identity in event.changes and use.value.kind == "container"]
        if filling:
            return Store(use, filling[-1], _made_by(flow, use), True)
        if use.source and use.source not in use.event.ancestry and (use.source.time <= boundary or _is_last(use, late)):
            return Store(use, use.source, _start(flow, use), False)
    return None


def _is_last(use: Use, late: Route) -> bool:
    return use.source is not None and use.source.time < late[-1].event.time


def _sets(event: Event, use: Use) -> bool:
    if owner := _owner(use):
        return (owner, use.name) in event.stores
    return use.name in event.binds and use.source is not None and event.span.file == use.source.span.file


def _start(flow: Dataflow, use: Use) -> Event | None:
    """The latest statement that set it without a tensor that an earlier statement had put there."""
    assert use.source is not None
    setting = [event for event in flow.events if event.order < use.order and _sets(event, use) and not event.loop]
    own = [event for event in setting if _owner(use) or event.call == use.source.call] or setting
    advancing = {event.span for event in own if not feeding(flow, [event], own[0].order).isdisjoint(set(own) - {event})}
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
    lists, counts = {}, {}
    for use in uses:
        if use.value.kind == "container" and use.value.length == max(lengths, default=-1):
            filling = [
                event for event in flow.events if use.value.identity in event.changes and event.order < use.order
            ]
            if filling and filling[0].time <= stores[0].keeper.time < filling[-1].time:
                lists[use.value.identity] = Store(use, filling[-1], _made_by(flow, use), True)
        elif use.value.kind == "number" and use.source and use.form != "target" and (start := _start(flow, use)):
            if any(other.name == use.name for other in use.source.uses):
                counts[use.span] = Store(use, use.source, start, False)
    known = set(map(_key, stores))
    return [store for key, store in lists.items() if key not in known], list(counts.values())
