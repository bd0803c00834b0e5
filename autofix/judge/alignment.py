"""Pairs the optimizers and tensors of two versions of a script by their first values, whatever their names or order."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from autofix.model.run import Run
from autofix.model.training import Sketch, Update

_LOOKS = 8
"""Tensors that start alike, as biases do, are told apart by this many later looks."""

Look = Sequence[Sketch | None]


def aligned(reference: Run, run: Run) -> Run:
    """`run`, numbered as the reference is. What has no twin there stays as it is."""
    numbers, orders = _pairing(reference, run)

    def update(each: Update) -> Update:
        order = orders.get(each.optimizer, ())
        if len(order) == len(each.values) == len(each.gradients):
            gradients, values = (tuple(look[place] for place in order) for look in (each.gradients, each.values))
            each = replace(each, gradients=gradients, values=values)
        return replace(each, optimizer=numbers.get(each.optimizer, each.optimizer))

    counts = {numbers.get(number, number): count for number, count in run.counts.items()}
    return replace(run, updates=tuple(map(update, run.updates)), counts=counts)


def twins(reference: Run, run: Run) -> tuple[tuple[str, str], ...]:
    """As `WholePlan.twins` takes them."""
    numbers, orders = _pairing(reference, run)
    return tuple(
        (f"{other} {theirs}", f"{number} {ours}")
        for other, number in numbers.items()
        for ours, theirs in enumerate(orders[other])
        if (other, theirs) != (number, ours)
    )


def _pairing(reference: Run, run: Run) -> tuple[dict[int, int], dict[int, list[int]]]:
    """By each optimizer of `run`: the number of its twin, and its places in the twin's order."""
    ours, theirs = _by_optimizer(reference), _by_optimizer(run)
    numbers: dict[int, int] = {}
    orders: dict[int, list[int]] = {}
    for number, updates in ours.items():
        for other in sorted(theirs.keys() - numbers.keys(), key=lambda other: (other != number, other)):
            if order := _order(_looks(updates), _looks(theirs[other])):
                numbers[other], orders[other] = number, order
                break
    if set(numbers) != set(numbers.values()) and not numbers.keys() >= run.counts.keys():
        numbers = {}  # two optimizers could get one number
    return numbers, orders


def _by_optimizer(run: Run) -> dict[int, list[Update]]:
    found = defaultdict(list)
    for update in run.updates:
        if update.values:
            found[update.optimizer].append(update)
    return found


def _looks(updates: Sequence[Update]) -> list[Look]:
    return [updates[0].values, *(update.gradients for update in updates[:_LOOKS])]


def _order(ours: Sequence[Look], theirs: Sequence[Look]) -> list[int] | None:
    """For each of our tensors, the place of theirs that starts with the same values."""
    size = len(ours[0])
    if len(theirs[0]) != size:
        return None
    later = [(a, b) for a, b in zip(ours[1:], theirs[1:], strict=False) if len(a) == len(b) == size]
    free = defaultdict(list)
    for place, start in enumerate(theirs[0]):
        free[repr(start)].append(place)
    order = []
    for place, start in enumerate(ours[0]):
        if not (twins := free[repr(start)]):
            return None
        # The earliest look decides: after a real difference, the later ones mislead.
        apart = [[_distance(a[place], b[twin]) for a, b in later] for twin in twins]
        order.append(twins.pop(min(range(len(twins)), key=apart.__getitem__)))
    return order


def _distance(ours: Sketch | None, theirs: Sketch | None) -> float:
    return math.dist(ours or (0, 0, 0), theirs or (0, 0, 0))
