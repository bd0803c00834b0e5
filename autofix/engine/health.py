"""What a run that showed no fault says about the script."""

from __future__ import annotations

import math
from collections.abc import Collection

from autofix.engine.coverage import checked, remarks
from autofix.engine.turns import untraced_note
from autofix.model.job import Layer
from autofix.model.report import Report
from autofix.model.run import Pulse, Run

_LONGER = 10


def report_without_fault(
    run: Run, layer: Layer | None, timeout: float | None = None, silenced: Collection[str] = ()
) -> Report:
    """`timeout` is the run's limit, where that is known."""
    blocked = (run.blocked,) if run.blocked else ()
    if run.untraced:
        error = run.error_tail if run.ending == "crashed" else ""
        return Report("not-reproduced", layer, notes=(untraced_note(run), *blocked), script_error=error)
    if run.ending == "crashed":
        return Report("other-failure", layer, notes=blocked, script_error=run.error_tail)
    if run.ending == "timeout":
        return Report("not-reproduced", layer, notes=(_cut_off(run.pulse, timeout), *blocked))
    if reason := _unchecked(run):
        return Report("not-reproduced", layer, notes=(reason,))
    extent = f"The script ran to its end: {sum(run.counts.values()):,} updates and no fault."
    if run.ending == "steps":
        extent = (
            f"No fault in the first {max(run.counts.values())} updates{' of any optimizer' * (len(run.counts) > 1)}."
        )
    return Report("healthy", layer, notes=(extent, *remarks(run.tally)), checked=checked(run, silenced))


def _cut_off(pulse: Pulse, timeout: float | None) -> str:
    when = f"after {timeout:g} s" if timeout else "at its time limit"
    if not (pulse.updates and timeout):
        return f"The script was still running {when}. Raise --timeout to wait longer."
    made = f"{pulse.updates:,} update{'s' * (pulse.updates > 1)} and no fault"
    if pulse.idle > timeout / 2:
        return (
            f"The script was still running {when}, with {made}, but none in the last {pulse.idle:.0f} s. "
            "If it does not hang, raise --timeout."
        )
    return (
        f"The script was still training {when}, with {made} so far. To go on, run the same command with a --timeout "
        f"above the time that the job takes to fail: --timeout {math.ceil(_LONGER * timeout)} reaches about update "
        f"{_LONGER * pulse.updates:,}."
    )


def _unchecked(run: Run) -> str | None:
    """Why a run that ended well does not show that the script is healthy."""
    if run.ending == "fault":
        return "The run ended at a fault that is silenced: the script fails there, or its gradients are not finite."
    if run.ending not in ("finished", "steps"):
        return "The run was stopped before the script's end."
    if not run.backward_count:
        return (
            "Nothing was checked: the script ended without a backward call that autofix could see. "
            "Give it the arguments and the input with which it trains."
        )
    if (
        run.never_stepped
        and run.ending == "finished"
        and not any(each.step_at for each in run.tally.optimizers if each.stack in run.never_stepped)
    ):
        made = [stack[-1].span for stack in run.never_stepped if stack]
        place = f" made at {made[0].file.name}:{made[0].line}" if made else ""
        return f"The optimizer{place} got gradients and never stepped, so none of its updates was checked."
    if run.tally.failure:
        return f"The checks for silent faults broke off ({run.tally.failure}). Please report this as a bug in autofix."
    if not run.counts and any(optimizer.step_at for optimizer in run.tally.optimizers):
        return "The scaler skipped every step, so no update was checked. Let the script run for longer."
    return None
