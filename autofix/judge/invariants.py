"""What every edit must keep, under every reading.

1. No autograd error, and no saved tensor changes before it is used.
2. No gradient passes through a node older than its parameter's step.
3. Every trained parameter still gets a gradient, and a finite one.
4. The number of updates and the schedules stay.

`progress.py` holds an edit to the errors of the first two.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from dataclasses import replace

from autofix.judge.labels import Labels
from autofix.judge.numbers import paired
from autofix.judge.trial import Trial, counted
from autofix.model.run import Run
from autofix.model.training import MANUAL, Update

_RUNAWAY = 50
"""Early stopping may come later after a repair, but hardly this many times later."""
_AUDITED_CALLS = 32
_LIKELY_THE_EDITS = re.compile(r"^(Name|UnboundLocal|Attribute|Type|Syntax|Indentation)Error|converted to .*[Ss]calar")


def crash(trial: Trial) -> str | None:
    for run in (trial.strict, trial.subject):
        if run.ending == "crashed" and not _is_unrelated_crash(trial, run):
            return f"the script would fail: {run.blocked or run.error_line}"
    return None


def _is_unrelated_crash(trial: Trial, run: Run) -> bool:
    """Whether the program meets the same error without the edit, as far as that can be seen."""
    written, fault = trial.original(trial.written, 0), trial.fault
    if written.ending == "budget":
        written = trial.original(trial.whole(trial.written), 0)
    if written.backward_count > fault.backward and written.ending == "finished":
        return False
    if written.backward_count > fault.backward and written.ending == "crashed":
        return written.error_line == run.error_line and run.backward_count > fault.backward
    return run.updates_since(fault.counts) > 0 and not _LIKELY_THE_EDITS.search(run.error_line)


def check_switched_off(trial: Trial) -> str | None:
    hooks = {stack[-1:] for stack in trial.strict.saved_hooks}
    if hooks and len(hooks) > len({stack[-1:] for stack in trial.original(trial.written, 0).saved_hooks}):
        return "it sets saved-tensor hooks, which switch autograd's check off"
    return None


def hidden_write(trial: Trial) -> str | None:
    """Takes two more runs. An edit that equals a reference needs none: that run has its own copies."""
    plan = replace(trial.written.bare, audit=True, reach=_AUDITED_CALLS)
    found = trial.edited(plan, 0).hidden_writes
    if found and len(found) > len(trial.original(plan, 0).hidden_writes):
        return "it changes a saved tensor where autograd cannot see it, as a write through `.data` or a fused step does"
    return None


def _reached(updates: Iterable[Update]) -> set[tuple[int, int]]:
    return {(update.optimizer, place) for update in updates for place in update.reached}


def lost_gradient(reference: Run, run: Run, since: int, labels: Labels) -> str | None:
    pairs = [pair for pair in paired(reference, run) if pair[0].backwards > since and pair[0].optimizer != MANUAL]
    pairs = [(ours, theirs) for ours, theirs in pairs if len(ours.gradients) == len(theirs.gradients)]
    given = {
        (theirs.optimizer, place)
        for _, theirs in pairs
        if not theirs.sources
        for place, gradient in enumerate(theirs.gradients)
        if gradient and gradient[0]
    }
    lost = _reached(ours for ours, _ in pairs) - _reached(theirs for _, theirs in pairs) - given
    return f"{labels.parameter(*min(lost))} would get no gradient" if lost else None


def no_gradient(run: Run, since: int, labels: Labels) -> str | None:
    updates = [update for update in run.updates if update.gradients and update.backwards > since]
    norms = [[gradient[0] for gradient in update.gradients if gradient] for update in updates]
    if updates and not any(map(any, norms)) and not _reached(updates):
        return f"{labels.optimizer(updates[0].optimizer)} would get no gradient"
    if updates and not any(all(map(math.isfinite, step_norms)) for step_norms in norms):
        return "its gradients would not be finite"
    return None


def changed_count(reference: Run, run: Run, labels: Labels) -> str | None:
    """For runs that have computed the same so far."""
    for optimizer, count in reference.counts.items():
        made = run.counts.get(optimizer, 0)
        if (run.ending == "finished" and made < count) or (reference.ending == "finished" and made > count):
            more = "" if reference.ending == "finished" else " or more"
            return f"{labels.optimizer(optimizer)} would update {counted(made, 'time')}, not {count:,}{more}"
    return None


def changed_proportions(reference: Run, run: Run, labels: Labels) -> str | None:
    """A run that computes other numbers may stop at another time."""
    if reference.ending != "finished" or not reference.counts:
        return None
    if run.ending != "finished":
        is_endless = run.backward_count > _RUNAWAY * reference.backward_count
        return f"the script would not end: it makes {reference.backward_count:,} backward calls" if is_endless else None
    scale = max(run.counts.values(), default=0) / max(reference.counts.values())
    for optimizer, count in reference.counts.items():
        made = run.counts.get(optimizer, 0)
        if abs(made - scale * count) > 1 + 0.1 * made or not made:
            return f"{labels.optimizer(optimizer)} would update {counted(made, 'time')}, not {count:,}"
    return None


def new_optimizer(reference: Run, run: Run) -> str | None:
    """Moving a constructor into the loop ends the error too, by starting the training afresh each time."""
    until = min(reference.backward_count, run.backward_count)
    used = {update.optimizer for update in run.updates if update.backwards < until} - {MANUAL}
    return "it would build an optimizer anew that the script builds once" if used - reference.counts.keys() else None
