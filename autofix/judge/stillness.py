"""Checks an edit that computes a value at another time: with the weights held still, that must change nothing."""

from __future__ import annotations

import math
from dataclasses import replace

from autofix.judge import equality, invariants, outputs
from autofix.judge.noise import UNREPEATABLE
from autofix.judge.numbers import TOLERANCE, compare, compare_calls, gap, paired
from autofix.judge.trial import Departs, Trial, Unchecked, Void, counted, require
from autofix.model.plan import Plan
from autofix.model.reading import Reading
from autofix.model.run import Run
from autofix.model.training import MANUAL

_SPARE_CALLS = 12
"""A loop that ends when the loss is low never ends with its weights held still."""
_SLOW_CALLS = 48


def held_still(trial: Trial, reading: Reading, evidence: tuple[str, ...]) -> equality.Match:
    fault, subject = trial.fault.backward, trial.subject
    require(invariants.new_optimizer(trial.original(trial.written, 0), subject))
    _require_new_weights(trial, reading)
    reach = subject.backward_count - fault + _SPARE_CALLS
    plan = replace(reading.plan.bare, still=True, reach=reach)
    reference, edited = trial.original(plan, 0), trial.edited(plan, 0)
    if _differs(reference, edited, fault) and (_is_redrawn(reference, edited) or _moves(reference) or _moves(edited)):
        plan = replace(plan, strictly_still=True, reach=min(reach, _SLOW_CALLS))
        _require_same_schedule(trial, reference, edited)
        reference, edited = trial.original(plan, 0), trial.edited(plan, 0)
    if _differs(reference, edited, fault):
        _raise_for_difference(trial, plan, reference, edited)
    _require_same_schedule(trial, reference, edited)

    is_redrawn = plan.strictly_still and _is_redrawn(reference, edited)
    if is_redrawn and reading.meaning == "follows":
        raise Departs("it would draw random numbers anew that the script draws once")
    if not is_redrawn and reading.meaning == "redrawn":
        raise Void("it draws no random numbers")
    found = compare(reference, edited, fault, states=False)
    if any(update.backwards > fault for update in found.matched):
        compared = equality.extent(found, reference, edited)
    elif calls := compare_calls(reference, edited, fault)[0]:
        compared = counted(calls, "backward call")
    else:
        raise Unchecked(f"it could not be run with the weights held still: {reference.error_line or edited.error_line}")
    same = f"with the weights held still, {compared} compared: each has the same gradient as without the repair"
    return equality.Match((*evidence, same), is_partial=subject.ending != "finished")


def is_blind(trial: Trial, constant: Reading) -> bool:
    """Whether, with the weights held still, it makes no difference that a value is cut off."""
    plans = (replace(plan.bare, still=True, reach=_SPARE_CALLS) for plan in (trial.written, constant.plan))
    written, cut = (trial.original(plan, 0) for plan in plans)
    return not _differs(written, cut, trial.fault.backward)


def _differs(reference: Run, edited: Run, fault: int) -> bool:
    if compare(reference, edited, fault, states=False).difference:
        return True
    return reference.counts.keys() <= {MANUAL} and compare_calls(reference, edited, fault)[1] is not None


def _is_redrawn(reference: Run, edited: Run) -> bool:
    if reference.updates:
        return any(ours.random != theirs.random for ours, theirs in paired(reference, edited))
    twins = edited.backwards
    return any(call.random != twins[index].random for index, call in reference.backwards.items() if index in twins)


def _moves(run: Run) -> bool:
    """Whether something other than a step changes the weights, such as clipping."""
    first = {update.optimizer: update for update in reversed(run.updates) if update.values}
    moved = (gap(first[update.optimizer].values, update.values)[0] for update in run.updates if update.values)
    return MANUAL in run.counts or any(size > TOLERANCE for size in moved)


def _raise_for_difference(trial: Trial, plan: Plan, reference: Run, edited: Run) -> None:
    fault = trial.fault.backward
    if _differs(reference, trial.original(plan, 1), fault):
        raise Unchecked(UNREPEATABLE)
    if _moves(reference):
        raise Unchecked("the script's weights could not be held still, so there is nothing to hold it against")
    equality.raise_for(trial, compare(reference, edited, fault, states=False), "even with the weights held still, ")
    raise Departs("even with the weights held still, a backward call would get another loss or gradient")


def _require_same_schedule(trial: Trial, reference: Run, edited: Run) -> None:
    if _is_redrawn(reference, edited):  # an episode's length, say, may depend on the draws
        require(invariants.changed_proportions(reference, edited, trial.labels))
        return
    equality.require_count(trial, compare(reference, edited, trial.fault.backward, states=False), reference, edited)
    if reference.ending == edited.ending == "finished" and (missing := outputs.missing_file(reference, edited)):
        again = trial.original(replace(trial.whole(trial.written), still=True), 1)
        if not outputs.missing_file(reference, again):
            raise Departs(missing, math.inf)


def _require_new_weights(trial: Trial, reading: Reading) -> None:
    """Delaying the step passes every other check here, and is another reading."""
    if reading.sees is None:
        return
    optimizer, steps = reading.sees
    written, subject = trial.original(trial.written, 0), trial.subject
    later = {(update.optimizer, update.number) for update in written.consumers(trial.fault.backward)}
    calls = [
        index for update in subject.updates if (update.optimizer, update.number) in later for index in update.sources
    ]
    seen = {
        count
        for index in calls
        if index in subject.backwards
        for read, count in subject.backwards[index].reads
        if read == optimizer
    }
    if seen and max(seen) < steps:
        raise Departs(f"the later loss would not see all the steps of {trial.labels.optimizer(optimizer)} before it")
