"""Reads from a run's tally the faults that raise no error. Some are only suspects, until a further run shows more."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator
from typing import Any

from autofix.flow import census
from autofix.flow.census import ENOUGH
from autofix.model.graph import Graph
from autofix.model.run import Fault, Run, Symptom
from autofix.model.tally import Clip, Constant, Loss, Optimizer
from autofix.model.training import Backward, Update

_NO_LIMIT = 1e4
"""A clip with a limit from here on only serves to read the norm."""
_MOST_LOSSES = 3


def fault_at(run: Run, symptom: Symptom, call: Backward, **details: Any) -> Fault:
    counts = Counter[int]()
    for update in (update for update in run.updates if update.backwards <= call.index):
        counts[update.optimizer] = update.number + 1
    return Fault(symptom, call.stack, call.index, counts, Graph(), call, **details)


def in_the_ledger(run: Run) -> Iterator[Fault]:
    tally = run.tally
    idle = {optimizer.number for optimizer in tally.optimizers if not optimizer.step_at}
    for optimizer in tally.optimizers:
        if unapplied := _never_applied(run, optimizer):
            yield fault_at(run, "no-step", unapplied.first, optimizer=optimizer.number)
    for loss in tally.losses:
        steppers = [each for each in tally.optimizers if each.number in (loss.users or loss.feeds) and each.step_at]
        if steppers and idle.isdisjoint(loss.feeds) and _is_lost(run, loss):
            owner = max(steppers, key=lambda each: each.number in loss.cleared_for)
            yield fault_at(run, "lost", loss.first, optimizer=owner.number, suspects=(loss.cleared_at, owner.step_at))
        elif found := _left_over(run, loss):
            own, update = found
            yield fault_at(run, "left-over", loss.first, optimizer=update.optimizer, suspects=(own.stack, update.stack))
    for clip in tally.clips:
        symptom: Symptom | None = "idle-clip" if _is_idle(run, clip) else "scaled" if clip.scaled > 1 else None
        if symptom and (clipped := _feeding(run, clip.optimizers)):
            yield fault_at(
                run, symptom, clipped.first, optimizer=next(iter(clip.optimizers), None), suspects=(clip.stack,)
            )
    for step in tally.scaled_steps:
        if scaled := _feeding(run, (step.optimizer,)):
            yield fault_at(run, "scaled", scaled.first, optimizer=step.optimizer, suspects=(step.stack,))


def _never_applied(run: Run, optimizer: Optimizer) -> Loss | None:
    """A loss that may be meant for an optimizer which never steps."""
    if optimizer.step_at or optimizer.stack not in run.never_stepped:
        return None
    feeding = [loss for loss in run.tally.losses if optimizer.number in loss.feeds and loss.first.accumulates]
    feeding = [loss for loss in feeding if loss.calls >= ENOUGH and not loss.is_read]
    # An evaluation may build its optimizer too, and then call backward for an attack or a saliency map.
    if not optimizer.clears:
        feeding = [loss for loss in feeding if not run.tally.has_hooks and (loss.lost or not loss.has_inputs)]
    is_over = run.ending == "finished" or not run.counts
    unused = [loss for loss in feeding if not loss.users and (loss.lost or is_over)]
    # Another optimizer's loss reaches it too. It is then no accident if the script keeps clearing it.
    return next(iter(unused or (feeding[-1:] if optimizer.clears >= ENOUGH else ())), None)


def _is_lost(run: Run, loss: Loss) -> bool:
    """Not what is left over at the end of an epoch, nor a warm-up."""
    if loss.is_read or loss.lost < ENOUGH or (run.tally.has_hooks and not loss.steps):
        return False
    if loss.steps > 1:
        return 3 * loss.lost > loss.calls and 2 * loss.spells >= max(loss.steps, ENOUGH)
    return loss.steps == 1 or (loss.spells > 1 and 2 * loss.last > run.backward_count)


def _left_over(run: Run, loss: Loss) -> tuple[Backward, Update] | None:
    """Its gradients are read and cleared, but for the last of a series. A step uses that, with a later loss."""
    if not (loss.is_read and loss.lost >= ENOUGH and loss.steps):
        return None
    for update in run.updates:
        calls = [run.backwards[index] for index in sorted(update.sources) if index in run.backwards]
        if calls and calls[0].stack == loss.first.stack:
            return (calls[1], update) if len(calls) > 1 else None
    return None


def _is_idle(run: Run, clip: Clip) -> bool:
    if clip.used or clip.calls < ENOUGH or clip.limit >= _NO_LIMIT:
        return False
    return not clip.size or any(run.counts.get(optimizer, 0) > 1 for optimizer in clip.optimizers)


def _feeding(run: Run, optimizers: tuple[int, ...]) -> Loss | None:
    used = (loss for loss in run.tally.losses if loss.users and (not optimizers or loss.users & {*optimizers}))
    return next(used, None)


def in_the_census(run: Run) -> Iterator[Fault]:
    for symptom, optimizer, weights in census.untrained(run.tally):
        losses = [run.tally.losses[number] for number in sorted(weights[0].losses)]
        loss = next((loss for loss in losses if optimizer in loss.users), losses[0])
        yield fault_at(run, symptom, loss.first, optimizer=optimizer, weights=weights)
    for symptom, optimizer, weights in census.unreached(run.tally):
        losses = [loss for loss in run.tally.losses if optimizer in loss.users]
        for loss in losses[: _MOST_LOSSES if symptom == "starved" else 1]:
            call = loss.second if loss.second and weights[0].has_heir else loss.first
            yield fault_at(run, symptom, call, optimizer=optimizer, weights=weights)
    hollow = (each for each in run.tally.losses if each.is_hollow and each.first.accumulates and not each.feeds)
    for loss, optimizer in itertools.islice(itertools.product(hollow, sorted(run.counts)), _MOST_LOSSES):
        yield fault_at(run, "starved", loss.first, optimizer=optimizer)
    yield from _unfed(run)


def _unfed(run: Run) -> Iterator[Fault]:
    """Optimizers that step and have never had a gradient, while the losses go to others."""
    dead = {fault.optimizer for fault in run.faults if fault.symptom == "dead"}
    for optimizer in (each for each in run.tally.optimizers if each.steps >= ENOUGH and each.number not in dead):
        held = [weight for weight in census.held_by(run.tally, optimizer.number) if weight.is_trainable]
        if held and run.tally.losses and not any(each.is_stepped or each.is_changed or each.reached for each in held):
            suspects = (optimizer.step_at, optimizer.stack)
            yield fault_at(run, "unfed", run.tally.losses[0].first, optimizer=optimizer.number, suspects=suspects)


def in_the_losses(run: Run) -> Iterator[Fault]:
    kinds: dict[Symptom, tuple[Constant, ...]] = {
        "constant-term": run.tally.summands,
        "sampled": run.tally.samples,
        "constant-derivative": run.tally.derivatives,
        "flat-draw": run.tally.normals,
    }
    for symptom, constants in kinds.items():
        for loss in (loss for loss in run.tally.losses if loss.users):
            own = [constant for constant in constants if constant.call.stack == loss.first.stack]
            if own := [each for each in own if each.varies or any(map(loss.users.isdisjoint, each.feeds))]:
                latest = max((constant.call for constant in own), key=lambda call: call.index)
                yield fault_at(run, symptom, latest, suspects=tuple(constant.stack for constant in own))
    for loss in (loss for loss in run.tally.losses if loss.function_stacks):
        yield fault_at(run, "slope", loss.first, suspects=loss.function_stacks)


def extent(run: Run, symptom: Symptom) -> int:
    """How much there is of one kind of sign. An edit that mends one makes this smaller."""
    signs = [*in_the_ledger(run), *in_the_census(run), *in_the_losses(run), *run.hints]
    return sum(len(sign.weights) or len(sign.suspects) or 1 for sign in signs if sign.symptom == symptom)
