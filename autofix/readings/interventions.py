"""The readings that several conflicts share, and the plans that bring them about."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from autofix.flow import ledger
from autofix.flow.evidence import Evidence
from autofix.model.graph import lines_of
from autofix.model.plan import Cut, Lines, Plan
from autofix.model.reading import Leak, Reading
from autofix.model.training import Backward


def as_written(evidence: Evidence) -> Reading:
    """Saved tensors are copied and graphs are kept, and nothing else changes."""
    return Reading("as-written", "reference", evidence.plan)


def meant(evidence: Evidence) -> Reading:
    """What looks like a fault is there on purpose."""
    return Reading("meant", "edit", replace(evidence.plan.bare, exposed=False))


def cutting(evidence: Evidence, cuts: Iterable[Cut]) -> Plan:
    return replace(evidence.plan.bare, cuts=tuple(dict.fromkeys(cuts)))


def apart(evidence: Evidence, leaks: tuple[Leak, ...]) -> Reading:
    barred: dict[Lines, tuple[int, ...]] = {}
    for call, optimizer in leaks:
        barred[lines_of(call.stack)] = (*barred.get(lines_of(call.stack), ()), optimizer)
    return Reading("apart", "reference", replace(evidence.plan.bare, keep_out=tuple(barred.items())), leaks=leaks)


def once(evidence: Evidence, earlier: Backward) -> Reading:
    plan = replace(evidence.plan.bare, keep_out=((lines_of(earlier.stack), tuple(sorted(earlier.feeds))),))
    return Reading("once", "reference", plan, call=earlier)


def leaks_from(evidence: Evidence, calls: Iterable[Backward], behind: set[int]) -> list[tuple[Leak, ...]]:
    """The ways to close these calls' leaks, if one of them runs into the optimizers `behind` the conflict."""
    stacks = {call.stack for call in calls}
    ways = [tuple(leak for leak in way if leak[0].stack in stacks) for way in ledger.leaks(evidence.survey)]
    return [way for way in ways if any(optimizer in behind for _, optimizer in way)]


def victims(ways: list[tuple[Leak, ...]]) -> frozenset[int]:
    return frozenset(optimizer for way in ways for _, optimizer in way)
