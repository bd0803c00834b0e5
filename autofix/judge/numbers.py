"""Compares two runs update by update."""

from __future__ import annotations

import itertools
import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from autofix.model.run import Run
from autofix.model.training import MANUAL, Sketch, Update

TOLERANCE = 1e-4
_FLOOR = 1e-2
_EXACT_VALUES = 1e-6
_DRIFTED_VALUES = 5e-2
"""Adam turns rounding noise in a gradient into whole steps, so once gradients differ at all, values may differ more."""
_DRIFT_GROWTH = 100
_SETTLED = 16
"""After this many matching updates, a difference that began as rounding is put down to rounding."""
_LEAP = 1e4
"""Unless it is this many times the largest so far, and large: rounding grows by degrees."""
_ABOVE_NOISE = 4
"""One update may be this many times further off than two runs of the script were seen to be."""
_USUALLY_ABOVE_NOISE = 1.5
_STANDARD_ERRORS = 8
_ZERO: Sketch = (0.0, 0.0, 0.0)


@dataclass(frozen=True)
class Difference:
    update: Update
    """In the reference."""
    what: Literal["gradient", "rate", "settings", "value", "state", "parameters"]
    size: float
    """Relative."""
    place: int = 0
    name: str = ""
    factor: float = 0.0
    """Where the gradient differs only in size: the other run's over the reference's."""


@dataclass(frozen=True)
class Comparison:
    matched: Sequence[Update]
    difference: Difference | None = None
    drift: float = 0.0
    drifted: bool = False
    """It was given up where differences that began as rounding had grown."""


def paired(reference: Run, candidate: Run) -> Iterator[tuple[Update, Update]]:
    measured = {(update.optimizer, update.number): update for update in candidate.updates if update.values}
    for update in reference.updates:
        if update.values and (twin := measured.get((update.optimizer, update.number))):
            yield update, twin


def total(sketches: Sequence[Sketch | None]) -> float:
    return math.hypot(*(sketch[0] for sketch in sketches if sketch and math.isfinite(sketch[0])))


def gap(ours: Sequence[Sketch | None], theirs: Sequence[Sketch | None], floor: float = _FLOOR) -> tuple[float, int]:
    """The largest relative difference, and where. `floor` keeps a tensor that is all noise from counting."""
    if len(ours) != len(theirs):
        return math.inf, 0
    least = floor * max(total(ours), total(theirs))
    gaps = [_gap(a or _ZERO, b or _ZERO, least) for a, b in zip(ours, theirs, strict=True)]
    return max(((size, place) for place, size in enumerate(gaps)), default=(0.0, 0))


def _gap(ours: Sketch, theirs: Sketch, least: float) -> float:
    if not (math.isfinite(ours[0]) and math.isfinite(theirs[0])):
        return 0.0 if math.isfinite(ours[0]) == math.isfinite(theirs[0]) else math.inf
    apart = math.dist(ours[1:], theirs[1:]) / math.sqrt(2)
    return apart and apart / (max(ours[0], theirs[0]) + least)


def _factor(ours: Update, theirs: Update, place: int) -> float:
    a, b = (update.gradients[place] if place < len(update.gradients) else None for update in (ours, theirs))
    if not (a and b and a[0]):
        return 0.0
    factor = b[0] / a[0]
    return factor if math.dist([factor * number for number in a], b) <= TOLERANCE * b[0] else 0.0


def tolerance(run: Run, noise: float = 0.0) -> float:
    return max(TOLERANCE, _ABOVE_NOISE * noise, _ABOVE_NOISE * run.noise_level)


def same_rates(ours: Update, theirs: Update) -> bool:
    return len(ours.rates) == len(theirs.rates) and all(map(math.isclose, ours.rates, theirs.rates))


def compare(
    reference: Run, candidate: Run, fault: int = 0, until: float = math.inf, noise: float = 0.0, states: bool = True
) -> Comparison:
    """Up to backward call `until`. `noise` is how far the reference differs from itself, if further than it says."""
    matched: list[Update] = []
    drift, noise = 0.0, max(noise, reference.noise_level)
    for ours, theirs in paired(reference, candidate):
        if ours.backwards > until:
            break
        size, place = gap(ours.gradients, theirs.gradients)
        moved, moved_place = gap(ours.values, theirs.values, floor=0.1)
        found, builds_up = None, not reference.is_steady or ours.optimizer == MANUAL
        if not same_rates(ours, theirs):
            found = Difference(ours, "rate", math.inf)
        elif ours.settings != theirs.settings:
            found = Difference(ours, "settings", math.inf)
        elif len(ours.gradients) != len(theirs.gradients):
            found = Difference(ours, "parameters", math.inf)
        elif size > max(tolerance(reference, noise), min(_DRIFT_GROWTH * drift, 100 * TOLERANCE) * builds_up):
            found = Difference(ours, "gradient", size, place, factor=_factor(ours, theirs, place))
        elif moved > (_DRIFTED_VALUES if builds_up and (drift or noise or size) else _EXACT_VALUES):
            found = Difference(ours, "value", moved, moved_place)
        if found:
            settled = builds_up and drift > 0 and sum(update.backwards > fault for update in matched) >= _SETTLED
            settled = settled and _is_gradual(found.size, drift, noise)
            return Comparison(matched, None if settled else found, drift, drifted=settled)
        matched.append(ours)
        drift = max(drift, size)
    found = _lasting_difference(reference, candidate, fault, until, noise) if reference.is_steady else None
    if states and not found:
        found = _state_difference(reference, candidate, matched, drift or noise)
    return Comparison(matched, found, drift)


