"""Whether a run that showed no fault says anything about the script."""

from __future__ import annotations

from autofix.model.run import Run


def unchecked(run: Run) -> str | None:
    """Why a run that ended well does not show that the script is healthy."""
    if not run.backward_count:
        return (
            "Nothing was checked: the script ended without a backward call that autofix could see. "
            "Give it the arguments and the input with which it trains."
        )
    if run.never_stepped and run.ending == "finished":
        made = [stack[-1].span for stack in run.never_stepped if stack]
        place = f" made at {made[0].file.name}:{made[0].line}" if made else ""
        return f"The optimizer{place} got gradients and never stepped, so none of its updates was checked."
    return None
