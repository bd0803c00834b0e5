"""Tells an edit's effect from noise on the weights that training really gives: only the effect recurs in every run."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from autofix.judge.numbers import TOLERANCE, Difference, gap, paired
from autofix.model.run import Run

_RUNS = 5
"""Of each version. Noise flips a ReLU now and then, but hardly in all the runs of one and in none of the other."""
_ABOVE_NOISE = 3
_DIVERGED = 0.25

Repeat = Callable[[int, int | None], Run]
"""Runs one version: by attempt, and for at most so many steps."""
_Key = tuple[int, int]


def recurring_difference(reference: Repeat, subject: Repeat) -> Difference | None:
    """The first update at which the versions stay well further apart than the runs of either one."""
    references, subjects = [reference(0, None)], [subject(0, None)]
    suspects = _until_diverged(references[0], subjects[0])
    for attempt in range(1, _RUNS):
        for runs, repeat in ((references, reference), (subjects, subject)):
            if not suspects:
                return None
            last = suspects[-1].update.backwards
            steps = max(update.number for update in references[0].updates if update.backwards <= last) + 2
            runs.append(repeat(attempt, steps))
            suspects = _beyond_noise(suspects, references, subjects)
    return suspects[0] if suspects else None


def _until_diverged(reference: Run, subject: Run) -> list[Difference]:
    found = []
    for ours, theirs in paired(reference, subject):
        size, place = gap(ours.gradients, theirs.gradients)
        if size > TOLERANCE:
            found.append(Difference(ours, "gradient", size, place))
        if size > _DIVERGED:
            break
    return found


def _gaps(first: Run, second: Run) -> dict[_Key, float]:
    return {(a.optimizer, a.number): gap(a.gradients, b.gradients)[0] for a, b in paired(first, second)}


def _beyond_noise(suspects: list[Difference], references: Sequence[Run], subjects: Sequence[Run]) -> list[Difference]:
    within = [_gaps(runs[0], run) for runs in (references, subjects) for run in runs[1:]]
    across = [_gaps(*pair) for pair in zip(references, subjects, strict=False)]
    noise, standing_out = 0.0, set()
    for update in references[0].updates:
        key = update.optimizer, update.number
        noise = max(noise, *(gaps.get(key, 0) for gaps in within))
        if min(gaps.get(key, 0) for gaps in across) > max(TOLERANCE, _ABOVE_NOISE * noise):
            standing_out.add(key)
    return [each for each in suspects if (each.update.optimizer, each.update.number) in standing_out]
