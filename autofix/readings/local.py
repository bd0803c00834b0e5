"""Conflicts that lie in one expression or one optimizer."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from autofix.flow.conflict import Conflict
from autofix.flow.evidence import Evidence
from autofix.flow.losing import End, ends_behind
from autofix.model.flow import Use
from autofix.model.graph import lines_of
from autofix.model.reading import Meaning, Reading
from autofix.model.run import Symptom, Write
from autofix.model.training import MANUAL, Sketch
from autofix.readings.interventions import as_written

_LINEAR = re.compile(
    r"(Mul|Div|Add|Sub|Rsub|Neg|Clone|ToCopy|Copy|Cat|Stack|Repeat|Expand|Index|T|Transpose|Permute|View|UnsafeView"
    r"|Reshape\w*|Slice|Select|Squeeze|Unsqueeze|Alias)Backward|CopySlices|Leaf"
)
_MOST_ESCAPES = 8


def _by_edit(evidence: Evidence, meaning: Meaning, until: int | None = None, needs_edit: bool = False) -> Reading:
    return Reading(meaning, "edit", evidence.plan, evidence.fault.backward if until is None else until, needs_edit)


def _conflict(evidence: Evidence, *readings: Reading) -> Conflict:
    return Conflict(evidence.fault.symptom, readings, stacks=(evidence.fault.stack,))


def _only_as_written(evidence: Evidence) -> Conflict:
    return replace(_conflict(evidence, as_written(evidence)), has_default=True)


def overwritten(evidence: Evidence, write: Write) -> Conflict:
    """Later readers see the write, as written, unless that leaves no gradient finite."""
    updates = [update for update in evidence.survey.updates if update.backwards > evidence.fault.backward]
    norms = [[gradient[0] for gradient in update.gradients if gradient] for update in updates]
    if norms and not any(all(map(math.isfinite, step)) for step in norms):
        return Conflict(
            "write",
            (as_written(evidence), _by_edit(evidence, "temporary", -1, needs_edit=True)),
            False,
            (write.writer,),
        )
    return Conflict("write", (as_written(evidence),), True, (write.writer,))


def _leaf_write(evidence: Evidence) -> Conflict:
    """A write lasts, as written, unless it would build on itself in every forward pass."""
    lasting = replace(_by_edit(evidence, "lasting", needs_edit=True), may_not_build_up=True)
    return replace(_conflict(evidence, lasting, _by_edit(evidence, "temporary", needs_edit=True)), has_default=True)


def _non_leaf(evidence: Evidence) -> Conflict:
    """Training a tensor directly lets it leave the range that a curved function kept it in."""
    is_curved = not all(_LINEAR.match(node.name) for node in evidence.fault.graph.nodes)
    source = [_by_edit(evidence, "source-leaf")] if is_curved else []
    return _conflict(evidence, *source, _by_edit(evidence, "own-leaf"))


def _non_scalar(evidence: Evidence) -> Conflict:
    return _conflict(evidence, _by_edit(evidence, "mean"), _by_edit(evidence, "sum"))


def _cut(evidence: Evidence) -> Conflict:
    """Of several values that have left the graph, some may be constants on purpose."""
    every = _by_edit(evidence, "trained", -1 if evidence.fault.symptom == "dead" else None, needs_edit=True)
    if _is_shared_cut(evidence):
        return _conflict(evidence, replace(every, unchanged_until=-1), _by_edit(evidence, "constant"))
    escapes = evidence.survey.escapes[-_MOST_ESCAPES:]
    recorded = [_by_edit(evidence, "recorded")] if _has_ends_of_both_sorts(evidence) else []
    return _conflict(evidence, every, *(replace(every, escape=escape) for escape in escapes), *recorded)


def _ends(evidence: Evidence) -> list[End]:
    call = evidence.failing_event if evidence.fault.symptom == "no-graph" else None
    return ends_behind(evidence.flow, call, lambda _: False) if call else []


def _taken_out(evidence: Evidence) -> list[Use]:
    """The ends at which a call such as `.item()` was seen to take a value out of the graph."""
    leaving = {stack[-1].span.line for stack in evidence.survey.escapes if stack}
    return [end.use for end in _ends(evidence) if end.cause == "operation" and end.use.span.line in leaving]


def _has_ends_of_both_sorts(evidence: Evidence) -> bool:
    """One value is taken out of the graph and another is never recorded. Either may be a constant on purpose."""
    is_unrecorded = any(end.cause != "operation" and end.use.value.shape is not None for end in _ends(evidence))
    return is_unrecorded and bool(_taken_out(evidence))


def _is_shared_cut(evidence: Evidence) -> bool:
    """Whether the gradient ends in a routine that also takes it from what another caller passes."""
    callers = (
        {use.event.stack for use in evidence.flow.repeats(end) if use.event.records} for end in _taken_out(evidence)
    )
    return any(len(stacks) > 1 for stacks in callers)


def _unzeroed(evidence: Evidence) -> Conflict:
    fault = evidence.fault
    if fault.optimizer == MANUAL or fault.reason == "closure":
        return _conflict(evidence, _by_edit(evidence, "own-loss", -1 if fault.reason else 1))
    updates = [update for update in evidence.run.updates if update.optimizer == fault.optimizer]
    # Beside another loss, even the first step can have used a gradient that was not meant for it.
    until = updates[0].backwards if updates and len(fault.counts) == 1 else -1
    meanings: tuple[Meaning, ...] = ("own-loss", "since-last-step")
    readings = (_by_edit(evidence, meaning, until, needs_edit=True) for meaning in meanings)
    return replace(_conflict(evidence, *readings), settles=frozenset([fault.optimizer or 0]))


def _numpy(evidence: Evidence) -> Conflict:
    """A run in which NumPy is handed other values shows whether they reach a loss, and how."""
    survey, index = evidence.survey, evidence.fault.backward
    nudged = evidence.rerun(replace(evidence.plan.bare, nudged=lines_of(evidence.fault.stack), reach=0))
    indexes = [each for each in range(index, index + 4) if each in survey.backwards and each in nudged.backwards]
    loss_noise = 0.0 if survey.is_steady else survey.noise_level
    reaching = [
        later
        for later in indexes
        if _differ([survey.backwards[later].loss], [nudged.backwards[later].loss], loss_noise)
    ]
    is_seen = nudged.backward_count > index - (nudged.ending == "finished")
    if not reaching and is_seen and survey.backward_count > index - (survey.ending == "finished"):
        return _only_as_written(evidence)
    steps = [run.consumers(reaching[0])[:1] for run in (survey, nudged)] if reaching else []
    is_data = bool(steps) and all(steps) and _differ(steps[0][0].gradients, steps[1][0].gradients, survey.noise_level)
    is_starved = any(None in update.gradients for update in survey.updates[-1:])
    # A term that changes the loss and no gradient is pointless as a constant.
    trained = _by_edit(evidence, "trained", needs_edit=is_data and not is_starved)
    return _conflict(evidence, *((as_written(evidence), trained) if is_data else (trained, as_written(evidence))))


def _differ(ours: Sequence[Sketch | None], theirs: Sequence[Sketch | None], noise: float) -> bool:
    return any(a and b and math.dist(a, b) > (1e-6 + 10 * noise) * a[0] for a, b in zip(ours, theirs, strict=False))


CONFLICTS: dict[Symptom, Callable[[Evidence], Conflict]] = {
    "view-write": _only_as_written,
    "out-write": _only_as_written,
    "kept": _only_as_written,
    "leaf-write": _leaf_write,
    "non-leaf": _non_leaf,
    "non-scalar": _non_scalar,
    "no-graph": _cut,
    "dead": _cut,
    "unmarked": lambda evidence: _conflict(evidence, _by_edit(evidence, "trained")),
    "unzeroed": _unzeroed,
    "numpy": _numpy,
}
