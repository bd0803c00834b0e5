"""Where a value that reaches a later iteration is made, kept and read, in the flow and in the source."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from autofix_transforms.analysis import forms, names, slices

from autofix.flow.carrying import Store, stores_of
from autofix.flow.frontier import Frontier
from autofix.flow.history import history_of
from autofix.model.graph import Variable, fork_depth
from autofix.model.reading import Reading
from autofix.repair.code import Place
from autofix.repair.context import Context
from autofix.repair.holders import last_name, shapes
from autofix.repair.operations.recompute import Slice


@dataclass(frozen=True)
class OldValue:
    context: Context
    frontier: Frontier
    reading: Reading

    @property
    def is_remade(self) -> bool:
        return any(map(self.frontier.is_remade, self.frontier.producers))

    @property
    def accumulates(self) -> bool:
        return history_of(self.frontier, self.frontier.producers[0]).accumulates

    @property
    def is_handed_on(self) -> bool:
        """Whether it was made in the training loop, in a branch that this iteration has not taken."""
        made, failing = self.context.code.forked(self.frontier.sources[0], self.context.fault.stack)
        is_aside = not made.source.contains(made.source.block(made.statement), failing.node)
        return bool(made.loops) and is_aside and made.loops[0] in failing.loops[:1]

    @property
    def is_gathered(self) -> bool:
        """Whether the values were gathered first, for a later loop to step on one by one."""
        made, failing = self.context.code.forked(self.frontier.sources[0], self.context.fault.stack)
        in_turn = any(use.source and use.source.loop for route in self.piece.routes for use in route)
        has_own_loop = any(not made.at(loop).holds(failing) for loop in made.loops)
        return in_turn or (self.frontier.producers[0].last_backward < 0 and has_own_loop)

    @property
    def is_taken_in_turn(self) -> bool:
        taken = (use for route in self.piece.routes for use in route if use.event.time > self.piece.until)
        return any(use.form == "item" and use.parts[0].value.shape == ("list",) for use in taken if use.parts)

    @cached_property
    def piece(self) -> Slice:
        frontier = self.frontier
        nodes = frontier.graph.above(node for node in frontier.region if node.is_leaf) & frontier.region
        until = max(frontier.boundary, *(node.time for node in frontier.producers))
        inner = frozenset(node for node in nodes if not node.is_leaf)
        return Slice(self.context, inner, frontier.edges, until, self.reading.meaning == "redrawn")

    @cached_property
    def stores(self) -> list[Store]:
        return stores_of(self.context.flow, self.frontier, self.context.failing_event)

    @cached_property
    def carriers(self) -> list[Variable]:
        """The variables that hold it at the fault, or its successor, and that the next iteration reads."""
        if self.context.flow:
            read = {store.read.name for store in self.stores}
            return [holder for holder in self.frontier.holders() if last_name(holder) in read]
        running = ((holder, self.context.failing(holder.depth)) for holder in self.frontier.holders())
        return [
            holder
            for holder, place in running
            if "." in holder.text
            or any(slices.is_carried(place.source, holder.path[0][1], loop) for loop in place.loops)
        ]

    @cached_property
    def made(self) -> Place:
        """The outermost statement that gives it a name, inside the function that it shares with the loop."""
        stack, held = self.frontier.sources[0], {last_name(holder) for holder in self.frontier.holders()}
        places = [self.context.code.place(frame) for frame in stack[fork_depth(stack, self.context.fault.stack) :]]
        assignments = [place for place in places if forms.is_assignment(place.statement)]
        named = (place for place in assignments if held & set(map(names.last_name, names.targets(place.statement))))
        return next(named, None) or next(iter(assignments), places[-1])

    @cached_property
    def keeper(self) -> tuple[Place, str]:
        """The statement that keeps the graph, and the name that it keeps it under."""
        for store in self.stores[:1]:
            return self.context.place_of(store.keeper), self.context.place_of(store.read).quote
        return self.made.whole, next((f"`{name}`" for name in shapes(self.carriers)), self.made.subject)
