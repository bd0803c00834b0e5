"""`early-step`: a step moves weights that a later backward call still needs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import libcst as cst
from autofix_transforms.analysis import names

from autofix.flow import sharing
from autofix.flow.evidence import NoEvidence
from autofix.flow.frontier import Frontier
from autofix.flow.history import piles_up
from autofix.flow.sharing import Step
from autofix.model.edit import Candidate, Option
from autofix.model.graph import Node
from autofix.model.reading import Reading
from autofix.model.report import Finding
from autofix.model.run import MANUAL
from autofix.repair import carried, reordering
from autofix.repair.context import Context


def is_gathered(context: Context, frontier: Frontier) -> bool:
    """Whether the values were gathered first, for a later loop to step on one by one."""
    node = frontier.producers[0]
    if not node.stack:
        return False
    made, failing = context.code.forked(node.stack, context.fault.stack)
    gathered = {
        each.path[0][1] for each in frontier.holders() if each.path[1:] and each.path[1][0] in ("list", "tuple", "dict")
    }
    if any(gathered & names.reads(made.source, loop.iter) for loop in failing.loops if isinstance(loop, cst.For)):
        return True
    return node.visitor < 0 and any(not made.at(loop).holds(failing) for loop in made.loops)


def _explained(context: Context, troubled: Sequence[Node]) -> tuple[Step, Finding]:
    step = sharing.early_step(context, troubled) if troubled else None
    if step is None:
        raise NoEvidence("the runs did not show what changes the weights")
    forward = next((node for node in troubled if node.failed), troubled[-1])
    stepper = "this update" if step.optimizer == MANUAL else context.optimizer_name(step.optimizer)
    finding = Finding(
        kind="early-step",
        message=f"{stepper} changes weights that a later backward call still needs",
        detail="That call's forward pass used the old weights, and its gradient cannot be computed from the new ones.",
        culprit=step.stack[-1].span,
        culprit_note="changes the weights",
        related=(*context.related("saved", forward.stack, "computed with the old weights"), *context.fails()),
    )
    return step, finding


def _question(context: Context, step: Step) -> str:
    loss, stepping = (context.code.place(stack[-1]).where for stack in (context.fault.stack, step.stack))
    return f"Which weights should the loss on {loss} see: those from before or after the step on {stepping}?"


def old_weights(context: Context, troubled: Sequence[Node]) -> Option:
    step, finding = _explained(context, troubled)

    def candidates() -> Iterator[Candidate]:
        yield from reordering.detached(context, step, troubled)
        yield from reordering.delayed(context, step)
        yield from reordering.after_loop(context, step)
        yield from reordering.swapped(context, step)
        yield from reordering.update_first(context, step)

    answer = "The later loss is computed with the weights from before that step, as written."
    return Option(finding, candidates, answer, _question(context, step))


def new_weights(context: Context, troubled: Sequence[Node]) -> Option:
    step, finding = _explained(context, troubled)
    answer = "The later loss is computed again, with the weights from after that step."
    return Option(finding, lambda: reordering.redone(context, step, troubled), answer, _question(context, step))


def carried_forward(context: Context, frontier: Frontier, reading: Reading) -> Option:
    """A value that one iteration computes for the next, ahead of its own step."""
    found = new_weights(context, frontier.troubled)
    made, name = carried.keeper(context, frontier, carried.carriers_of(context, frontier))
    draws = ", and new random numbers" if reading.meaning == "redrawn" else ""
    answer = f"Train through it: compute {name} again from its inputs, with the weights from after the step{draws}."
    if piles_up(frontier):  # redoing the latest forward would leave the older ones as they are
        found = replace(found, candidates=tuple)
    return replace(found, answer=answer, question=carried.question_about(name, made))


def waits(context: Context, troubled: Sequence[Node]) -> Option:
    step, finding = _explained(context, troubled)
    loss, stepping = (context.code.place(stack[-1]).where for stack in (context.fault.stack, step.stack))
    question = f"Should the step on {stepping} use the loss on {loss}?"
    return Option(finding, lambda: reordering.after_backward(context, step), "Yes: step after both.", question)
