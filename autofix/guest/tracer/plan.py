"""What a run is asked to do. `autofix.model.plan` documents the fields and writes them."""

from __future__ import annotations

from typing import Any, NamedTuple

OPENING = 64
"""The first backward calls of a run are always written out."""
BEFORE_FAULT, AFTER_FAULT = 32, 512
AFTER_CHANGE = 32
SAMPLE_EVERY = 16
"""Away from the start, the fault and any change in the graph's structure, one update in this many is written out."""


def as_lines(stack: list[Any]) -> tuple[tuple[str, int], ...]:
    return tuple((file, line) for file, line in stack)


def _as_key(key: list[Any]) -> tuple[Any, str]:
    return tuple(map(tuple, key[0])), key[1]


class Cut(NamedTuple):
    producer: tuple[Any, str]
    consumer: tuple[Any, str] | None
    operand: int | None
    past: bool
    call: tuple[tuple[str, int], ...]

    @classmethod
    def read(cls, fields: dict[str, Any]) -> Cut:
        consumer = fields["consumer"] and _as_key(fields["consumer"])
        return cls(_as_key(fields["producer"]), consumer, fields["operand"], fields["past"], as_lines(fields["call"]))


class Plan:
    def __init__(self, fields: dict[str, Any]) -> None:
        self.measure: bool = fields.get("measure", False)
        self.fault: int = fields.get("fault", 0)
        self.budget: float = fields.get("budget", 30.0)
        self.reach: int | None = fields.get("reach")
        self.steps: int | None = fields.get("steps")
        self.seeds: list[Any] = fields.get("seeds", [])
        self.lenient: bool = fields.get("lenient", False)
        self.coast_until: int = fields.get("coast_until", 0)
        self.slice_views: bool = fields.get("slice_views", False)
        self.copy_out: list[str] = fields.get("copy_out", [])
        self.still: bool = fields.get("still", False)
        self.steady: bool = fields.get("steady", False)
        self.whole: bool = fields.get("whole", False)
        self.follows_all = self.whole
        self.twins: list[Any] = fields.get("twins", [])
        self.strictly_still: bool = fields.get("strictly_still", False)
        self.cuts = [Cut.read(cut) for cut in fields.get("cuts", [])]
        self.differentiable = {as_lines(stack) for stack in fields.get("differentiable", [])}
        self.nudged = as_lines(fields.get("nudged", []))
        self.audit: bool = fields.get("audit", False)
        self.keep_out = {as_lines(stack): barred for stack, barred in fields.get("keep_out", [])}
        self.watch: dict[str, Any] | None = fields.get("watch")
        self.snapshots: set[int] = set(fields.get("snapshots", []))
        self.repeats: int = fields.get("repeats", 0)
        self.escapes: bool = fields.get("escapes", False)
        self.outputs: bool = fields.get("outputs", False)
        self.taps = frozenset(fields.get("taps", []))
        self.marked = {(optimizer, place) for optimizer, place in fields.get("marked", [])}
        self.sizes: bool = fields.get("sizes", False)
        self.scopes: bool = fields.get("scopes", False)
        self.exposed: bool = fields.get("exposed", False)
        self.eager: bool = fields.get("eager", False)
        self.slopes: bool = fields.get("slopes", False)
        self.births: int | None = fields.get("births")
        self.saving: dict[str, float] = fields.get("saving", {})
        self.route: dict[str, Any] = fields.get("route", {})
        """`autofix.run.snapshots` writes these two."""
        self.changed_at = 0
        """The last backward call whose graph had a structure not seen before."""

    def follows(self, backward: int) -> bool:
        """Whether the events around this backward call are written out as they happen."""
        is_near = -BEFORE_FAULT <= backward - self.fault <= AFTER_FAULT or backward - self.changed_at <= AFTER_CHANGE
        return backward < OPENING or (self.measure and is_near) or self.follows_all

    def coasts(self, backward: int, updates: int) -> bool:
        return backward >= OPENING and updates < self.coast_until and not self._acts_early

    @property
    def _acts_early(self) -> bool:
        return bool(self.keep_out or self.differentiable or any(not cut.past for cut in self.cuts))

    def is_close_to_fault(self, backward: int) -> bool:
        return self.measure and abs(backward - self.fault) <= BEFORE_FAULT
