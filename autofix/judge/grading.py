"""Grades one edit, whose run is past the fault, under one reading."""

from __future__ import annotations

from dataclasses import dataclass, replace

from autofix.judge import equality, invariants, stillness
from autofix.judge.counts import lost_terms, running_count
from autofix.judge.numbers import compare, gap, tolerance
from autofix.judge.trial import Broken, Departs, Strays, Trial, Unchecked, Void, counted, require
from autofix.model.reading import Reading
from autofix.model.report import Grade
from autofix.model.run import Run
from autofix.model.training import MANUAL


@dataclass(frozen=True)
class Judgement:
    grade: Grade
    evidence: tuple[str, ...] = ()
    reason: str = ""
    departs: bool = False
    """It keeps the invariants and is seen to do something else than the reading says. The grade is `unchecked`."""
    agreed: float = 0
    """The backward calls up to that departure."""
    after_matching: bool = False
    """It is refused for a breach that comes after updates which match the reading."""
    is_void: bool = False
    """It departs because the reading does not arise in this script."""
    is_partial: bool = False
    """Some of the script's run was not compared."""

    @property
    def passes(self) -> bool:
        return self.grade in ("exact", "sound")


def judge(trial: Trial, reading: Reading, example: Trial | None = None) -> Judgement:
    """`example` is the edit that stands for a reading without a reference, once there is one."""
    if trial.strict.ending == "timeout" and not trial.strict.updates_since(trial.fault.counts):
        return Judgement("unchecked", reason="the time limit came before it had run past the failure; raise --timeout")
    if trial.strict.is_out_of_memory or trial.subject.is_out_of_memory:
        return Judgement("unchecked", reason="the script ran out of memory", departs=True)
    try:
        require(invariants.check_switched_off(trial) or invariants.crash(trial))
        _keeps_training(trial, example.subject if example else None)
        if reading.check == "reference":
            match = equality.with_reference(trial, reading)
        elif reading.check == "still":
            match = stillness.held_still(trial, reading, _unchanged_before(trial, reading))
            if example:  # held still, a run sees only the first weights
                match = equality.with_example(trial, example)
        elif example:
            match = equality.with_example(trial, example)
        else:
            match = _by_invariants(trial, reading)
    except Broken as breach:
        return Judgement("refused", reason=str(breach), after_matching=isinstance(breach, Strays))
    except Departs as doubt:
        return Judgement(
            "unchecked", reason=str(doubt), departs=True, agreed=doubt.agreed, is_void=isinstance(doubt, Void)
        )
    except Unchecked as doubt:
        return Judgement("unchecked", reason=str(doubt))
    grade: Grade = "exact" if match.is_exact and not match.is_partial else "sound"
    evidence = (_how_far(trial), *match.evidence, *_skipped(trial.strict), *_on_noise(trial.strict))
    return Judgement(grade, evidence, is_partial=match.is_partial)


def _on_noise(run: Run) -> tuple[str, ...]:
    steady = ", so all were given the same weights at every step" * run.is_steady
    return (f"two runs of the script differ by up to {run.noise_level:.0e}{steady}",) if run.noise else ()


def _keeps_training(trial: Trial, example: Run | None) -> None:
    subject, since = trial.subject, trial.fault.backward
    require(invariants.lost_gradient(example or trial.original(trial.written, 0), subject, since, trial.labels))
    require(invariants.no_gradient(subject, since, trial.labels))


def _skipped(run: Run) -> tuple[str, ...]:
    taken = f"{counted(run.skipped, 'update')} taken over from the first run, which had not reached the edit by then"
    return (taken,) if run.skipped else ()


def _how_far(trial: Trial) -> str:
    run, fault = trial.strict, trial.fault
    if run.ending == "fault":
        return "got past this fault, as far as the next one"
    # The last update by hand has no backward call after it to show it.
    total, before = sum(run.counts.values()) * (MANUAL not in run.counts), sum(fault.counts.values())
    done = counted(total, "update") if total else counted(run.backward_count, "backward call")
    if total and fault.message and not run.is_exposed:
        when = "before the first" if not before else "after the last" if before == total else f"after {before:,}"
        done += f", where it had failed {when}"
    if run.ending == "finished":
        return f"ran to the end: {done}"
    until = {"crashed": "an unrelated error", "steps": "`--steps` was reached"}.get(run.ending, "its time was up")
    return f"ran for {done}, until {until}"


def _by_invariants(trial: Trial, reading: Reading) -> equality.Match:
    evidence = _unchanged_before(trial, reading)
    written, subject = trial.original(trial.written, 0), trial.subject
    for check in (running_count, lost_terms) if reading.meaning == "restarts" else ():
        if reason := check(written, subject, trial.fault.backward):
            raise Departs(reason)
    keeps_loss = reading.keeps_loss or (reading.meaning == "trained" and trial.fault.symptom == "numpy")
    if keeps_loss and _has_another_loss(trial):
        raise Departs("the loss would have another value")
    evidence += ("the loss has the value that it had",) * reading.keeps_loss
    if written.backward_count > trial.fault.backward and not reading.adds_updates:
        require(invariants.changed_proportions(written, subject, trial.labels))
    updates = [
        update for update in subject.updates if update.backwards > trial.fault.backward and update.optimizer != MANUAL
    ]
    fed = {
        (update.optimizer, place) for update in updates for place, gradient in enumerate(update.gradients) if gradient
    }
    held = {(update.optimizer, place) for update in updates for place in range(len(update.gradients))}
    share = "every parameter gets" if fed == held else f"{len(fed)} of {len(held)} parameters get"
    return equality.Match((*evidence, *([f"{share} a gradient"] if held else [])))


def _has_another_loss(trial: Trial) -> bool:
    """Keeping a value in torch must not change it, though NumPy's function of the same name may differ."""
    plan, index = trial.written.bare, trial.fault.backward
    runs = trial.original(trial.written, 0), trial.subject
    # Once an update has used the mended gradient, only weights that are held still leave the losses comparable.
    if sum(trial.fault.counts.values()) and trial.fault.symptom != "numpy":
        still = replace(plan, still=True, reach=0, coast_until=0)
        runs = trial.original(still, 0), trial.edited(still, 0)
    ours, theirs = (run.backwards.get(index) for run in runs)
    return bool(ours and theirs and gap([ours.loss], [theirs.loss])[0] > tolerance(trial.subject))


def _unchanged_before(trial: Trial, reading: Reading) -> tuple[str, ...]:
    written, until = trial.original(trial.written, 0), reading.unchanged_until
    found = compare(written, trial.subject, until, until=until, states=False)
    if (
        found.difference
        and not compare(written, trial.original(trial.written, 1), until=until, states=False).difference
    ):
        raise Departs("it would change a step from before the fault: " + trial.labels.difference(found.difference))
    return ("the updates before the fault are unchanged",) if found.matched and not found.difference else ()
