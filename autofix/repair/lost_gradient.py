"""`lost-gradient` and `missing-step`: a backward call's gradient reaches no step."""

from __future__ import annotations

from collections.abc import Iterator

from autofix_transforms import edits, statements
from autofix_transforms.analysis import forms, names
from autofix_transforms.zero_grad import call_method

from autofix.model.edit import Candidate, Option
from autofix.model.graph import Stack, fork_depth
from autofix.model.reading import Reading
from autofix.model.report import Finding, Related
from autofix.repair.code import Place, candidate
from autofix.repair.context import Context
from autofix.repair.points import beside


def lost(context: Context, reading: Reading) -> Option:
    loss, (cleared, step) = context.loss, context.fault.suspects
    call, name = context.place(context.fault.stack), context.optimizer_name(context.fault.optimizer)
    culprit = context.place(cleared) if cleared else call
    share = f"only {loss.calls - loss.lost:,}" if loss.steps else "none"
    finding = Finding(
        kind="lost-gradient",
        message=f"the gradient of {call.quote} is cleared before a step has used it",
        detail=f"Of its {loss.calls:,} calls, {name} uses {share}. Nothing else reads that gradient.",
        culprit=culprit.span,
        culprit_note="throws it away" if cleared else "its gradient is thrown away",
        related=(
            *context.related("made", context.fault.stack if cleared else (), "computes it"),
            *context.related("step", step, "comes too late for it"),
        ),
    )
    question = f"What should become of the gradient from {call.where}?"
    if reading.meaning == "meant":
        return context.as_meant(finding, "It is dropped on purpose.", question)
    if reading.meaning == "step-each":
        return Option(finding, lambda: _step_each(context, step), "Each call gets a step of its own.", question)
    return Option(finding, lambda: _adding_up(context, cleared, step), "It adds up until the next step.", question)


def _adding_up(context: Context, cleared: Stack, step: Stack) -> Iterator[Candidate]:
    assumes = "the gradients are meant to add up until the step"
    early = None if context.loss.steps else beside(context, context.fault.stack, cleared)
    clearing, anchor = early[2:0:-1] if early else context.code.forked(cleared, step)
    if not forms.is_bare(clearing.statement):
        return
    source, moved = clearing.source, [clearing.statement]
    if any(other.text == clearing.whole.text and other.node is not moved[0] for other in anchor.siblings):
        yield candidate(
            f"remove {clearing.quote} on {clearing.where}", [(clearing, statements.remove(source, moved))], assumes
        )
    if early:
        rewrite = statements.move_before(source, moved, anchor.statement)
        yield candidate(f"clear the gradients before {anchor.where}", [(clearing, rewrite)], assumes)
    elif clearing.scope is anchor.scope:
        rewrite = statements.move_after(source, moved, anchor.statement)
        yield candidate(f"clear the gradients after the step on {anchor.where}", [(clearing, rewrite)], assumes)


def _step_each(context: Context, step: Stack) -> Iterator[Candidate]:
    call, stepping = context.code.forked(context.fault.stack, step)
    assumes, anchor = "each backward call is meant to be followed by a step", _last_to_need(context, call)
    if not context.loss.steps:
        added = statements.insert_after(
            call.source, anchor.statement, statements.lift(call.source, stepping.statement, comments=False)
        )
        yield candidate(f"step after {anchor.where} too", [(call, added)], assumes)
    elif len(stepping.loops) < len(call.loops):
        moved = statements.move_after(call.source, [stepping.statement], anchor.statement)
        yield candidate(f"step inside the loop, after {anchor.where}", [(call, moved)], assumes)


def _last_to_need(context: Context, call: Place) -> Place:
    """The last statement of the call's block that adds to its gradient, clips it or hands it to another optimizer."""
    tally, loss, optimizer = context.run.tally, context.loss, context.fault.optimizer
    stacks = [clip.stack for clip in tally.clips if optimizer in clip.optimizers]
    stacks += [
        update.stack for update in context.run.consumers(loss.first.index) if update.backwards == loss.first.index + 1
    ]
    if context.fault.symptom == "no-step":
        stacks += [other.first.stack for other in tally.losses if optimizer in other.feeds and not other.users]
    places = [context.code.place(frame) for stack in stacks for frame in stack]
    return next(
        (each for each in reversed(call.siblings) if call.precedes(each) and any(map(each.holds, places))), call
    )


def no_step(context: Context, reading: Reading) -> Option:
    optimizer, name = (
        context.run.tally.optimizer(context.fault.optimizer),
        context.optimizer_name(context.fault.optimizer),
    )
    assert optimizer is not None
    call, idle = context.place(context.fault.stack), _idle_steps(context)
    finding = Finding(
        kind="missing-step",
        message=f"{name} gets gradients and never steps",
        detail=f"After {context.loss.calls:,} backward calls, its parameters still have their first values.",
        culprit=call.span,
        culprit_note="no step of that optimizer follows",
        related=(
            *context.related("made", optimizer.stack, "builds it"),
            *(Related("step", place.span, "was not reached") for place in idle[:1]),
        ),
    )
    question = f"Should {name} be trained by the loss on {call.where}?"
    if reading.meaning == "meant":
        return context.as_meant(finding, "No, or not yet.", question)
    if reading.meaning == "instead":
        return Option(finding, lambda: _instead(context), "Yes, in place of the optimizer that steps there.", question)
    return Option(finding, lambda: [] if idle else _stepping(context), "Yes: it should step.", question)


def _named(context: Context) -> Iterator[tuple[Place, str]]:
    """The running statements from which the optimizer can be named, innermost first."""
    for depth in reversed(range(len(context.fault.stack))):
        if name := context.optimizer_at(depth):
            yield context.failing(depth), name


def _idle_steps(context: Context) -> list[Place]:
    """A step that is written and was not reached may only be waiting for its turn."""
    return [
        step
        for place, name in _named(context)
        for step in place.at(place.scope).calls("step")
        if name in map(names.dotted, (names.receiver(step.node), *forms.operands(step.node)))
    ]


def _stepping(context: Context) -> Iterator[Candidate]:
    assumes = "the optimizer is meant to step after each backward call"
    for place, name in _named(context):
        yield candidate("call `step`", [(place, call_method(place.source, place.scope, "step"))], assumes)
        anchor = _last_to_need(context, place)
        added = statements.insert_after(place.source, anchor.statement, statements.written(f"{name}.step()"))
        yield candidate(f"step after {anchor.where}", [(place, added)], assumes)


def _instead(context: Context) -> Iterator[Candidate]:
    for update in [each for each in context.run.updates if each.backwards == context.call.index + 1][-1:]:
        depth = fork_depth(context.fault.stack, update.stack)
        step, name = context.code.place(update.stack[depth]), context.optimizer_at(depth)
        other = next(
            (each for each in step.loads() if each.text == context.optimizer_at(depth, update.optimizer)), None
        )
        other = other or (step.at(receiver) if (receiver := names.receiver(step.node)) else None)
        if name and other:
            changes = [(other, edits.replace(other.source, other.node, name))]
            yield candidate(f"step `{name}` on {step.where}", changes, "that step names the wrong optimizer")
