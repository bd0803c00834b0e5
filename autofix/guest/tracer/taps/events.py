"""One execution of a statement, and the log that keeps a bounded number of them."""

from __future__ import annotations

from collections import deque
from typing import Any

import torch

from ..facts import Facts
from ..sites import Site, site_at
from .instrument import expressions, statements

KEPT = 24
"""Of one statement's executions between two ticks, the first and the last this many are written."""


class Event:
    def __init__(self, number: int, statement: int, call: Call, parent: Event | None, site: Site, time: int) -> None:
        self.number, self.statement, self.call = number, statement, call
        self.parent, self.site, self.time = parent and parent.number, site, time
        self.loop: int | None = None
        """For one turn of a loop: the event that began the loop."""
        self._uses: dict[int, list[dict[str, Any]]] = {}
        self.objects: dict[int, int] = {}
        """By expression: the identity of its latest value."""
        self.watched: dict[int, tuple[Any, Any, int]] = {}
        """Until it ends: the containers and tensors that it has read, each with its state then."""
        self.made: list[tuple[int, int]] = []
        self.effects: set[tuple[str, int]] = set()
        self.stores: list[tuple[int, str]] = []
        self.changes: list[int] = []
        self.writes: list[int] = []
        self.is_measured = True
        self.records = torch.is_grad_enabled()

    def add(self, use: dict[str, Any]) -> None:
        alike = self._uses.setdefault(use["expression"], [])
        if len(alike) == 2 * KEPT:  # a long comprehension
            del alike[KEPT]
        alike.append(use)

    @property
    def uses(self) -> list[dict[str, Any]]:
        return sorted((use for alike in self._uses.values() for use in alike), key=lambda use: use["order"])


class Call:
    """One call of a function."""

    def __init__(self, number: int, code: Any, caller: int | None) -> None:
        self.number, self.code, self.caller = number, code, caller
        self.statement = -1
        self.event: Event | None = None
        self.bound: dict[str, int] = {}
        self.loops: dict[int, int] = {}


class Log:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._first: dict[int, list[Event]] = {}
        self._last: dict[int, deque[Event]] = {}
        self._described: set[int] = set()

    def keep(self, event: Event) -> None:
        first = self._first.setdefault(event.statement, [])
        if len(first) < KEPT:
            first.append(event)
        else:
            self._last.setdefault(event.statement, deque(maxlen=KEPT)).append(event)

    def flush(self) -> None:
        events = [event for kept in (self._first, self._last) for group in kept.values() for event in group]
        self._first, self._last = {}, {}
        new = {use["expression"] for event in events for use in event.uses} - self._described
        self._described |= new
        described = [[number, site_at((expressions[number].position,)), *expressions[number][1:]] for number in new]
        if events:
            self._facts.write("events", {"expressions": described, "events": list(map(_fields, events))})


def _fields(event: Event) -> dict[str, Any]:
    statement = statements[event.statement]
    site = site_at((*event.site.frames[:-1], statement.position))
    names = ("number", "parent", "time", "loop", "uses", "made", "stores", "changes", "writes", "records")
    fields = {name: getattr(event, name) for name in names}
    return {**fields, "site": site, "call": event.call.number, "binds": statement.binds, "effects": list(event.effects)}
