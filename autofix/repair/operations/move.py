"""Moves a step or another write to where the graph no longer needs what it changes."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

from autofix_transforms import statements
from autofix_transforms.analysis import forms, names
from autofix_transforms.move import move_behind, step_after_loop

from autofix.flow import ledger
from autofix.flow.sharing import Step
from autofix.model.edit import Candidate
from autofix.model.graph import Node, Stack, fork_depth, trainers_below
from autofix.model.training import Backward
from autofix.repair.code import Change, Place, candidate
from autofix.repair.context import Context
from autofix.repair.operations import set_argument
from autofix.repair.operations.dependents import Neighbours, with_dependents
from autofix.repair.points import beside, training_places

SAME_WEIGHTS = "the losses are all meant to see the same weights"
_MOST_CALLS = 16


def _behind(title: str, moved: Sequence[Place], anchor: Place, assumes: str, *more: Change) -> Candidate:
    rewrite = move_behind(anchor.source, [place.statement for place in moved], anchor.statement)
    return candidate(title, [(anchor, rewrite), *more], assumes)


def after_its_backward(context: Context, step: Step) -> Iterator[Candidate]:
    """The step comes to use the failing loss too. What clears the gradients stays ahead of that loss."""
    near = Neighbours(context, step.optimizer, fork_depth(step.stack, context.fault.stack))
    for moved in with_dependents(context, step, context.fault.stack):
        stepping, _, anchor = beside(context, step.stack, context.fault.stack) or (moved[0],) * 3
        later = (statement for statement in anchor.siblings if anchor.precedes(statement))
        preparing = itertools.takewhile(lambda one: _changes_gradients(near, one), later)
        clears = [place for place in moved if near.has(place, "cleared")]
        title, end = f"step after the backward call, not on {stepping.where}", [anchor, *preparing][-1]
        for going in ([place for place in moved if place not in clears], moved):
            yield _behind(title, going, end, "each step is meant to use its own iteration's gradient")


def _changes_gradients(near: Neighbours, statement: Place) -> bool:
    is_other = near.has(statement, "cleared") or near.has(statement, "step")
    return near.runs_backward(statement) or (near.has(statement, "gradients") and not is_other)


def delayed(context: Context, step: Step) -> Iterator[Candidate]:
    following = _following(context, step)
    found = beside(context, step.stack, following[-1].stack)
    if found is None or _steps_with_backward(context, step, fork_depth(step.stack, following[-1].stack)):
        return
    kept_out = [
        set_argument.kept_out(context, call, step.optimizer) for call in following if step.optimizer in call.feeds
    ]
    title = f"delay the step on {found[0].where} until after {found[2].where}"
    title += ", and keep later losses out of it with `inputs=`" if kept_out else ""
    for moved in with_dependents(context, step, following[-1].stack):
        yield _behind(title, moved, found[2], SAME_WEIGHTS, *kept_out)


def kept_apart(context: Context, step: Step, stepped: Sequence[Node]) -> Iterator[Candidate]:
    """Nothing has to move where the later losses reach their own parameters without the stepped weights."""
    if not trainers_below(stepped) & ledger.users(context.survey, context.call):
        changes = [set_argument.kept_out(context, context.call, step.optimizer)]
        title = f"keep the loss on {changes[0][0].where} to its own parameters with `inputs=`"
        yield candidate(title, changes, "the later loss is not meant to train the stepped network")


def _following(context: Context, step: Step) -> list[Backward]:
    """The backward calls from the step to the last one that needs the weights as they were."""
    survey = context.survey
    again = next(
        (update.time for update in survey.updates if update.stack == step.stack and update.time > step.time), None
    )
    calls = sorted((call for call in survey.backwards.values() if call.time >= step.time), key=lambda call: call.index)
    calls = [call for call in calls[:_MOST_CALLS] if again is None or call.time <= again]
    last = max([context.call.index, *(call.index for call in calls if step.optimizer in call.needs | call.stale)])
    return [call for call in calls if call.index <= last] or [context.call]


def _steps_with_backward(context: Context, step: Step, depth: int) -> bool:
    """Whether the call that leads to the step at this depth also runs a backward call."""
    return any(call.stack[: depth + 1] == step.stack[: depth + 1] for call in context.run.backwards.values())


def into_second_loop(context: Context, step: Step) -> Iterator[Candidate]:
    """One loop goes through several optimizers and their losses: let a second loop do the steps."""
    stepping, call = context.code.place(step.stack[-1]), context.code.backward_call(context.fault.stack)
    loop = next(iter(stepping.loops), None)
    others = {update.optimizer for update in context.survey.updates if update.stack == step.stack} - {step.optimizer}
    optimizer = names.receiver(stepping.value.node)
    if not (forms.is_for(loop) and others and optimizer and call and stepping.at(loop).holds(call)):
        return
    near = Neighbours(context, step.optimizer, len(step.stack) - 1)
    after = [statement for statement in stepping.siblings if stepping.precedes(statement)]
    for choice in near.dependents(stepping.whole, after, call):
        moved = step_after_loop(stepping.source, [place.statement for place in (stepping, *choice)], loop)
        changes = [(stepping, moved), set_argument.only_for(context, call, stepping.source.code(optimizer))]
        yield candidate(f"do the steps of {stepping.where} in a second loop", changes, SAME_WEIGHTS)


def _first_in_the_way(context: Context, step: Step) -> Step:
    """Several steps may have changed weights that the failing call needs."""
    call, graph = context.backward(context.call.index) or context.call, context.fault.graph
    made = min(node.time for node in graph.broken or graph.roots)
    steps = (
        update
        for update in context.survey.updates
        if made <= update.time <= call.time and update.optimizer in call.needs | call.stale
    )
    return next((Step(step.stack, step.optimizer, step.time) for step in steps if step.stack), step)


def swapped(context: Context, step: Step) -> Iterator[Candidate]:
    """Where a helper does backward and step together, let the failing update go ahead of the steps in its way."""
    later = context.survey.consumers(context.call.index)
    found = (
        beside(context, _first_in_the_way(context, step).stack, later[0].stack) if later and later[0].stack else None
    )
    if found and _steps_with_backward(context, step, fork_depth(step.stack, later[0].stack)):
        _, holder, anchor = found
        rewrite = statements.move_before(holder.source, [anchor.statement], holder.statement)
        yield candidate(
            f"do the update on {anchor.where} before the one on {holder.where}", [(holder, rewrite)], SAME_WEIGHTS
        )
        yield _behind(
            f"do the update on {holder.where} after the one on {anchor.where}", [holder], anchor, SAME_WEIGHTS
        )


def update_first(context: Context, step: Step) -> Iterator[Candidate]:
    """Do the later update, with the statements that clear and step for it, ahead of this one's backward call."""
    later, step = context.survey.consumers(context.call.index), _first_in_the_way(context, step)
    own = [update for update in context.survey.updates if update.time == step.time and update.sources]
    first = context.backward(min(own[0].sources)) if own else None
    if not later or not first or not later[0].stack:
        return
    stacks = first.stack, context.fault.stack, later[0].stack
    ahead, call, stepping = (place.whole for place in context.code.forked(*stacks))
    siblings, training = ahead.siblings, training_places(context)
    if call not in siblings or stepping not in siblings or not ahead.precedes(call):
        return

    def start(place: Place, optimizer: int) -> int:
        near, earlier = Neighbours(context, optimizer, fork_depth(*stacks)), siblings[: siblings.index(place)][::-1]
        own = itertools.takewhile(
            lambda one: near.concerns(one) == {optimizer} and not any(map(one.holds, training)), earlier
        )
        return len(earlier) - len(list(itertools.takewhile(lambda one: not one.assigned, own)))

    moved = [place.statement for place in siblings[start(call, later[0].optimizer) : siblings.index(stepping) + 1]]
    rewrite = statements.move_before(ahead.source, moved, siblings[start(ahead, step.optimizer)].statement)
    yield candidate(f"do the update on {stepping.where} before {ahead.where}", [(ahead, rewrite)], SAME_WEIGHTS)


def write_later(context: Context, writer: Stack, assumes: str) -> Iterator[Candidate]:
    if found := beside(context, writer, context.fault.stack):
        writing, holder, anchor = found
        yield _behind(f"do {writing.where} after the backward call on {anchor.where}", [holder], anchor, assumes)
