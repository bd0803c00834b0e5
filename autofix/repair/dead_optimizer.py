"""`dead-optimizer`: a step finds no gradient."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from autofix_transforms import statements
from autofix_transforms.analysis import names
from autofix_transforms.build_optimizer_later import build_optimizer_later, replacement

from autofix.flow.census import held_by
from autofix.flow.evidence import NoEvidence
from autofix.model.edit import Candidate, Option
from autofix.model.graph import Stack, fork_depth
from autofix.model.reading import Reading
from autofix.model.report import Finding, Related
from autofix.repair import checkpoints, cut_graph, silent_cut
from autofix.repair.code import Place, candidate
from autofix.repair.context import Context
from autofix.repair.operations import reconnect
from autofix.repair.points import maker_of, trains_between


def dead(context: Context, reading: Reading) -> Option:
    backward, built = context.fault.suspects
    if not backward:
        raise NoEvidence("an optimizer gets no gradient, and the backward call is not in your own files")
    if any(weight.end == "checkpoint" for weight in held_by(context.run.tally, context.fault.optimizer)):
        return _whole(reading, checkpoints.blind(context, reading))
    if context.fault.reached:
        return _whole(reading, _cleared_too_late(context, backward))
    was_fed = any(weight.reached for weight in held_by(context.run.tally, context.fault.optimizer))
    if was_fed and built and (rebinding := _rebinding(context, backward, built)):
        why = "The name gets a new object here, which the loss then uses. The optimizer still holds the old one."
        related = context.related("made", built, "holds the first one")
        finding = _finding(context, rebinding, why, "replaces what is trained", related)
        return Option(
            replace(finding, advice="Change the old one in place, under `torch.no_grad()`, or build a new optimizer.")
        )
    # In a loss that trains other parameters, a `.detach()` is there on purpose.
    is_wasted = not context.call.feeds or not context.run.consumers(context.call.index)
    detaches_count = is_wasted and not _replacement(context, backward, built)
    ends = silent_cut.ends_of(context) if detaches_count else []
    has_no_slope = bool(ends) and not reconnect.changes(context, ends[-1:])
    cut = None if has_no_slope else cut_graph.find(context, reading, backward, detaches_count)
    if cut is None and ends:
        cut = _whole(reading, silent_cut.option(context, reading))
    return cut or _whole(reading, _detached_from_model(context, backward, built))


def _whole(reading: Reading, option: Option) -> Option:
    """These edits keep no value in the graph, so they do not express a reading that is about one."""
    return replace(option, candidates=tuple) if reading.escape else option


def _replacement(context: Context, backward: Stack, built: Stack) -> tuple[Place, Place] | None:
    """The statement that builds the optimizer, and the later one that replaces its model."""
    fork = fork_depth(built, backward)
    for depth in reversed(range(fork, len(built))) if built else ():
        making = context.code.place(built[depth])
        training = context.code.place(backward[depth]).node if depth == fork else None
        if replaced := replacement(making.source, making.statement, training):
            return making, making.at(replaced)
    return None


def _rebinding(context: Context, backward: Stack, built: Stack) -> Place | None:
    """A statement of the training loop that gives a new value to a name that the optimizer was built from."""
    making, training = context.code.forked(built, backward)
    handed = names.reads(making.source, making.statement)
    inside = (each for loop in training.loops[-1:] for each in training.source.simple_statements(loop))
    return next((training.at(each) for each in inside if names.binds(training.source, each) & handed), None)


def _finding(context: Context, culprit: Place, why: str, note: str, related: tuple[Related, ...] = ()) -> Finding:
    return Finding(
        kind="dead-optimizer",
        message=f"{context.optimizer_name(context.fault.optimizer)} trains nothing",
        detail=why,
        culprit=culprit.span,
        culprit_note=note,
        related=(*related, *context.related("step", context.fault.stack, "finds no gradient")),
    )


def _cleared_too_late(context: Context, backward: Stack) -> Option:
    step, call = context.code.forked(context.fault.stack, backward)
    source = step.source
    between = [step.at(statement) for statement in source.simple_statements(step.scope)]
    clearing = [
        statement
        for statement in between
        if call.precedes(statement) and statement.precedes(step) and _clears(context, statement)
    ]
    why = "Its gradients are cleared after the backward call and before the step."
    finding = _finding(context, clearing[-1] if clearing else step, why, "clears the gradients before they are used")

    def candidates() -> Iterator[Candidate]:
        assumes = "the step is meant to use that backward call's gradient"
        first = context.code.forked(context.fault.stack, _first_of_round(context))[1]
        for each in reversed(clearing):
            if first.scope is step.scope and source.block(first.statement) is source.block(step.statement):
                moved = statements.move_before(source, [each.statement], first.statement)
                yield candidate(f"clear the gradients before {first.where}", [(each, moved)], assumes)
            moved = statements.move_after(source, [each.statement], step.statement)
            yield candidate(f"clear the gradients after the step on {step.where}", [(each, moved)], assumes)
        if step.precedes(call):
            moved = statements.move_after(source, [step.statement], call.statement)
            yield candidate(f"step after the backward call on {call.where}", [(step, moved)], assumes)

    return Option(finding, candidates)


def _clears(context: Context, statement: Place) -> bool:
    if not context.flow:
        return bool(statement.calls("zero_grad"))
    return context.fault.optimizer in context.flow.effects(context.executions(statement), "cleared")


def _first_of_round(context: Context) -> Stack:
    """The first of the backward calls that lead up to the step with no other step between them."""
    index, calls = context.call.index, context.run.backwards
    while index - 1 in calls and all(update.backwards != index for update in context.run.updates):
        index -= 1
    return calls[index].stack if index in calls else context.call.stack


def _detached_from_model(context: Context, backward: Stack, built: Stack) -> Option:
    note = "holds parameters that the loss does not use"
    found = _replacement(context, backward, built)
    held = held_by(context.run.tally, context.fault.optimizer)
    shapes = {weight.shape for weight in held}
    twins = [each for each in context.run.tally.weights if each.reached and not each.places and each.shape in shapes]
    if found is None and twins and twins[-1].stack and twins[-1].serial > max(weight.serial for weight in held):
        why = "The loss is computed with other parameters of the same shapes, such as copies, which it does not hold."
        advice = "Build the optimizer from those or, to train through a copy, use `torch.func.functional_call`."
        culprit = maker_of(context, twins[-1].stack, built)
        finding = _finding(context, culprit, why, "makes those", context.related("made", built, note))
        return Option(replace(finding, advice=advice))
    if found is None:
        culprit = context.code.place((built or backward)[-1])
        return Option(_finding(context, culprit, "None of its parameters is part of the loss.", note))
    making, replaced = found
    why = "The model is replaced after the optimizer is built, so the loss uses none of its parameters."
    finding = _finding(context, making, why, note, (Related("changed", replaced.span, "replaces the model"),))

    if trains_between(context, making, replaced):
        return Option(replace(finding, advice="Build a new optimizer for the new model: this one has trained the old."))

    def candidates() -> Iterator[Candidate]:
        rewrite = build_optimizer_later(making.source, making.statement, replaced.statement)
        assumes = "the optimizer is meant for the model that the loop trains"
        yield candidate(f"build the optimizer after {replaced.where}", [(making, rewrite)], assumes)

    return Option(finding, candidates)


def unfed(context: Context, reading: Reading) -> Option:
    step, built = context.fault.suspects
    finding = Finding(
        kind="dead-optimizer",
        message=f"{context.optimizer_name(context.fault.optimizer)} trains nothing",
        detail="It steps, and no backward call has ever reached its parameters.",
        culprit=context.place(step).span,
        culprit_note="finds no gradient",
        related=context.related("made", built, "builds it"),
        advice="Call `backward()` on its loss before the step.",
    )
    question = "Should that optimizer have had a gradient by now?"
    return (
        context.as_meant(finding, "No: it joins later.", question)
        if reading.meaning == "meant"
        else Option(finding, tuple, "Yes.", question)
    )
