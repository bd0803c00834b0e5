"""`early-step`: a step moves weights that a later backward call still needs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import libcst as cst
from autofix_transforms.analysis import names

from autofix.diagnose import reordering
from autofix.diagnose.code import NoEvidence
from autofix.diagnose.evidence import Evidence
from autofix.diagnose.frontier import Frontier
from autofix.diagnose.reordering import Step
from autofix.records.diagnosis import Candidate, Diagnosis, Standard
from autofix.records.graph import Node, trainers_below
from autofix.records.report import Finding
from autofix.records.run import MANUAL


def was_collected_for_later(evidence: Evidence, frontier: Frontier) -> bool:
    """Whether the values were gathered first, for a later loop to step on one by one."""
    node = frontier.producers[0]
    if not node.stack:
        return False
    made, failing = evidence.code.forked(node.stack, evidence.fault.stack)
    gathered = {
        each.path[0][1] for each in frontier.holders() if each.path[1:] and each.path[1][0] in ("list", "tuple", "dict")
    }
    if any(gathered & names.reads(made.source, loop.iter) for loop in failing.loops if isinstance(loop, cst.For)):
        return True
    return node.visitor < 0 and any(not made.at(loop).holds(failing) for loop in made.loops)


def diagnose(evidence: Evidence, troubled: Sequence[Node], carried: bool = False) -> Diagnosis:
    step = _early_step(evidence, troubled)
    forward = next((node for node in troubled if node.failed), troubled[-1])
    stepper = "this update" if step.optimizer == MANUAL else evidence.optimizer_name(step.optimizer)
    finding = Finding(
        kind="early-step",
        message=f"{stepper} changes weights that a later backward call still needs",
        detail="That call's forward pass used the old weights, and its gradient cannot be computed from the new ones.",
        culprit=step.stack[-1].span,
        culprit_note="changes the weights",
        related=(*evidence.related("saved", forward.stack, "computed with the old weights"), *evidence.fails()),
    )

    if not carried and _precedes_its_backward(evidence, step, troubled):
        return Diagnosis(
            finding, Standard(evidence.plan, "open", since=-1), lambda: reordering.after_backward(evidence, step)
        )

    def candidates() -> Iterator[Candidate]:
        if not carried:
            yield from reordering.detached(evidence, step, troubled)
            yield from reordering.delayed(evidence, step)
            yield from reordering.after_loop(evidence, step)
        yield from reordering.redone(evidence, step, troubled)
        if not carried:
            yield from reordering.swapped(evidence, step)

    return Diagnosis(finding, Standard(evidence.plan, "reordered", may_be_exact=True), candidates)


def _early_step(evidence: Evidence, troubled: Sequence[Node]) -> Step:
    if (write := evidence.write) and write.writer:
        return Step(write.writer, MANUAL if write.optimizer is None else write.optimizer, write.time)
    made, trainers = min(node.time for node in troubled), trainers_below(troubled)
    for update in evidence.run.updates:
        if (
            evidence.fault.symptom != "overwritten"
            and update.time >= made
            and update.optimizer in trainers
            and update.stack
        ):
            return Step(update.stack, update.optimizer, update.time)
    raise NoEvidence("a second run did not show who overwrites the tensor")


def _precedes_its_backward(evidence: Evidence, step: Step, troubled: Sequence[Node]) -> bool:
    """Whether forward, step and backward of one loss simply stand in that order."""
    made = min(node.time for node in troubled)
    if any(made <= call.time <= step.time and call.accumulates for call in evidence.run.backwards.values()):
        return False
    steps = {update.stack for update in evidence.survey.updates if update.optimizer == step.optimizer}
    is_only_source = all(
        call.stack == evidence.call.stack or step.optimizer not in evidence.owners(call)
        for call in {each.stack: each for each in evidence.survey.backwards.values() if each.accumulates}.values()
    )
    return (
        steps == {step.stack} and is_only_source and reordering.beside(evidence, step, evidence.fault.stack) is not None
    )
