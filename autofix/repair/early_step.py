"""`early-step`: a step moves weights that a later backward call still needs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from autofix.flow import ledger, sharing
from autofix.flow.evidence import NoEvidence
from autofix.flow.frontier import Frontier
from autofix.flow.sharing import Step
from autofix.model.edit import Candidate, Option
from autofix.model.graph import Node, below, fork_depth, trainers_below
from autofix.model.reading import Reading
from autofix.model.report import Finding
from autofix.model.training import MANUAL
from autofix.repair.code import Place
from autofix.repair.context import Context
from autofix.repair.operations import move
from autofix.repair.operations.cut import cut
from autofix.repair.operations.dependents import with_dependents
from autofix.repair.operations.recompute import Slice, after_step
from autofix.repair.operations.recompute_elsewhere import where_it_is_read

NEW_WEIGHTS = "the later loss is meant to see the updated weights"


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
    loss, stepping = (place.where for place in context.code.forked(context.fault.stack, step.stack))
    return f"Which weights should the loss on {loss} see: those from before or after the step on {stepping}?"


def old_weights(context: Context, troubled: Sequence[Node], reading: Reading) -> Option:
    step, finding = _explained(context, troubled)

    def candidates() -> Iterator[Candidate]:
        yield from _detached(context, step, troubled, reading)
        yield from move.kept_apart(context, step, _reading_the_weights(context, step, troubled))
        for moving in (move.delayed, move.into_second_loop, move.swapped, move.update_first):
            yield from moving(context, step)

    answer = "The later loss is computed with the weights from before that step, as written."
    return Option(finding, candidates, answer, _question(context, step))


def _detached(context: Context, step: Step, troubled: Sequence[Node], reading: Reading) -> Iterator[Candidate]:
    """Where the later loss has nothing to train behind the stepped weights, it need not go there."""
    graph, owners = context.fault.graph, ledger.users(context.survey, context.call)
    if trainers_below(troubled) & owners:
        return
    useful, leading = graph.above(node for node in graph.nodes if set(node.trainers) & owners), graph.above(troubled)
    edges = graph.edges_into(lambda node: node not in useful and not node.is_leaf and node.time <= step.time)
    edges = [edge for edge in edges if edge[1] in leading]
    assumes = "the later loss is not meant to train the stepped network"
    yield from cut(context, Frontier(context, graph, edges), reading.plan, ("used", "stored", "made"), assumes)


def new_weights(context: Context, troubled: Sequence[Node]) -> Option:
    step, finding = _explained(context, troubled)

    def candidates() -> Iterator[Candidate]:
        outdated = _outdated(context, step, troubled)
        edges = context.fault.graph.edges_into(outdated.__contains__)
        edges += [(root, root) for root in context.fault.graph.roots if root in outdated]
        piece = Slice(context, outdated, edges, step.time)
        if outdated:
            yield from after_step(piece, step.stack, _ends(piece, step), NEW_WEIGHTS)
            yield from where_it_is_read(piece, NEW_WEIGHTS)

    answer = "The later loss is computed again, with the weights from after that step."
    return Option(finding, candidates, answer, _question(context, step))


def _reading_the_weights(context: Context, step: Step, troubled: Sequence[Node]) -> list[Node]:
    graph = context.fault.graph
    weights = {node for node in graph.nodes if step.optimizer in node.trainers}
    weights |= {node for node in graph.nodes if node.view and below([node]) & weights}
    direct = [node for node in graph.nodes if not node.view and not weights.isdisjoint(node.children)]
    # Frozen weights have no node. Other broken nodes belong to another fault.
    failed = {node.name for node in troubled if node.failed}
    direct += [node for node in troubled if node.failed or (not weights and node.name in failed)]
    return [node for node in direct if node.time <= step.time]


def _outdated(context: Context, step: Step, troubled: Sequence[Node]) -> frozenset[Node]:
    """The nodes that were computed from the weights which the step has changed."""
    above = context.fault.graph.above(_reading_the_weights(context, step, troubled))
    return frozenset(node for node in above if node.time <= step.time and node.stack and not node.view)


def _ends(piece: Slice, step: Step) -> list[Place]:
    """Behind all that depends on the step; or just ahead of the first use, so that other lines keep the old values."""
    context, depth = piece.context, min(fork_depth(stack, step.stack) for stack in piece.stacks)
    stepping = context.code.place(step.stack[depth]).whole
    users = sorted((node for node, _ in piece.edges if len(node.stack) > depth), key=lambda node: node.serial)
    use = context.code.place(users[0].stack[depth]) if users else stepping
    between = [statement for statement in stepping.siblings if stepping.precedes(statement) and statement.precedes(use)]
    groups = (
        with_dependents(context, step, context.fault.stack)
        if depth == fork_depth(step.stack, context.fault.stack)
        else []
    )
    carried = [place for group in groups[:1] for place in group if place in between]
    return list(dict.fromkeys([(carried or [stepping])[-1], stepping, *between[-1:]]))


def waits(context: Context, troubled: Sequence[Node]) -> Option:
    step, finding = _explained(context, troubled)
    loss, stepping = (place.where for place in context.code.forked(context.fault.stack, step.stack))
    question = f"Should the step on {stepping} use the loss on {loss}?"
    return Option(finding, lambda: move.after_its_backward(context, step), "Yes: step after both.", question)
