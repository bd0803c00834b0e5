"""What a run is asked to do. `autofix.records.plan` documents the fields and writes them."""

from __future__ import annotations

from typing import Any

OPENING = 64
"""The first backward calls of a run are always written out."""
BEFORE_FAULT, AFTER_FAULT = 32, 512
SAMPLE_EVERY = 16
"""Away from the start and the fault, one update in this many is written out."""


def as_lines(stack: list[Any]) -> tuple[tuple[str, int], ...]:
    return tuple((file, line) for file, line in stack)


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
        self.cut_past: bool = fields.get("cut_past", False)
        self.constants = {(as_lines(stack), name) for stack, name in fields.get("constants", [])}
        self.constants_in = as_lines(fields.get("constants_in", []))
        self.keep_out = {as_lines(stack): barred for stack, barred in fields.get("keep_out", [])}
        self.watch: dict[str, Any] | None = fields.get("watch")
        self.snapshots: set[int] = set(fields.get("snapshots", []))
        self.escapes: bool = fields.get("escapes", False)

    def follows(self, backward: int) -> bool:
        """Whether the events around this backward call are written out as they happen."""
        return backward < OPENING or (self.measure and -BEFORE_FAULT <= backward - self.fault <= AFTER_FAULT)

    def coasts(self, backward: int, updates: int) -> bool:
        return backward >= OPENING and updates < self.coast_until and not (self.keep_out or self.constants)

    def is_close_to_fault(self, backward: int) -> bool:
        return self.measure and abs(backward - self.fault) <= BEFORE_FAULT
