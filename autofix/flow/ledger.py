"""Which backward calls each step takes its gradient from."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from autofix.model.graph import Stack
from autofix.model.reading import Leak
from autofix.model.run import Run
from autofix.model.training import MANUAL, Backward, Update

_MOST_UPDATES = 96


def users(run: Run, call: Backward) -> set[int]:
    return {update.optimizer for update in run.consumers(call.index)}


def uses_of(run: Run, since: int = 0) -> Iterator[tuple[Update, Backward]]:
    for update in run.updates:
        yield from ((update, call) for call in _sources(run, update).values() if call.index >= since)


def outdated(run: Run, since: int, optimizers: Collection[int]) -> list[Leak]:
    """The calls that hand a step a gradient through weights which an earlier step has changed."""
    return [
        (call, update.optimizer)
        for update, call in uses_of(run, since)
        if update.optimizer in optimizers and update.optimizer in call.stale | call.needs
    ]


def counted_twice(run: Run) -> tuple[Backward, Backward] | None:
    """A backward call, and a later one that gives the same step its loss again."""
    for update, call in uses_of(run):
        for earlier in (run.backwards[index] for index in call.repeats if index in run.backwards):
            if earlier.accumulates and update in run.consumers(earlier.index):
                return earlier, call
    return None


def leaks(run: Run) -> list[tuple[Leak, ...]]:
    """The ways to keep each loss to its own optimizer, likeliest first. None if each step has only its own."""
    updates: dict[tuple[int, frozenset[Stack]], Update] = {}
    for update in run.updates:
        if update.optimizer != MANUAL and len(update.sources) > 1 and len(updates) < _MOST_UPDATES:
            updates.setdefault((update.optimizer, frozenset(_sources(run, update))), update)
    found: dict[tuple[Stack, int], Leak] = {}
    for update in updates.values():
        if mutual := _mutual(run, update):
            return mutual
        sources = _sources(run, update).values()
        foreign = [call for call in sources if _is_anothers(run, call, update)]
        # A trunk that gets all its gradients from the losses of its heads has none of its own to prefer.
        for call in foreign if len(foreign) < len(sources) else ():
            found.setdefault((call.stack, update.optimizer), (call, update.optimizer))
    return [tuple(found.values())] if found else []


def lingers(run: Run, ways: list[tuple[Leak, ...]]) -> bool:
    """Whether a step uses what another optimizer's update has left behind, a round or more before."""
    return any(
        optimizer not in run.owners(call.index) and _has_stepped_before(run, call, optimizer)
        for way in ways[:1]
        for call, optimizer in way
    )


def _has_stepped_before(run: Run, call: Backward, optimizer: int) -> bool:
    """It has a round of its own: one of its steps does without that loss, or its own loss comes later."""
    uses = (update for update in run.consumers(call.index) if update.optimizer == optimizer)
    return any(other.index > call.index for update in uses for other in _sources(run, update).values())


def _sources(run: Run, update: Update) -> dict[Stack, Backward]:
    calls = (run.backwards.get(index) for index in sorted(update.sources))
    return {call.stack: call for call in calls if call}


def _others(run: Run, call: Backward, update: Update) -> list[Update]:
    return [other for other in run.consumers(call.index) if other.optimizer not in (update.optimizer, MANUAL)]


def _is_anothers(run: Run, call: Backward, update: Update) -> bool:
    """Whether another optimizer uses it no later than this one, and without this one's other losses."""
    return any(
        other.backwards <= update.backwards and not _sources(run, update).keys() <= _sources(run, other).keys()
        for other in _others(run, call, update)
    )


def _mutual(run: Run, update: Update) -> list[tuple[Leak, ...]]:
    """Two optimizers that step together, each on the losses of both: nothing shows which loss is whose."""
    sources = _sources(run, update)
    for other in (other for call in sources.values() for other in _others(run, call, update)):
        common = [call for call in sources.values() if call.index in other.sources]
        if len(common) > 1 and other.backwards == update.backwards:
            *first, last = common
            early, late = (each.optimizer for each in sorted((update, other), key=lambda each: each.time))
            return [
                (*((call, second) for call in first), (last, owner)) for owner, second in ((early, late), (late, early))
            ]
    return []
