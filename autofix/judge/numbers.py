"""Compares two runs update by update."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from autofix.model.run import Run
from autofix.model.training import Sketch, Update

TOLERANCE = 1e-4
_EXACT_VALUES = 1e-6
_DRIFTED_VALUES = 5e-2
"""Adam turns rounding noise in a gradient into whole steps, so once gradients differ at all, values may differ more."""
_DRIFT_GROWTH = 100
_SETTLED = 16
"""After this many matching updates, a difference that began as rounding is put down to rounding."""
_LEAP = 1e4
"""Unless it is this many times the largest so far, and large: rounding grows by degrees."""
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


def gap(ours: Sequence[Sketch | None], theirs: Sequence[Sketch | None], floor: float = 1e-2) -> tuple[float, int]:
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


def same_rates(ours: Update, theirs: Update) -> bool:
    return len(ours.rates) == len(theirs.rates) and all(map(math.isclose, ours.rates, theirs.rates))


def compare(
    reference: Run, candidate: Run, fault: int = 0, until: float = math.inf, noise: float = 0.0, states: bool = True
) -> Comparison:
    """Up to backward call `until`. `noise` is how far the reference differs from itself."""
    matched: list[Update] = []
    drift = 0.0
    for ours, theirs in paired(reference, candidate):
        if ours.backwards > until:
            break
        size, place = gap(ours.gradients, theirs.gradients)
        inexact = drift or noise or size
        moved, moved_place = gap(ours.values, theirs.values, floor=0.1)
        found = None
        if not same_rates(ours, theirs):
            found = Difference(ours, "rate", math.inf)
        elif ours.settings != theirs.settings:
            found = Difference(ours, "settings", math.inf)
        elif len(ours.gradients) != len(theirs.gradients):
            found = Difference(ours, "parameters", math.inf)
        elif size > max(TOLERANCE, 10 * noise, min(_DRIFT_GROWTH * drift, 100 * TOLERANCE)):
            found = Difference(ours, "gradient", size, place, factor=_factor(ours, theirs, place))
        elif moved > (_DRIFTED_VALUES if inexact else _EXACT_VALUES):
            found = Difference(ours, "value", moved, moved_place)
        if found:
            settled = drift > 0 and sum(update.backwards > fault for update in matched) >= _SETTLED
            settled = settled and (drift > TOLERANCE or found.size < max(_LEAP * drift, 0.2))
            return Comparison(matched, None if settled else found, drift, drifted=settled)
        matched.append(ours)
        drift = max(drift, size)
    return Comparison(
        matched, _state_difference(reference, candidate, matched, drift or noise) if states else None, drift
    )


def compare_calls(reference: Run, candidate: Run, fault: int) -> tuple[int, int | None]:
    """For runs without updates: how many backward calls from the fault on agree, and the first that does not."""
    if reference.ending == candidate.ending == "finished" and reference.backward_count != candidate.backward_count:
        # Calls may have been joined, which leaves the gradient after the last one as it was.
        ours, theirs = (run.backwards.get(run.backward_count - 1) for run in (reference, candidate))
        is_same = ours and theirs and gap([ours.gradient], [theirs.gradient])[0] <= TOLERANCE
        return (1, None) if is_same else (0, max(candidate.backward_count - 1, 0))
    both = [index for index in sorted(reference.backwards.keys() & candidate.backwards.keys()) if index >= fault]
    both = [index for index in both if reference.backwards[index].loss and candidate.backwards[index].loss]
    for count, index in enumerate(both):
        ours, theirs = reference.backwards[index], candidate.backwards[index]
        if max(gap([ours.loss], [theirs.loss])[0], gap([ours.gradient], [theirs.gradient])[0]) > TOLERANCE:
            return count, index
    return len(both), None


def _state_difference(reference: Run, candidate: Run, matched: list[Update], drift: float) -> Difference | None:
    """Buffers and untrained copies, such as a weight average, at the points that both runs pass."""
    twins = {state.counts: state for state in candidate.states}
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
            if size > (_DRIFTED_VALUES if drift else _EXACT_VALUES):
                last = max((reached[key] for key in state.counts), key=lambda update: update.time)
                return Difference(last, "state", size, name=name)
    return None