def _is_gradual(size: float, drift: float, noise: float) -> bool:
    if noise:
        return size < _ABOVE_NOISE * drift
    return drift > TOLERANCE or size < max(_LEAP * drift, 0.2)


def _lasting_difference(reference: Run, candidate: Run, fault: int, until: float, noise: float) -> Difference | None:
    """Too small to show in one update. Noise that does not build up has a usual size, and no direction."""
    pairs: defaultdict[int, list[tuple[Update, Update]]] = defaultdict(list)
    for ours, theirs in paired(reference, candidate):
        if fault < ours.backwards <= until and ours.optimizer != MANUAL:
            pairs[ours.optimizer].append((ours, theirs))
    for own in (own for own in pairs.values() if len(own) >= _SETTLED):
        first = own[0][0]
        size, place = statistics.median_low(gap(ours.gradients, theirs.gradients) for ours, theirs in own)
        if size > max(TOLERANCE, _USUALLY_ABOVE_NOISE * noise):
            return Difference(first, "gradient", size, place)
        for place, growths in _growths(own).items():
            if len(growths) >= _SETTLED:
                mean = statistics.fmean(growths)
                error = math.dist(growths, [mean] * len(growths)) / len(growths)
                if abs(mean) > TOLERANCE + _STANDARD_ERRORS * error:
                    return Difference(first, "gradient", abs(mean), place)
    return None


def _growths(pairs: list[tuple[Update, Update]]) -> dict[int, list[float]]:
    """By parameter: how much larger the second run's gradient is at each update."""
    growths: defaultdict[int, list[float]] = defaultdict(list)
    for ours, theirs in pairs:
        least = _FLOOR * total(ours.gradients)
        for place, (a, b) in enumerate(zip(ours.gradients, theirs.gradients, strict=True)):
            if a and b and 0 < a[0] + b[0] < math.inf:
                growths[place].append((b[0] - a[0]) / (max(a[0], b[0]) + least))
    return growths


def compare_calls(reference: Run, candidate: Run, fault: int) -> tuple[int, int | None]:
    """For runs without updates: how many backward calls from the fault on agree, and the first that does not."""
    if reference.ending == candidate.ending == "finished" and reference.backward_count != candidate.backward_count:
        # Calls may have been joined, which leaves the gradient after the last one as it was.
        ours, theirs = (run.backwards.get(run.backward_count - 1) for run in (reference, candidate))
        is_same = ours and theirs and gap([ours.gradient], [theirs.gradient])[0] <= tolerance(reference)
        return (1, None) if is_same else (0, max(candidate.backward_count - 1, 0))
    both = [index for index in sorted(reference.backwards.keys() & candidate.backwards.keys()) if index >= fault]
    both = [index for index in both if reference.backwards[index].loss and candidate.backwards[index].loss]
    for count, index in enumerate(both):
        ours, theirs = reference.backwards[index], candidate.backwards[index]
        if max(gap([ours.loss], [theirs.loss])[0], gap([ours.gradient], [theirs.gradient])[0]) > tolerance(reference):
            return count, index
    return len(both), None


def _state_difference(reference: Run, candidate: Run, matched: list[Update], drift: float) -> Difference | None:
    """Buffers and untrained copies, such as a weight average, at the points that both runs pass."""
    twins = {state.counts: state for state in candidate.states}
    limit = tolerance(reference) if reference.is_steady else _DRIFTED_VALUES if drift else _EXACT_VALUES
    reached = {(update.optimizer, update.number + 1): update for update in matched[: _SETTLED if drift else None]}
    shared = [state for state in reference.states if state.counts in twins and state.counts <= reached.keys()]
    for earlier, state in itertools.pairwise(shared):
        before, ours, theirs = ((*look.parameters, *look.buffers) for look in (earlier, state, twins[state.counts]))
        # A repair may add or remove a buffer, and the collector decides when a discarded module goes.
        if not [name for name, _ in before] == [name for name, _ in ours] == [name for name, _ in theirs]:
            continue
        least = (0.1 if drift else 1e-6) * total([sketch for _, sketch in ours])
        for (name, found), *expected in zip(theirs, ours, before, strict=True):
            # A write that was moved behind the backward call shows one look later.
            size = min(_gap(sketch or _ZERO, found or _ZERO, least) for _, sketch in expected)
            if size > limit:
                last = max((reached[key] for key in state.counts), key=lambda update: update.time)
                return Difference(last, "state", size, name=name)
    return None
