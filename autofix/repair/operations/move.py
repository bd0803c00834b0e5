"""Moves a step or another write, together with every statement that depends on its effects."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

from autofix_transforms import statements
from autofix_transforms.analysis import forms, names, slices
from autofix_transforms.move import move_behind, step_after_loop

from autofix.flow import ledger
from autofix.flow.dataflow import touched
from autofix.flow.sharing import Step
from autofix.flow.slices import feeding
from autofix.model.edit import Candidate
from autofix.model.flow import Effect
from autofix.model.graph import Node, Stack, fork_depth, trainers_below
from autofix.model.run import Backward
from autofix.repair.code import Change, Place, candidate
from autofix.repair.context import Context
from autofix.repair.operations import set_argument
from autofix.repair.points import beside, training_places

SAME_WEIGHTS = "the losses are all meant to see the same weights"
_MOST_CALLS = 16


class Neighbours:
    """What the statements of one running function have to do with one optimizer."""

    def __init__(self, context: Context, optimizer: int, depth: int) -> None:
        self._context, self._optimizer = context, optimizer
        self._variables = context.variables("optimizer", "scheduler", "network", "part", "leaf", depth=depth)
        self._backwards = training_places(context, steps=False)

    def concerns(self, statement: Place) -> set[int]:
        """For a branch that the tapped run did not take, only its variables tell."""
        read = names.reads(statement.source, statement.node)
        named = {
            variable.optimizer
            for variable in self._variables
            if variable.optimizer is not None and names.touches(read, [variable.text])
        }
        return named | touched(self._context.executions(statement))

    def has(self, statement: Place, effect: Effect) -> bool:
        return bool(self._context.flow.effects(self._context.executions(statement), effect))

    def runs_backward(self, statement: Place) -> bool:
        return any(map(statement.holds, self._backwards))

    def preparing(self, step: Place) -> list[Place]:
        """The statements right ahead of the step that work on its gradients, as clipping does."""
        earlier = reversed([sibling for sibling in step.siblings if sibling.precedes(step)])
        own = itertools.takewhile(
            lambda one: self.concerns(one) == {self._optimizer} and not self.runs_backward(one), earlier
        )
        return [member for member in own if not self.has(member, "cleared")][::-1]

    def dependents(self, step: Place, after: Sequence[Place], until: Place) -> list[list[Place]]:
        """Those that the run shows to depend on the step; then with those of which it shows nothing, too."""
        needed = self._needed_by([*filter(self.runs_backward, after), until], after)
        free = [statement for statement in after if statement not in needed and not self.runs_backward(statement)]
        shared = self._objects(step)
        shown = {
            statement
            for statement in free
            if self._optimizer in self.concerns(statement) or shared & self._objects(statement)
        }
        switches = {
            statement for statement in free if self.has(statement, "mode") and not self._reads_weights(statement)
        }
        unknown = {
            statement
            for statement in free
            if not self.concerns(statement) and forms.calls_in(statement.source, statement.node)
        }
        unrun = {one for one in unknown if self._is_partly_unrun(one)}
        choices = (shown - switches | unrun, shown - switches, shown - switches | unknown, shown)
        return [
            list(choice) for choice in dict.fromkeys(tuple(_with_readers(step, choice, free)) for choice in choices)
        ]

    def _reads_weights(self, statement: Place) -> bool:
        return self._optimizer in self._context.flow.effects(self._context.executions(statement), "runs", "weights")

    def _is_partly_unrun(self, statement: Place) -> bool:
        inside = map(statement.at, statement.source.simple_statements(statement.node))
        return not all(map(self._context.executions, inside))

    def _objects(self, statement: Place) -> set[int]:
        """Those whose methods it calls, such as a scaler."""
        uses = (use for event in self._context.executions(statement) if not event.children for use in event.uses)
        return {
            use.value.identity for use in uses if use.value.kind == "other" and use.around and use.around.form == "call"
        }

    def _needed_by(self, calls: list[Place], among: Sequence[Place]) -> set[Place]:
        """The statements that compute something for these backward calls."""
        context = self._context
        inner = [place for place in self._backwards if any(call.holds(place) for call in calls)]
        found = [place.at(statement) for place in inner for statement in slices.feeding(place.source, place.node)]
        starts = [event for place in inner for outer in context.executions(place) for event in outer.with_callees()]
        events = {outer for event in feeding(context.flow, starts) if event.made for outer in event.ancestry}
        return {
            statement
            for statement in among
            if any(map(statement.holds, found)) or not events.isdisjoint(context.executions(statement))
        }


def _with_readers(step: Place, chosen: set[Place], among: Sequence[Place]) -> list[Place]:
    found, results = [], names.binds(step.source, step.node)
    for statement in among:
        if statement in chosen or names.touches(names.reads(statement.source, statement.node), results):
            found.append(statement)
            results |= names.binds(statement.source, statement.node)
    return found


def with_dependents(context: Context, step: Step, later: Stack) -> list[list[Place]]:
    """The step with what must go along if it moves behind a later call, likeliest first."""
    found = beside(context, step.stack, later)
    if found is None:
        return []
    stepping, holder, anchor = found
    near = Neighbours(context, step.optimizer, fork_depth(step.stack, later))
    core = stepping.whole if near.runs_backward(holder) else holder
    around = dict.fromkeys([*core.siblings, *holder.siblings])
    after = [statement for statement in around if core.precedes(statement) and statement.precedes(anchor)]
    return [[*near.preparing(core), core, *choice] for choice in near.dependents(core, after, anchor)]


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
