"""Where two versions of a script part, in ways that a comparison of single updates lets through."""

from __future__ import annotations

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence

from autofix.judge.invariants import changed_count
from autofix.judge.labels import Labels
from autofix.judge.numbers import TOLERANCE, Difference, gap, paired, same_rates, total
from autofix.model.run import Run
from autofix.model.training import Sketch, Update

LARGEST_FLIP = 2e-2
"""Rounding can tip an activation over its threshold, which changes one gradient by up to this much."""
_LEAP = 100
_LEAST_GROWTH = 0.05
_ABOVE_NOISE = 3
_LEAST_BIAS = 2e-6
_STANDARD_ERRORS = 8
_ENOUGH_UPDATES = 16

Named = Sequence[tuple[str, Sketch]]


def other_course(reference: Run, run: Run, labels: Labels) -> str | None:
    """Which optimizers step, and how often."""
    if breach := changed_count(reference, run, labels):
        return breach
    until = reference.backward_count if reference.ending != "finished" else run.backward_count + 1
    if any(update.optimizer not in reference.counts and update.backwards < until for update in run.updates):
        return "a further optimizer would make updates"
    until = run.backward_count
    if missed := [each for each in reference.updates if each.optimizer not in run.counts and each.backwards < until]:
        return f"{labels.optimizer(missed[0].optimizer)} would make no update"
    return None


def other_options(reference: Run, run: Run) -> Difference | None:
    """These show even where the numbers have drifted too far apart to be compared."""
    for ours, theirs in paired(reference, run):
        if not same_rates(ours, theirs) or ours.settings != theirs.settings:
            return Difference(ours, "settings" if same_rates(ours, theirs) else "rate", math.inf)
    return None


def other_result(reference: Run, run: Run, limit: float) -> str | None:
    """The weights and buffers at the end, and the saved ones. A file may hold more than before, or less."""
    ours, theirs = reference.learned, run.learned
    if not (ours and theirs):
        return None
    if names := _without_twin(ours.tensors, theirs.tensors, limit) or _without_twin(
        theirs.tensors, ours.tensors, limit
    ):
        name = next((f"`{name}`" for name in names if name), "a trained tensor")
        return f"in the end, {name} would hold other values"
    if (files := _without_twin(ours.saved, theirs.saved, limit)) and _without_twin(theirs.saved, ours.saved, limit):
        return f"other values would be saved{f' to `{files[-1]}`' * bool(files[-1])}"
    return None


def leap(reference: Run, run: Run) -> Difference | None:
    """Rounding and noise grow by degrees, but for a tipped activation, which spares the layers after it."""
    largest = 0.0
    for count, (ours, theirs) in enumerate(paired(reference, run)):
        size, place = gap(ours.gradients, theirs.gradients)
        both = zip(ours.gradients, theirs.gradients, strict=False)
        least = min((gap([a], [b], floor=0)[0] for a, b in both if a and a[0]), default=0.0)
        if count and (size > max(LARGEST_FLIP, _LEAP * largest) or least > max(TOLERANCE, _LEAP * largest)):
            return Difference(ours, "gradient", size, place)
        largest = max(largest, size)
    return None


def outgrowth(reference: Run, run: Run, again: Run) -> Difference | None:
    """Noise soon turns the gradients of two runs apart, but their size stays alike for longer."""
    for optimizer in reference.counts:
        own = max((abs(growth) for _, growth in _growths(reference, again, optimizer)), default=0.0)
        for update, growth in _growths(reference, run, optimizer):
            if abs(growth) > _LEAST_GROWTH + _ABOVE_NOISE * own:
                return Difference(update, "gradient", abs(growth))
    return None


def _growths(reference: Run, run: Run, optimizer: int) -> Iterator[tuple[Update, float]]:
    """For each stretch of updates: its last, and how much larger the gradients of `run` are in the median."""
    pairs = [(ours, theirs) for ours, theirs in paired(reference, run) if ours.optimizer == optimizer]
    sizes = [(total(ours.gradients), total(theirs.gradients)) for ours, theirs in pairs]
    growths = [(b - a) / (max(a, b) or 1) for a, b in sizes]
    for end in range(_ENOUGH_UPDATES, len(pairs) + 1):
        yield pairs[end - 1][0], statistics.median(growths[end - _ENOUGH_UPDATES : end])


def bias(reference: Run, run: Run) -> Difference | None:
    """On the same weights, rounding has no direction. A faint term of the loss has one."""
    shifts: defaultdict[tuple[int, int, int], list[float]] = defaultdict(list)
    firsts: dict[int, Update] = {}
    for ours, theirs in paired(reference, run):
        firsts.setdefault(ours.optimizer, ours)
        least = 0.1 * total(ours.gradients)
        for place, (a, b) in enumerate(zip(ours.gradients, theirs.gradients, strict=True)):
            for part in range(3):
                if a and b and 0 < a[0] + b[0] < math.inf:
                    shifts[ours.optimizer, place, part].append((b[part] - a[part]) / (max(a[0], b[0]) + least))
    for (optimizer, place, _), own in shifts.items():
        mean = statistics.fmean(own)
        error = math.dist(own, [mean] * len(own)) / len(own)
        if len(own) >= _ENOUGH_UPDATES and abs(mean) > _LEAST_BIAS + _STANDARD_ERRORS * error:
            return Difference(firsts[optimizer], "gradient", abs(mean), place)
    return None


def _without_twin(ours: Named, theirs: Named, limit: float) -> list[str]:
    others = {sketch for _, sketch in theirs}
    return [
        name
        for name, sketch in ours
        if sketch not in others and all(gap([sketch], [other], floor=0)[0] > limit for other in others)
    ]
