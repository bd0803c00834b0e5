"""Which statements must go along when a step moves."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from autofix_transforms.analysis import forms, names, slices

from autofix.flow.dataflow import touched
from autofix.flow.sharing import Step
from autofix.flow.slices import feeding
from autofix.model.flow import Effect
from autofix.model.graph import Stack, fork_depth
from autofix.repair.code import Place
from autofix.repair.context import Context
from autofix.repair.points import beside, training_places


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
        own = itertools.takewhile(self._only_prepares, earlier)
        return [statement for statement in own if not self.has(statement, "cleared")][::-1]

    def _only_prepares(self, statement: Place) -> bool:
        computes = self.has(statement, "runs") or (statement.assigned and not self.has(statement, "gradients"))
        return self.concerns(statement) == {self._optimizer} and not computes and not self.runs_backward(statement)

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
