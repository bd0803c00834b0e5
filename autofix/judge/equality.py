"""Holds an edit's run against another, for as long as both go."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from autofix.judge import invariants, outputs
from autofix.judge.noise import agreement
from autofix.judge.numbers import Comparison, compare_calls
from autofix.judge.recurrence import Repeat, recurring_difference
from autofix.judge.trial import Broken, Departs, Runs, Strays, Trial, Unchecked, counted
from autofix.model.plan import Plan
from autofix.model.reading import Reading
from autofix.model.run import Run


@dataclass(frozen=True)
class Match:
    evidence: tuple[str, ...]
    is_exact: bool = False
    is_partial: bool = False


def with_reference(trial: Trial, reading: Reading) -> Match:
    plan = trial.long_enough(reading.plan)
    defines = "the unedited script defines" + ("" if reading.meaning == "as-written" else " under this reading")
    live = _repeating(trial.live_original, plan)
    return _equal(trial, trial.original(plan, 0), partial(trial.original, plan, 1), live, defines)


def with_example(trial: Trial, example: Trial) -> Match:
    again = partial(trial.edited, trial.whole(trial.written), 1)
    live = _repeating(example.live_edited, example.subject_plan)
    match = _equal(trial, example.subject, again, live, "a checked repair gives", repeated=trial.subject)
    return Match(match.evidence, is_partial=match.is_partial)


def _repeating(runs: Runs, plan: Plan) -> Repeat:
    return lambda attempt, steps: runs(replace(plan.bare, steps=steps) if steps else plan, attempt)


def _equal(
    trial: Trial, reference: Run, again: Callable[[], Run], live: Repeat, source: str, repeated: Run | None = None
) -> Match:
    """`again` repeats a run, by default the reference: a difference counts only if the script agrees with itself."""
    subject, fault = trial.subject, trial.fault.backward
    repeated = repeated or reference
    found, noise = agreement(reference, subject, fault, again, repeated)
    raise_for(trial, found)
    is_whole = reference.ending == subject.ending in ("finished", "crashed") and not found.drifted
    if not found.drifted:
        require_count(trial, found, reference, subject)
    if subject.ending == "fault" and subject.backward_count < reference.backward_count:
        raise Broken("it would bring a new autograd error")
    has_same_weights = reference.is_steady or not (found.drift or noise)
    if is_whole and (other := outputs.difference(reference, subject, repeated, again, has_same_weights)):
        raise Departs(other, math.inf)

    if noise or reference.noise:
        recurring = recurring_difference(live, _repeating(trial.live_edited, trial.subject_plan))
        raise_for(trial, Comparison((), recurring))

    past = sum(update.backwards > fault for update in found.matched)
    if not past:
        return _without_updates(trial, reference, is_whole)
    if past == 1 and reference.ending in ("crashed", "fault"):
        raise Unchecked(f"the reference run stopped after one update: {_why_stopped(reference)}")
    evidence = f"{extent(found, reference, subject)} compared: each has the gradient that {source}"
    if noise and not reference.noise:
        evidence += f", as closely as two runs of the script agree ({noise:.0e})"
    limits = () if is_whole else (_limit(found, reference, subject),)
    return Match((evidence, *limits), is_exact=not (noise or reference.noise), is_partial=not is_whole)


def raise_for(trial: Trial, found: Comparison, preface: str = "") -> None:
    if found.difference:
        message = preface + trial.labels.difference(found.difference)
        raise (
            Strays(message) if found.difference.what == "rate" else Departs(message, found.difference.update.backwards)
        )


def require_count(trial: Trial, found: Comparison, reference: Run, run: Run) -> None:
    if breach := invariants.changed_count(reference, run, trial.labels):
        has_matched = any(update.backwards > trial.fault.backward for update in found.matched)
        raise (Strays if has_matched else Departs)(breach)


def extent(found: Comparison, reference: Run, subject: Run) -> str:
    both = sum(min(count, subject.counts.get(optimizer, 0)) for optimizer, count in reference.counts.items())
    return counted(both, "update") if len(found.matched) >= both else f"{len(found.matched):,} of {both:,} updates"


def _without_updates(trial: Trial, reference: Run, is_whole: bool) -> Match:
    if reference.ending in ("crashed", "fault") and (reference.counts or trial.strict.fault or trial.subject.counts):
        raise Unchecked(f"the reference run stopped before its next update: {_why_stopped(reference)}")
    count, differing = compare_calls(reference, trial.subject, trial.fault.backward)
    if differing is not None:
        raise Departs(f"backward call {differing + 1} would get another loss or gradient")
    if not count and not is_whole:
        raise Unchecked(f"there is no reference to hold it against: {_why_stopped(reference)}")
    if not count:
        return Match(("no update follows the failure, and the script prints and writes the same",))
    evidence = f"no update follows the failure; {counted(count, 'backward call')} compared by loss and gradient"
    return Match((evidence,), is_partial=not is_whole)


def _why_stopped(run: Run) -> str:
    if run.is_out_of_memory:
        return "it ran out of memory"
    return "it meets a later fault" if run.ending == "fault" else run.error_line or "that run ended early"


def _limit(found: Comparison, reference: Run, subject: Run) -> str:
    endings = {reference.ending, subject.ending}
    if found.drifted:
        why = "differences in rounding had grown too large"
    elif "fault" in endings:
        why = "a later fault ended the run"
    elif reference.ending == "crashed":
        why = f"the reference run stopped: {_why_stopped(reference)}"
    else:
        why = "`--steps` was reached" if "steps" in endings else "the `--budget` was spent"
    return f"nothing was compared after backward call {found.matched[-1].backwards:,}, where {why}"
