"""Looks things up in the recorded dataflow: who made a node, and what a statement did."""

from __future__ import annotations

import bisect
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property

from autofix.model.flow import Effect, Event, Flow, Use
from autofix.model.graph import Graph, Node, Stack, lines_of
from autofix.model.plan import Key
from autofix.model.report import Span
from autofix.model.run import Run
from autofix.model.training import Backward


class Dataflow:
    """Empty where no run could be tapped. Every answer is then empty too."""

    def __init__(self, run: Run | None = None) -> None:
        self._flow = run.flow if run else Flow()
        self.events, self.names = self._flow.events, self._flow.names
        self.graphs: Mapping[int, Graph] = run.graphs if run else {}
        self.backwards: Mapping[int, Backward] = run.backwards if run else {}

    def __bool__(self) -> bool:
        return bool(self.events)

    @cached_property
    def uses(self) -> list[Use]:
        return sorted((use for event in self.events for use in event.uses), key=lambda use: use.order)

    @cached_property
    def _holding(self) -> dict[int, list[Use]]:
        found = defaultdict(list)
        for use in self.uses:
            for serial in use.value.nodes:
                found[serial].append(use)
        return found

    def holding(self, node: Node) -> list[Use]:
        """The expressions that evaluated to this node's tensor, or to something with it inside."""
        return self._holding.get(self.twin(node).serial, [])

    @cached_property
    def _at(self) -> dict[Span, list[Use]]:
        found = defaultdict(list)
        for use in self.uses:
            found[use.span].append(use)
        return found

    def repeats(self, use: Use) -> list[Use]:
        """Every evaluation of the same expression."""
        return self._at[use.span]

    @cached_property
    def _executions(self) -> dict[Span, list[Event]]:
        found = defaultdict(list)
        for event in self.events:
            found[event.span].append(event)
        return found

    def executions(self, event: Event) -> list[Event]:
        return self._executions[event.span]

    @cached_property
    def _changers(self) -> dict[int, list[Event]]:
        found = defaultdict(list)
        for event in self.events:
            for identity in event.changes - {0}:
                found[identity].append(event)
        return found

    def changers(self, identity: int) -> list[Event]:
        """The statements that changed this container or tensor in place."""
        return self._changers.get(identity, [])

    def within(self, span: Span) -> list[Event]:
        """Every execution of a statement that begins in this stretch of source."""
        return [
            event
            for place, events in self._executions.items()
            if place.file == span.file and _begins_in(place, span)
            for event in events
        ]

    @cached_property
    def _alike(self) -> dict[tuple[int, Key], list[Node]]:
        found = defaultdict(list)
        for node in (node for graph in self.graphs.values() for node in graph.nodes):
            found[node.time, node.key].append(node)
        return found

    def twin(self, node: Node) -> Node:
        """The same node in the tapped run. Looking at a view can make a node, so its number may be a little off."""
        if node not in self._twins:
            alike = self._alike.get((node.time, node.key), [node])
            self._twins[node] = min(alike, key=lambda other: abs(other.serial - node.serial))
        return self._twins[node]

    @cached_property
    def _twins(self) -> dict[Node, Node]:
        return {}

    @cached_property
    def _making(self) -> list[tuple[int, int, Event]]:
        spans = ((last, first, event) for event in self.events for first, last in event.made)
        return sorted(spans, key=lambda made: made[:2])

    def maker(self, node: Node) -> Event | None:
        serial = self.twin(node).serial
        place = bisect.bisect_left(self._making, serial, key=lambda made: made[0])
        return next((event for _, first, event in self._making[place : place + 1] if first < serial), None)

    def running(self, stack: Stack, time: int) -> Event | None:
        """The latest statement that began by this time and can be the innermost of this stack."""
        callers, place = lines_of(stack[:-1]), stack[-1].span
        for event in reversed(self.events):
            span = event.span
            is_there = span.file == place.file and _is_inside(place, span, stack[-1].precise)
            is_called = lines_of(event.stack[:-1]) in (callers, callers[:-1]) and event.loop is None
            if event.time <= time and is_there and is_called:
                return event
        return None

    def effects(self, events: Iterable[Event], *kinds: Effect) -> set[int]:
        """The numbers that come with these effects, in the statements or the functions that they call."""
        inside = (inner for event in events for inner in event.with_callees())
        return {number for event in inside for kind, number in event.effects if kind in kinds}


def touched(events: Iterable[Event]) -> set[int]:
    """The optimizers whose state, gradients or parameters these statements read or change."""
    found = set()
    for event in (inner for outer in events for inner in outer.with_callees()):
        found |= {number for kind, number in event.effects if kind in ("step", "weights", "gradients", "runs")}
        for use in (use for use in event.uses if use.value.optimizers):
            # A module may only be the way to one of its parts, or to a method whose own statements say more.
            is_a_way = event.children or (use.around and use.around.form == "attribute")
            found |= set() if use.value.kind == "module" and is_a_way else use.value.optimizers
    return found


def _begins_in(inner: Span, outer: Span) -> bool:
    return (outer.line, outer.column) <= (inner.line, inner.column) < (outer.end_line, outer.end_column)


def _is_inside(inner: Span, outer: Span, precise: bool) -> bool:
    return _begins_in(inner, outer) if precise else outer.line <= inner.line <= outer.end_line
