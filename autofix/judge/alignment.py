"""Pairs the optimizers and tensors of two versions of a script by their first values, whatever their names or order."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from autofix.model.run import Run, State
from autofix.model.training import Sketch, Update

_LOOKS = 8
"""Tensors that start alike, as biases do, are told apart by this many later looks."""

Look = Sequence[Sketch | None]


def aligned(reference: Run, run: Run) -> Run:
    """`run`, numbered and named as the reference is. What has no twin there stays as it is."""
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

    def update(each: Update) -> Update:
        order = orders.get(each.optimizer, ())
        if len(order) == len(each.values) == len(each.gradients):
            gradients, values = (tuple(look[place] for place in order) for look in (each.gradients, each.values))
            each = replace(each, gradients=gradients, values=values)
        return replace(each, optimizer=numbers.get(each.optimizer, each.optimizer))

    states = [
        replace(state, counts=frozenset((numbers.get(number, number), count) for number, count in state.counts))
        for state in run.states
    ]
    return replace(
        run,
        updates=tuple(map(update, run.updates)),
        counts={numbers.get(number, number): count for number, count in run.counts.items()},
        states=tuple(_renamed(reference.states, states)),
    )


def has_twin_states(reference: Run, run: Run) -> bool:
    """Whether `compare` has looked at the modules' buffers and untrained weights."""
    twins = {state.counts: _names(state) for state in run.states}
    return all(twins.get(state.counts, _names(state)) == _names(state) for state in reference.states)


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


def _names(state: State) -> list[str]:
    return [name for name, _ in (*state.parameters, *state.buffers)]


def _sketches(state: State) -> Look:
    return [sketch for _, sketch in (*state.parameters, *state.buffers)]


def _renamed(ours: Sequence[State], theirs: Sequence[State]) -> list[State]:
    """`theirs`, under our names. No look comes before the first update, so each is paired anew."""
    twins = {state.counts: state for state in theirs}
    renamed = []
    for state in (state for state in ours if state.counts in twins):
        twin = twins[state.counts]
        if _names(twin) != _names(state) and len(_names(twin)) == len(_names(state)):
            named = tuple(zip(_names(state), _nearest(_sketches(state), _sketches(twin)), strict=True))
            twin = State(state.counts, named[: len(state.parameters)], named[len(state.parameters) :])
        renamed.append(twin)
    return renamed


def _nearest(ours: Look, theirs: Look) -> Look:
    """`theirs` in our order. Those that are equal are paired first, so that a difference is put down to its owner."""
    free = list(theirs)
    found = {place: free.pop(free.index(sketch)) for place, sketch in enumerate(ours) if sketch in free}
    for place in (place for place in range(len(ours)) if place not in found):
        apart = [_distance(ours[place], sketch) for sketch in free]
        found[place] = free.pop(min(range(len(free)), key=apart.__getitem__))
    return [found[place] for place in range(len(ours))]


def _distance(ours: Sketch | None, theirs: Sketch | None) -> float:
    return math.dist(ours or (0, 0, 0), theirs or (0, 0, 0))
