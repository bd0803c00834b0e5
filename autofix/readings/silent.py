"""Conflicts that the tally shows, and errors that have one meaning."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from autofix.flow.conflict import Conflict
from autofix.flow.evidence import Evidence
from autofix.flow.silent_cuts import silent_ends
from autofix.model.edit import MOST_ANSWERS
from autofix.model.graph import Frame
from autofix.model.reading import Meaning, Reading
from autofix.model.run import Symptom
from autofix.readings.interventions import as_written, meant


def _edit(evidence: Evidence, meaning: Meaning = "mended", needs_edit: bool = False) -> Reading:
    return Reading(meaning, "edit", evidence.plan, needs_edit=needs_edit)


def _conflict(evidence: Evidence, *readings: Reading) -> Conflict:
    return Conflict(evidence.fault.symptom, readings, stacks=(evidence.fault.stack,), concerns_retaining=False)


def _certain(evidence: Evidence) -> Conflict:
    return _conflict(evidence, _edit(evidence))


def _doubtful(evidence: Evidence) -> Conflict:
    """A frozen network, or a sum of two losses, looks the same."""
    return _conflict(evidence, _edit(evidence), meant(evidence))


def _cut(evidence: Evidence) -> Conflict:
    """A stop-gradient looks the same. Of several, any may be the slip: one that only stops gradients is less likely."""
    ends = [] if evidence.fault.symptom == "flat-draw" else silent_ends(evidence.flow, evidence.run, evidence.fault)
    ends.sort(key=lambda end: (end.is_a_stop, -end.use.order))
    places = [(Frame(span, ""),) for span in dict.fromkeys(end.use.span for end in ends)][: MOST_ANSWERS - 1]
    trained = replace(_edit(evidence, "trained"), keeps_loss=True)
    readings = [replace(trained, escape=stack, needs_edit=place > 0) for place, stack in enumerate(places)]
    return _conflict(evidence, *(readings or [trained]), meant(evidence))


def _no_step(evidence: Evidence) -> Conflict:
    """An optimizer that steps in two places may stand in for this one in the second."""
    run, stepped = evidence.run, replace(_edit(evidence), adds_updates=True)
    following = {update.optimizer for update in run.updates if update.backwards == evidence.call.index + 1}
    places = {update.stack for update in run.updates if update.optimizer in following}
    instead = [replace(stepped, meaning="instead")] * (len(places) > len(following))
    return _conflict(evidence, *instead, stepped, *([meant(evidence)] if evidence.loss.users else []))


def _lost(evidence: Evidence) -> Conflict:
    """A loss that is divided by the number of calls for one step is meant to add up."""
    loss, call = evidence.loss, evidence.backward(evidence.fault.backward)
    each = loss.calls / max(loss.steps, 1)
    if loss.steps and call and any(count > 1 and 0.7 < count / each < 1.3 for count, _ in call.divisors):
        return _conflict(evidence, _edit(evidence, "adds-up"))
    stepped = replace(_edit(evidence, "step-each", needs_edit=True), adds_updates=True)
    return _conflict(evidence, _edit(evidence, "adds-up"), stepped, meant(evidence))


def _not_finite(evidence: Evidence) -> Conflict:
    """Masking an operand leaves the loss as it is. A margin does not, and its size is the author's choice."""
    if evidence.fault.reason == "stuck":
        return _certain(evidence)
    masked = replace(_edit(evidence, "masked", needs_edit=True), keeps_loss=True)
    others = (_edit(evidence, "margin", needs_edit=True), _edit(evidence, "at-source"))
    if evidence.births and all(birth.is_masked for birth in evidence.births):
        return replace(_conflict(evidence, masked, *others), yields_to_first=True)
    return _conflict(evidence, *others)


CONFLICTS: dict[Symptom, Callable[[Evidence], Conflict]] = {
    "no-step": _no_step,
    "lost": _lost,
    "not-finite": _not_finite,
    **dict.fromkeys(("unstepped", "left-over", "unfed"), _doubtful),
    "flat-draw": _cut,
    "deepcopy": lambda evidence: _conflict(evidence, as_written(evidence)),
    **dict.fromkeys(("starved", "constant-term", "sampled", "constant-derivative"), _cut),
    **dict.fromkeys(("idle-clip", "scaled", "unregistered", "replaced", "blind", "flat", "slope"), _certain),
    **dict.fromkeys(("unused-input", "inference", "none-grad", "unreduced", "ready-twice", "reentrant"), _certain),
    "misuse": _certain,
}
