"""Holds the parameters against the optimizers and the gradients."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from autofix.model.run import Symptom
from autofix.model.tally import Tally, Weight
from autofix.model.training import MANUAL

ENOUGH = 3
"""Times that something must happen to be the rule, and no slip of the first iteration."""

Group = tuple[Symptom, int, tuple[Weight, ...]]
"""What is wrong, the optimizer that it concerns, and the parameters."""


def untrained(tally: Tally) -> Iterator[Group]:
    """Those that get gradients and never change. A network that is loaded, copied or set to evaluate is frozen."""
    groups: defaultdict[tuple[Symptom, int, str], list[Weight]] = defaultdict(list)
    trained = {weight.serial for weight in tally.weights if weight.reached} - {-1}
    left_out = [weight for weight in tally.weights if _is_left_out(weight) and weight.original not in trained]
    successors = {each.number: _successors(tally, left_out, each.number) for each in tally.optimizers if left_out}
    # Where only an input is optimised, as in style transfer, the networks are there to judge it.
    of_networks = {optimizer for weight in tally.weights if weight.is_parameter for optimizer in weight.optimizers}
    for weight in left_out:
        losses = [tally.losses[number] for number in weight.losses]
        users = {user for loss in losses if loss.steps > 1 for user in loss.users}
        users = (users or {MANUAL for loss in losses if MANUAL in loss.users}) & of_networks
        if replaced := [user for user in sorted(users) if weight.is_successor or weight in successors.get(user, ())]:
            groups["replaced", replaced[0], ""].append(weight)
        elif users and not weight.is_set and weight.container and weight.has_trained_owner:
            groups["unregistered", _nearest(tally, weight, users), weight.attribute].append(weight)
        elif users and not weight.is_set:
            groups["unstepped", _nearest(tally, weight, users), ""].append(weight)
    for weight in {each.name: each for each in tally.weights if _is_one_of_many(each)}.values():
        holders = {holder for other in tally.weights if other.name == weight.name for holder in other.optimizers}
        if users := holders & {user for number in weight.losses for user in tally.losses[number].users}:
            groups["replaced", min(users), "again"].append(weight)
    return ((symptom, optimizer, tuple(weights)) for (symptom, optimizer, _), weights in groups.items())


def _is_left_out(weight: Weight) -> bool:
    """A plain tensor is more often data, unless a trained module keeps it and nobody differentiates by it."""
    is_weight = weight.is_parameter or (weight.has_trained_owner and not weight.is_input)
    return is_weight and weight.reached >= ENOUGH and not weight.places and not weight.is_changed


def _is_one_of_many(weight: Weight) -> bool:
    """A parameter that is made anew in every iteration lives for too short a time to be seen standing still."""
    return weight.is_successor and not weight.places and 0 < weight.reached < ENOUGH


def held_by(tally: Tally, optimizer: int | None) -> list[Weight]:
    return [weight for weight in tally.weights if optimizer in weight.optimizers]


def _successors(tally: Tally, left_out: list[Weight], optimizer: int) -> list[Weight]:
    """Those made after all that it holds, where some of that is idle: its module is gone, or has their shapes."""
    held = held_by(tally, optimizer)
    idle = [weight for weight in held if not weight.reached and weight.is_parameter]
    younger = [weight for weight in left_out if idle and weight.serial > max(other.serial for other in held)]
    if not Counter(weight.shape for weight in younger) - Counter(weight.shape for weight in idle):
        return younger
    return [weight for weight in younger if not weight.is_set] if any(not each.module for each in idle) else []


def _nearest(tally: Tally, weight: Weight, optimizers: set[int]) -> int:
    """The one that trains most of the same network, or else what was built closest to it."""

    def distance(other: Weight) -> tuple[int, int]:
        steps = zip(weight.name.replace("[", ".").split("."), other.name.split("."), strict=False)
        shared = next((count for count, (ours, theirs) in enumerate(steps) if ours != theirs), 0)
        return -shared, abs(weight.serial - other.serial)

    return min(sorted(optimizers), key=lambda number: min(map(distance, held_by(tally, number)), default=(1, 0)))


def unreached(tally: Tally) -> Iterator[Group]:
    """Those that an optimizer holds, and that no gradient has moved. An unused head is among the `starved`."""
    for optimizer in (optimizer for optimizer in tally.optimizers if optimizer.steps >= ENOUGH):
        idle = [weight for weight in held_by(tally, optimizer.number) if weight.is_trainable and not weight.is_moved]
        groups: dict[Symptom, list[Weight]] = {
            "blind": [weight for weight in idle if weight.end == "checkpoint" and not weight.is_stepped],
            "flat": [weight for weight in idle if weight.end == "flat"],
            "starved": [
                weight for weight in idle if not (weight.is_stepped or weight.is_changed or weight.end or weight.is_set)
            ],
        }
        if abandoned := [weight for weight in held_by(tally, optimizer.number) if weight.has_heir]:
            yield "starved", optimizer.number, tuple(abandoned)
        yield from ((symptom, optimizer.number, tuple(weights)) for symptom, weights in groups.items() if weights)


def grouped_names(tally: Tally, weights: Iterable[Weight]) -> list[str]:
    """A module stands for its parameters, where all of them are meant."""
    chosen = [weight.name for weight in weights]
    others = {prefix for weight in tally.weights if weight.name not in chosen for prefix in prefixes(weight.name)}
    return list(dict.fromkeys(next((each for each in prefixes(name) if each not in others), name) for name in chosen))


def prefixes(name: str) -> list[str]:
    """`net`, `net.fc` and `net.fc.bias`, for the last of these."""
    ends = [found.start() for found in re.finditer(r"[.\[]|$", name)]
    return [name[:end] for end in ends if name[:end] != "self"]
