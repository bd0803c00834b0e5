"""A first run that skimmed shows a fault blurred. A run that follows that stretch closely takes its place there."""

from __future__ import annotations

from dataclasses import replace

from autofix.model.plan import Plan
from autofix.model.run import Fault, Run

_UPDATES_BEFORE, _UPDATES_PAST = 40, 4


def retracing_plan(skimmed: Run) -> Plan | None:
    """None where no fault is blurred."""
    starts = [fault.blurred_since for fault in skimmed.faults if fault.blurred_since is not None]
    if not starts:
        return None
    last = max(count for fault in skimmed.faults for count in fault.counts.values())
    return Plan(steps=last + _UPDATES_PAST, coast_until=max(0, min(starts) - _UPDATES_BEFORE))


def sharpened(skimmed: Run, close: Run) -> Run | None:
    """The first run with the evidence of the close one, if that shows each of its faults in full."""
    is_confirmed = all(any(_is_same(fault, other) for other in close.faults) for fault in skimmed.faults)
    if not is_confirmed or any(not (node.is_leaf or node.serial) for each in close.faults for node in each.graph.nodes):
        return None
    end = close if close.ending == "fault" else skimmed
    updates = {(update.optimizer, update.number): update for update in (*skimmed.updates, *close.updates)}
    made = (each for each in updates.values() if each.number < end.counts.get(each.optimizer, 0))
    calls = {**skimmed.backwards, **close.backwards}
    return replace(
        skimmed,
        ending=end.ending,
        counts=end.counts,
        backward_count=end.backward_count,
        faults=close.faults,
        graphs=close.graphs,
        backwards={index: call for index, call in calls.items() if index <= end.backward_count},
        updates=tuple(sorted(made, key=lambda update: update.time)),
    )


def _is_same(blurred: Fault, sharp: Fault) -> bool:
    """Skimming may notice a silent fault some updates late."""
    if blurred.symptom != sharp.symptom:
        return False
    if blurred.message:
        return (blurred.stack, blurred.backward) == (sharp.stack, sharp.backward)
    return sharp.backward <= blurred.backward
