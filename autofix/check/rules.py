"""The four ways in which a candidate can be held against the reference. Each gives (is exact, evidence)."""

from __future__ import annotations

from dataclasses import replace

from autofix.check import printed, structure
from autofix.check.numbers import TOLERANCE, Comparison, compare, gap, paired
from autofix.check.trial import Refused, Trial, counted, refuse
from autofix.records.run import MANUAL, Run

_STILL_REACH = 12
_WIDEST_NOISE = 1e-2
_SAME_FLOW = "each loss still reaches the same parameters by the same operations"


def _need_reference(trial: Trial) -> None:
    """The reference may stop at a later fault, where the candidate does too, but not short of this one."""
    reference = trial.reference
    met_another = reference.fault is not None and reference.fault.symptom != trial.fault.symptom
    if not (trial.has_reference or met_another or reference.backward_count >= trial.subject.backward_count):
        raise Refused(f"there is no reference to hold it against: {reference.error_line or 'that run stopped early'}")


def _equal(trial: Trial) -> tuple[bool, list[str]]:
    _need_reference(trial)
    found = compare(trial.reference, trial.subject, trial.fault.backward)
    return _settle(trial, found)


def _settle(trial: Trial, found: Comparison) -> tuple[bool, list[str]]:
    reference, subject, fault = trial.reference, trial.subject, trial.fault
    if found.difference:
        return False, _excuse_noise(trial, found)
    refuse(structure.changed_count(reference, subject, trial.labels, same_numbers=True))
    if subject.ending == "fault" and subject.backward_count < reference.backward_count:
        raise Refused("it would bring a new autograd error")
    if trial.standard.may_be_exact and not found.drift:
        refuse(_other_output(trial))
    if any(update.backwards > fault.backward for update in found.matched):
        how = ", once that gradient is cut off" if trial.standard.reference.cuts else ""
        compared = counted(len(found.matched), "update")
        return True, [f"{compared} compared: each has the gradient that the unedited script defines{how}"]
    ours, theirs = (run.backwards.get(fault.backward) for run in (reference, subject))
    if ours and theirs and reference.backward_count == subject.backward_count:
        if gap([ours.loss], [theirs.loss])[0] > TOLERANCE or gap([ours.gradient], [theirs.gradient])[0] > TOLERANCE:
            raise Refused("the failing backward call would get another loss or gradient")
        return False, ["no update follows, but the failing backward call gets the loss and gradient that it meant"]
    if ours:
        refuse(_other_last_gradient(reference, subject))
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
    itself = compare(reference, trial.second_reference, fault, until)
    noise = max(itself.drift, itself.difference.size if itself.difference else 0.0)
    if noise > _WIDEST_NOISE:
        plain = not trial.standard.reference.cuts
        refuse(structure.changed_flow(reference, trial.subject, fault, labels, operations=plain))
        return ["two runs of the script give different numbers, but the same losses reach the same parameters"]
    widened = compare(reference, trial.subject, fault, until, noise) if noise else found
    if widened.difference or not any(update.backwards > fault for update in widened.matched):
        raise Refused(labels.difference(widened.difference or found.difference))
    return [f"its gradients match as closely as two runs of the script match each other ({noise:.0e})"]


def _other_output(trial: Trial) -> str | None:
    lines = printed.differing_lines(trial.reference, trial.subject)
    if lines:
        lines -= printed.differing_lines(trial.reference, trial.second_reference)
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
    refuse(structure.changed_flow(reference, subject, fault, trial.labels))
    refuse(structure.changed_count(reference, subject, trial.labels, same_numbers=False))
    evidence = [_SAME_FLOW + ", though a forward pass now sees the weights of another step"]
    return False, evidence + _held_still(trial, may_draw_anew=True)


def _recomputed(trial: Trial) -> tuple[bool, list[str]]:
    _need_reference(trial)
    refuse(structure.new_optimizer(trial.reference, trial.subject))
    evidence = _unchanged_before(trial)
    still = _held_still(trial, may_draw_anew=False)
    if not still:
        refuse(structure.changed_flow(trial.reference, trial.subject, trial.fault.backward, trial.labels))
    return False, evidence + (still or [_SAME_FLOW])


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
        refuse(structure.changed_count(reference, candidate, trial.labels, same_numbers=True))
        return ["with the weights held still, every step gets the same gradients as without the repair"]
    redrawn = any(ours.random != theirs.random for ours, theirs in pairs)
    if may_draw_anew and (redrawn or _buffers_differ(reference, candidate)):
        return []
    if compare(reference, trial.original(plan, 1), until=found.update.backwards, states=False).difference:
        return []
    if redrawn:
        raise Refused("it would draw random numbers anew that the script draws once")
    raise Refused("even with the weights held still, " + trial.labels.difference(found))


def _buffers_differ(reference: Run, candidate: Run) -> bool:
    twins = {state.counts: state.buffers for state in candidate.states}
    return any(twins.get(state.counts, state.buffers) != state.buffers for state in reference.states)


def _open(trial: Trial) -> tuple[bool, list[str]]:
    evidence = _unchanged_before(trial)
    if trial.has_reference:
        refuse(structure.changed_count(trial.reference, trial.subject, trial.labels, same_numbers=False))
    later = (each for each in trial.subject.updates if each.backwards > trial.fault.backward)
    updates = [each for each in later if each.optimizer != MANUAL]
    fed = {(update.optimizer, place) for update in updates for place, each in enumerate(update.gradients) if each}
    held = {(update.optimizer, place) for update in updates for place in range(len(update.gradients))}
    share = "every parameter gets" if fed == held else f"{len(fed)} of {len(held)} parameters get"
    return False, evidence + ([f"{share} a gradient"] if held else [])


def _unchanged_before(trial: Trial) -> list[str]:
    since = trial.fault.backward if trial.standard.since is None else trial.standard.since
    found = compare(trial.reference, trial.subject, since, until=since, states=False)
    if found.difference:
        again = compare(trial.reference, trial.second_reference, until=since, states=False)
        if not again.difference:
            raise Refused("it would change a step from before the fault: " + trial.labels.difference(found.difference))
    return ["the updates before the fault are unchanged"] if found.matched and not found.difference else []


RULES = {"equal": _equal, "reordered": _reordered, "recomputed": _recomputed, "open": _open}
