"""Computes an old value again, with the current weights, in the function that first computed it."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from autofix_transforms.analysis import forms, names, slices
from autofix_transforms.analysis.forms import Syntax
from autofix_transforms.analysis.source import Statement
from autofix_transforms.recompute import recompute

from autofix.flow.routes import Route, routes
from autofix.flow.slices import making
from autofix.model.edit import Candidate
from autofix.model.flow import Event, Use
from autofix.model.graph import Edge, Node, Stack, fork_depth
from autofix.repair.code import Place, candidate, lines
from autofix.repair.context import Context
from autofix.repair.points import training_places, trains


@dataclass(frozen=True)
class Slice:
    """The part of a forward pass that has to run again."""

    context: Context
    nodes: frozenset[Node]
    edges: Sequence[Edge]
    """Where the rest of the loss reads it."""
    until: int
    """The latest clock time at which it was computed or handed on."""
    redraws: bool = True

    @cached_property
    def routes(self) -> list[Route]:
        return [route for edge in self.edges for route in routes(self.context.flow, edge) if route]

    @cached_property
    def events(self) -> set[Event]:
        running = self.context.failing_event.ancestry if self.context.failing_event else []
        handing_on = {use.event for route in self.routes for use in route}
        found = making(self.context.flow, self.nodes) | handing_on
        return {event for event in found if event.time <= self.until and event not in running and not event.loop}

    @cached_property
    def stacks(self) -> list[Stack]:
        made = [node.stack for node in sorted(self.nodes, key=lambda node: node.serial) if node.stack]
        keeping = (event for event in self.events if event.binds or event.stores or event.changes)
        return list(dict.fromkeys([*made, *(event.stack for event in sorted(keeping, key=lambda event: event.order))]))

    def places(self, through: Stack, depth: int) -> list[Place]:
        """Its code in one function call: the one at this depth of this stack."""
        home, code = self.context.code.place(through[depth]), self.context.code
        frames = (stack[depth] for stack in self.stacks if len(stack) > depth and stack[:depth] == through[:depth])
        found = (place for place in map(code.place, dict.fromkeys(frames)) if place.scope is home.scope)
        return sorted(found, key=lambda place: place.span) or [home]

    def draws(self, places: Sequence[Place]) -> dict[Syntax, str]:
        """The calls there that must not run again, each with a name for its result."""
        uses = [use for place in places for event in self.context.executions(place) for use in event.uses]
        plain = [use for use in uses if use.form == "call" and not use.value.nodes]
        kept = {use: "draw" for use in plain if not self.redraws and _draws(use) and not any(map(_draws, use.parts))}
        leaves = [use for use in plain if use.value.is_live and not any(part.value.is_live for part in use.parts)]
        leaves = [use for use in leaves if use.value.kind == "tensor" and not use.value.optimizers and use.event.binds]
        kept = {use: name for use, name in kept.items() if not any(use.event is leaf.event for leaf in leaves)}
        kept.update({use: f"raw_{min(use.event.binds)}" for use in leaves})
        return {self.context.place_of(use).node: name for use, name in kept.items()}

    @property
    def is_random(self) -> bool:
        return bool(self.context.flow.effects(self.events, "random")) or not self.context.flow


def _draws(use: Use) -> bool:
    began = max((part.order for part in use.parts), default=use.order)
    called = (
        event for child in use.event.children if began < child.order < use.order for event in child.with_callees()
    )
    return use.draws or any(("random", 0) in event.effects for event in called)


def into_loop(piece: Slice, first: Stack, assumes: str) -> Iterator[Candidate]:
    """For a value that is made ahead of the loop that reads it."""
    context = piece.context
    depth = fork_depth(first, context.fault.stack)
    places, running = piece.places(first, depth), context.failing(depth)
    readers = (consumer.stack for consumer, producer in piece.edges if consumer is not producer)
    frames = [stack[depth] for stack in readers if len(stack) > depth and stack[:depth] == first[:depth]]
    uses = [use for use in map(context.code.place, frames) if not any(place.whole.holds(use) for place in places)]
    for loop in map(running.at, running.loops if places[0].scope is running.scope else ()):
        inside = [use for use in uses if loop.holds(use)] or [running]
        ahead = [place for place in places if place.precedes(loop)]
        for chain in _chains(context, ahead, loop):
            body = [running.at(statement) for statement in running.source.body(running.source.block_of(loop.node))]
            for point in dict.fromkeys([*(_first_reader(chain, body, use) for use in inside[:1]), body[0]]):
                yield from _at(piece, chain, point, False, "in the loop", assumes)


def after_step(piece: Slice, step: Stack, ends: Sequence[Place], assumes: str) -> Iterator[Candidate]:
    """`ends` are statements of the step's function, behind each of which the weights are new."""
    context, depth = piece.context, min(fork_depth(stack, step) for stack in piece.stacks)
    stepping, failing = context.code.place(step[depth]), context.failing(min(depth, len(context.fault.stack) - 1))
    places, source = [place for place in piece.places(step, depth) if place.precedes(stepping)], stepping.source
    for end in ends if places and places[0].scope is stepping.scope else ():
        is_ahead = failing.scope is end.scope and end.precedes(failing)
        within = end.at(source.common_block(end.node, *(place.node for place in places)))
        block = source.common_block(end.node, failing.node) if is_ahead else within.node
        later = [end.at(statement) for statement in source.body(block) if end.precedes(end.at(statement))]
        holder = end.at(source.member(block, end.node) or end.node)
        if chain := list(filter(within.holds, chain_for(context, places, later[0] if is_ahead else holder))):
            point = _first_reader(chain, later, failing) if is_ahead else holder
            yield from _at(piece, chain, point, not is_ahead, f"after the step on {stepping.where}", assumes)


