"""Migrates traces of version 1, which often hold no run that goes past the fault."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from autofix.model.run import Run


def continued(run: Run) -> Run:
    """The first run, as if the failing iteration went on like the one before it."""
    call = run.fault.call if run.fault else None
    earlier = [
        backward
        for backward in run.backwards.values()
        if call and backward.stack == call.stack and backward.index < call.index
    ]
    if call is None or not earlier or run.ending != "fault":
        return run
    previous = max(earlier, key=lambda each: each.index)
    calls, ticks = call.index - previous.index, call.time - previous.time
    updates = [update for update in run.updates if update.backwards > previous.index]
    steps = Counter(update.optimizer for update in updates)
    later_updates = (
        replace(
            update,
            number=update.number + steps[update.optimizer],
            time=update.time + ticks,
            backwards=update.backwards + calls,
            sources={index + calls: count for index, count in update.sources.items()},
        )
        for update in updates
    )
    later_calls = {
        index + calls: replace(each, index=index + calls, time=each.time + ticks)
        for index, each in run.backwards.items()
        if index > previous.index
    }
    return replace(
        run,
        backwards={**run.backwards, call.index: call, **later_calls},
        backward_count=call.index + calls,
        updates=(*run.updates, *later_updates),
        counts=Counter(run.counts) + steps,
    )
