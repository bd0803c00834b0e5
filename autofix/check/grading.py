"""Grades one candidate whose run is past the fault."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from autofix.check import printed, structure
from autofix.check.labels import Labels
from autofix.check.numbers import TOLERANCE, Comparison, compare, gap, paired
from autofix.records.diagnosis import Standard
from autofix.records.plan import Plan
from autofix.records.report import Grade
from autofix.records.run import MANUAL, Fault, Run

_STILL_REACH = 12
_WIDEST_NOISE = 1e-2
_OUR_MISTAKES = ("NameError", "UnboundLocalError", "AttributeError", "TypeError", "SyntaxError", "IndentationError")


@dataclass(frozen=True)
class Judgement:
    grade: Grade
    evidence: tuple[str, ...] = ()
    reason: str = ""


class _Refused(Exception):
    """The message is the reason."""


@dataclass(frozen=True)
class Trial:
    standard: Standard
    fault: Fault
    strict: Run
    """The candidate, run as Python would run it."""
    as_written: Plan
    """The reference plan with nothing cut."""
    original: Callable[[Plan, int], Run]
    """Runs the program without the candidate. A new attempt number forces a new run."""
    candidate: Callable[[Plan], Run]

    @cached_property
    def reference(self) -> Run:
        return self.original(self.standard.reference, 0)

    @cached_property
    def subject(self) -> Run:
        """A candidate that meets another fault gets the same leniency as the reference, so that it can be graded."""
        later = self.strict.fault
        stopped = later is not None and (self.strict.ending == "fault" or later.symptom == "stale")
        return self.candidate(self.standard.reference) if stopped else self.strict

    @cached_property
    def labels(self) -> Labels:
        return Labels(self.fault.graph.variables)

    @property
    def has_reference(self) -> bool:
        return self.reference.backward_count > self.fault.backward


def judge(trial: Trial) -> Judgement:
    if trial.strict.ending == "timeout" and not trial.strict.updates_since(trial.fault.counts):
        return Judgement("unchecked", reason="the time limit came before it had run past the failure")
    try:
        reach = _how_far(trial)
        exact, evidence = _RULES[trial.standard.rule](trial)
        as_written = trial.original(trial.as_written, 0)
        _refuse(structure.lost_gradient(as_written, trial.subject, trial.labels))
        _refuse(structure.idle_optimizer(trial.subject, trial.labels))
    except _Refused as refusal:
        return Judgement("refused", reason=str(refusal))
    return Judgement("exact" if exact and trial.standard.may_be_exact else "sound", (reach, *evidence))


def _refuse(reason: str | None) -> None:
    if reason:
        raise _Refused(reason)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _how_far(trial: Trial) -> str:
    run, fault = trial.strict, trial.fault
    for each in (run, trial.subject):
        if each.ending == "crashed" and not _is_unrelated_crash(trial, each):
            raise _Refused(f"the script would fail: {each.error_line}")
    total, before = sum(run.counts.values()), sum(fault.counts.values())
    had = f"where it had {'failed' if fault.message else 'gone wrong'} {f'after {before:,}' if before else 'before the first'}"
    done = _counted(total, "update") if total else _counted(run.backward_count, "backward call")
    if run.ending == "finished":
        return f"ran to the end: {done}, {had}" if total else f"ran to the end: {done}"
    if run.ending == "fault":
        return "got past this fault, as far as the next one"
    return f"ran for {done}, {had}, until " + ("an unrelated error" if run.ending == "crashed" else "its time was up")


def _is_unrelated_crash(trial: Trial, run: Run) -> bool:
    if trial.has_reference:
        unbounded = (
            trial.reference
            if trial.reference.ending != "budget"
            else trial.original(replace(trial.standard.reference, reach=None), 0)
        )
        if unbounded.ending in ("crashed", "finished"):
            return (
                unbounded.error_line == run.error_line
                and run.backward_count > trial.fault.backward
                and unbounded.ending == "crashed"
            )
    return run.updates_since(trial.fault.counts) > 0 and not run.error_line.startswith(_OUR_MISTAKES)


def _need_reference(trial: Trial) -> None:
    if (
        not trial.has_reference
        and trial.reference.ending != "finished"
        and trial.reference.backward_count < trial.subject.backward_count
    ):
        if (
            trial.reference.ending != "fault"
            or trial.reference.fault is None
            or trial.reference.fault.symptom == trial.fault.symptom
        ):
            raise _Refused(
                f"there is no reference to hold it against: {trial.reference.error_line or 'that run stopped early'}"
            )


def _equal(trial: Trial) -> tuple[bool, list[str]]:
    _need_reference(trial)
    found = compare(trial.reference, trial.subject, trial.fault.backward)
    return _settle(trial, found)


def _settle(trial: Trial, found: Comparison) -> tuple[bool, list[str]]:
    reference, subject, fault = trial.reference, trial.subject, trial.fault
    if found.difference:
        return False, _excuse_noise(trial, found)
    _refuse(structure.changed_count(reference, subject, trial.labels, same_numbers=True))
    if subject.ending == "fault" and subject.backward_count < reference.backward_count:
        raise _Refused("it would bring a new autograd error")
    if trial.standard.rule == "equal" and trial.standard.may_be_exact and not found.drift:
        _refuse(_other_output(trial))
    if any(update.backwards > fault.backward for update in found.matched):
        how = "with the repair as without it, once autograd's check is stepped around" if fault.message else "as before"
        return True, [f"all {_counted(len(found.matched), 'compared update')} get the same gradients {how}"]
    ours, theirs = (run.backwards.get(fault.backward) for run in (reference, subject))
    if ours and theirs and reference.backward_count == subject.backward_count:
        if gap([ours.loss], [theirs.loss])[0] > TOLERANCE or gap([ours.gradient], [theirs.gradient])[0] > TOLERANCE:
            raise _Refused("the failing backward call would get another loss or gradient")
        return False, ["no update follows, but the failing backward call gets the loss and gradient that it meant"]
    if ours:
        _refuse(_other_last_gradient(reference, subject))
    return False, ["no update follows the failure, so there was none to compare"]


def _other_last_gradient(reference: Run, subject: Run) -> str | None:
    last = [run.backwards.get(run.backward_count - 1) for run in (reference, subject)]
    if not (last[0] and last[1]):
        return "it would not get through the failing backward call"
    ended = reference.ending == subject.ending == "finished"
    return (
        "the last gradient would differ"
        if ended and gap([last[0].gradient], [last[1].gradient])[0] > TOLERANCE
        else None
    )


def _excuse_noise(trial: Trial, found: Comparison) -> list[str]:
    """A difference only counts if the reference agrees with itself."""
    assert found.difference is not None
    reference, fault, labels = trial.reference, trial.fault.backward, trial.labels
    until = found.difference.update.backwards
    itself = compare(reference, trial.original(trial.standard.reference, 1), fault, until)
    noise = max(itself.drift, itself.difference.size if itself.difference else 0.0)
    if noise > _WIDEST_NOISE:
        plain = trial.standard.reference == trial.as_written
        _refuse(structure.changed_flow(reference, trial.subject, fault, labels, operations=plain))
        return [
            "two runs of the script differ, so the numbers could not be compared; the same losses reach the same parameters"
        ]
    widened = compare(reference, trial.subject, fault, until, noise) if noise else found
    if widened.difference or not any(update.backwards > fault for update in widened.matched):
        raise _Refused(labels.difference(widened.difference or found.difference))
    return [f"its gradients match as closely as two runs of the script match each other ({noise:.0e})"]


def _other_output(trial: Trial) -> str | None:
    lines = printed.differing_lines(trial.reference, trial.subject)
    if lines:
        lines -= printed.differing_lines(trial.reference, trial.original(trial.standard.reference, 1))
    if not lines:
        return None
    shown = (run.stdout.splitlines()[min(lines)].strip()[:60] for run in (trial.subject, trial.reference))
    return "it would print `{}` in place of `{}`".format(*shown)


def _reordered(trial: Trial) -> tuple[bool, list[str]]:
    _need_reference(trial)
    reference, subject, fault = trial.reference, trial.subject, trial.fault.backward
    found = compare(reference, subject, fault)
    early = found.difference is not None and found.difference.update.backwards <= fault
    if not found.difference or early or not structure.crosses_a_step(reference, subject, fault):
        return _settle(trial, found)
    _refuse(structure.changed_flow(reference, subject, fault, trial.labels))
    _refuse(structure.changed_count(reference, subject, trial.labels, same_numbers=False))
    evidence = [
        "a forward pass now sees the weights of another step; each loss still reaches the same parameters by the same operations"
    ]
    return False, evidence + _held_still(trial, may_draw_anew=True)


def _recomputed(trial: Trial) -> tuple[bool, list[str]]:
    _need_reference(trial)
    evidence = _unchanged_before(trial)
    still = _held_still(trial, may_draw_anew=False)
    if not still:
        _refuse(structure.changed_flow(trial.reference, trial.subject, trial.fault.backward, trial.labels))
    return False, evidence + (still or ["each loss still reaches the same parameters by the same operations"])


def _held_still(trial: Trial, may_draw_anew: bool) -> list[str]:
    """With the weights held still, it cannot matter where a forward stands. Empty if they cannot be held."""
    if MANUAL in trial.reference.counts:
        return []
    plan = replace(trial.standard.reference, still=True, reach=_STILL_REACH, watch=None, snapshots=())
    reference, candidate = trial.original(plan, 0), trial.candidate(plan)
    pairs = list(paired(reference, candidate))
    first = {update.optimizer: update for update, _ in reversed(pairs)}
    if not any(ours.backwards > trial.fault.backward for ours, _ in pairs):
        return []
    if any(gap(first[ours.optimizer].values, ours.values)[0] > TOLERANCE for ours, _ in pairs):
        return []  # something other than a step moves them, such as clipping
    found = compare(reference, candidate, trial.fault.backward, states=False).difference
    if found is None:
        _refuse(structure.changed_count(reference, candidate, trial.labels, same_numbers=True))
        return ["with the weights held still, every step gets the same gradients as without the repair"]
    redrawn = any(ours.random != theirs.random for ours, theirs in pairs)
    if may_draw_anew and (redrawn or _buffers_differ(reference, candidate)):
        return []
    if compare(reference, trial.original(plan, 1), until=found.update.backwards, states=False).difference:
        return []
    if redrawn:
        raise _Refused("it would draw random numbers anew that the script draws once")
    raise _Refused("even with the weights held still, " + trial.labels.difference(found))


def _buffers_differ(reference: Run, candidate: Run) -> bool:
    twins = {state.counts: state.buffers for state in candidate.states}
    return any(twins.get(state.counts, state.buffers) != state.buffers for state in reference.states)


def _open(trial: Trial) -> tuple[bool, list[str]]:
    evidence = _unchanged_before(trial)
    if trial.has_reference:
        _refuse(structure.changed_count(trial.reference, trial.subject, trial.labels, same_numbers=False))
    updates = [
        update for update in trial.subject.updates if update.gradients and update.backwards > trial.fault.backward
    ]
    fed = {(update.optimizer, place) for update in updates for place, each in enumerate(update.gradients) if each}
    held = {(update.optimizer, place) for update in updates for place in range(len(update.gradients))}
    return False, evidence + ([f"{len(fed)} of {_counted(len(held), 'parameter')} get a gradient"] if held else [])


def _unchanged_before(trial: Trial) -> list[str]:
    since = trial.fault.backward if trial.standard.since is None else trial.standard.since
    found = compare(trial.reference, trial.subject, since, until=since, states=False)
    if found.difference:
        again = compare(trial.reference, trial.original(trial.standard.reference, 1), until=since, states=False)
        if not again.difference:
            raise _Refused("it would change a step from before the fault: " + trial.labels.difference(found.difference))
    count = 0 if found.difference else len(found.matched)
    return (
        [f"the {_counted(count, 'update')} before the fault {'is' if count == 1 else 'are'} unchanged"] if count else []
    )


_RULES = {"equal": _equal, "reordered": _reordered, "recomputed": _recomputed, "open": _open}