def _ahead_of(context: Context, point: Place) -> list[Statement]:
    """A block that trains is taken apart, since only single statements of it can run again."""
    training = [place.node for place in training_places(context) if place.source is point.source]
    return slices.ahead_of(point.source, point.statement, training)


def chain_for(context: Context, places: Sequence[Place], point: Place) -> list[Place]:
    """The whole statements ahead of the point that these places need. None of them may train or build a network."""
    earlier = _ahead_of(context, point)
    made = [statement for statement in earlier if any(map(point.at(statement).holds, places))]
    chain = [point.at(statement) for statement in slices.with_starting_values(point.source, made, earlier)]
    return chain if _can_repeat(context, chain) else []


def _chains(context: Context, places: Sequence[Place], point: Place) -> list[list[Place]]:
    """With their conditions and first values; or else bare, since those may have had their day."""
    whole, bare = chain_for(context, places, point), list(dict.fromkeys(place.whole for place in places))
    is_possible = bare != whole and all(forms.is_simple(place.node) for place in bare) and _can_repeat(context, bare)
    is_in_a_loop = any(
        not point.at(loop).holds(point) and not trains(context, point.at(loop))
        for place in bare
        for loop in place.loops
    )
    return [chain for chain in (whole, bare if is_possible and not is_in_a_loop else []) if chain]


def _can_repeat(context: Context, chain: list[Place]) -> bool:
    events = (event for statement in chain for event in context.executions(statement))
    return not any(trains(context, statement) for statement in chain) and not context.flow.effects(events, "builds")


def _first_reader(chain: list[Place], body: list[Place], use: Place) -> Place:
    outputs = {name for statement in chain for name in names.writes(use.source, statement.node)}
    reading = (
        statement
        for statement in body
        if statement.holds(use) or names.touches(names.reads(use.source, statement.node), outputs)
    )
    return next(reading, body[0])


def _at(piece: Slice, chain: list[Place], point: Place, after: bool, where: str, assumes: str) -> Iterator[Candidate]:
    """A move leaves no dead store, so it comes first. A function that reads the first result needs the copy."""
    source, statements = point.source, [statement.statement for statement in chain]
    others = [*_ahead_of(piece.context, point), *([point.statement] if after else [])]
    known = _read_by_callees(piece.context, chain, point) | set(statements).difference(others)
    staying = slices.still_needed(source, statements, others, known)
    draws = piece.draws(chain)
    for kept in dict.fromkeys(map(frozenset, (staying, statements))):
        rewrite = recompute(source, statements, kept, point.statement, after, draws)
        title = f"compute {lines(chain)} {'again ' * bool(kept)}{where}"
        title += ", with the same random numbers" * ("draw" in draws.values())
        yield candidate(title, [(point, rewrite)], assumes)


def _read_by_callees(context: Context, chain: list[Place], point: Place) -> set[Statement]:
    """The statements whose result another function reads before the point is first reached."""
    own = {event: statement.statement for statement in chain for event in context.executions(statement)}
    reached = min((event.order for event in context.executions(point)), default=0)
    early = itertools.takewhile(lambda use: use.order < reached, context.flow.uses)
    return {own[use.source] for use in early if use.source in own and own.keys().isdisjoint(use.event.ancestry)}
