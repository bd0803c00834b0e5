"""How far two runs of one script differ, and what a comparison can still tell under that noise."""

from __future__ import annotations

import math
from collections.abc import Callable

from autofix.judge.numbers import Comparison, compare, gap, paired
from autofix.judge.trial import Unchecked
from autofix.model.run import Run
from autofix.model.training import MANUAL

UNREPEATABLE = "two runs of the script give different numbers, so there is nothing to hold it against"
WIDEST_NOISE = 1e-2
WIDEST_STEADY_NOISE = 3e-2
"""Wider, since a difference that lasts can then be told from it."""


def spread(first: Run, second: Run, until: float = math.inf) -> float:
    """The largest relative difference in a gradient, up to backward call `until`."""
    updates = [(ours.gradients, theirs.gradients) for ours, theirs in paired(first, second) if ours.backwards <= until]
    calls = [
        ([ours.gradient], [theirs.gradient])
        for index, ours in first.backwards.items()
        if index < until and ours.gradient and (theirs := second.backwards.get(index)) and theirs.gradient
    ]
    return max((gap(*pair)[0] for pair in updates + calls), default=0.0)


def have_same_weights(first: Run, second: Run) -> bool:
    """At every step of an optimizer, of which there must be one."""
    pairs = [(ours.values, theirs.values) for ours, theirs in paired(first, second) if ours.optimizer != MANUAL]
    return bool(pairs) and not any(gap(*pair)[0] for pair in pairs)


def shows_as_much(steady: Run, live: Run) -> bool:
    """Weights that silence a layer would hide every difference in it."""
    return _moved(steady) >= _moved(live, max((update.backwards for update in steady.updates), default=0))


def _moved(run: Run, until: float = math.inf) -> set[tuple[int, int]]:
    return {
        (update.optimizer, place)
        for update in run.updates
        for place, gradient in enumerate(update.gradients)
        if update.backwards <= until and gradient and 0 < gradient[0] < math.inf
    }


def agreement(
    reference: Run, subject: Run, fault: int, again: Callable[[], Run], repeated: Run | None = None
) -> tuple[Comparison, float]:
    """With the noise that it allows for. A difference counts only if the script agrees with itself that far.

    `again` repeats a run, by default the reference.
    """
    found, known = compare(reference, subject, fault), reference.noise_level
    if not found.difference:
        return found, known
    noise = spread(repeated or reference, again(), found.difference.update.backwards)
    if noise > (WIDEST_STEADY_NOISE if reference.is_steady else WIDEST_NOISE):
        raise Unchecked(UNREPEATABLE)
    return (compare(reference, subject, fault, noise=noise), noise) if noise > known else (found, known)
