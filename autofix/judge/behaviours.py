"""Which readings keep the invariants, and which of them come to the same."""

from __future__ import annotations

from dataclasses import replace

from autofix.judge import invariants
from autofix.judge.labels import Labels
from autofix.judge.numbers import TOLERANCE, compare, compare_calls, gap
from autofix.judge.trial import Trial
from autofix.model.run import Fault, Run
from autofix.model.training import MANUAL

_STILL_CALLS = 6


def survives(reference: Run, written: Run, fault: Fault) -> bool:
    """Whether a reading's reference trains all that the script as written does."""
    labels = Labels(())
    return not (starved(reference, written, fault) or invariants.no_gradient(reference, fault.backward, labels))


def starved(run: Run, beside: Run, fault: Fault) -> str | None:
    return invariants.lost_gradient(beside, run, fault.backward, Labels(fault.graph.variables))


def parting(ours: Run, theirs: Run, fault: Fault) -> str | None:
    """Where two runs first learn something else, if they do."""
    found = compare(ours, theirs, fault.backward, states=False)
    if found.difference:
        return Labels(fault.graph.variables).parting(found.difference)
    if not any(update.backwards > fault.backward for update in found.matched):
        index = compare_calls(ours, theirs, fault.backward)[1]
        return None if index is None else f"at backward call {index + 1}, whose loss or gradient differs"
    return None


def builds_on_itself(trial: Trial) -> bool:
    """Whether the weights go on moving when every step is skipped."""
    run = trial.edited(replace(trial.written.bare, still=True, reach=_STILL_CALLS), 0)
    values = {(update.optimizer, update.number): update.values for update in run.updates if update.optimizer != MANUAL}
    return any(
        gap(later, values[optimizer, number - 1])[0] > TOLERANCE
        for (optimizer, number), later in values.items()
        if number > 1 and (optimizer, number - 1) in values
    )
