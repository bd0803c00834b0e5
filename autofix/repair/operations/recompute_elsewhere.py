"""Computes an old value again where it is read: in another function, in a property, or from inputs kept in lists."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from autofix_transforms import edits, statements
from autofix_transforms.analysis import forms, names
from autofix_transforms.as_property import as_property, into_method, stored_attribute
from autofix_transforms.drop_memo import drop_memo, memo_of
from autofix_transforms.recompute import drop_variable, loop_over, looped_entry

from autofix.flow.evidence import NoEvidence
from autofix.flow.routes import Route
from autofix.model.edit import Candidate
from autofix.model.flow import Event, Use
from autofix.model.graph import Stack, below, fork_depth
from autofix.repair.code import Change, Place, candidate, lines
from autofix.repair.context import Context
from autofix.repair.operations.recompute import Slice, chain_for
from autofix.repair.operations.transplant import Transplant


def memo(piece: Slice) -> Place | None:
    """The code that a function runs only the first time that it is asked."""
    context = piece.context
    inside = (frame for stack in piece.stacks for frame in stack[fork_depth(stack, context.fault.stack) :][::-1])
    for place in map(context.code.place, inside):
        if guard := memo_of(place.source, place.node):
            tests = context.executions(place.at(guard)) if forms.is_if(guard) else []
            if not tests or any(piece.until < event.time <= context.now for event in tests):
                return place
    return None


def storing_methods(piece: Slice) -> list[tuple[Stack, int]]:
    """The calls that kept the value on an object and have returned since, innermost first."""
    context, found = piece.context, {}
    for stack in reversed(piece.stacks):
        for depth in reversed(range(fork_depth(stack, context.fault.stack) + 1, len(stack))):
            place = context.code.place(stack[depth])
            stores = stored_attribute(place.source, place.statement) or any(
                "." in name for name in names.writes(place.source, place.statement)
            )
            if forms.class_around(place.source, place.node) and (stores or stack[depth].function == "__init__"):
                found[stack[:depth], place.scope] = stack, depth
    return sorted(found.values(), key=lambda pair: -pair[1])


def at_every_call(piece: Slice, assumes: str) -> Iterator[Candidate]:
    if made := memo(piece):
        yield candidate(f"compute {made.subject} at every call", [(made, drop_memo(made.source, made.node))], assumes)


def in_its_class(piece: Slice, assumes: str) -> Iterator[Candidate]:
    context = piece.context
    for stack, depth in storing_methods(piece):
        places, made = piece.places(stack, depth), context.code.place(stack[depth])
        source, nodes, draws = made.source, [place.node for place in places], piece.draws(places)
        if context.flow.effects((event for place in places for event in context.executions(place)), "builds"):
            continue
        yield candidate(f"make {made.subject} a property", [(made, as_property(source, nodes, draws))], assumes)
        owner = made.at(forms.class_around(source, made.node) or made.node)
        for use in filter(owner.holds, map(context.code.place, piece.edges[0][0].stack)):
            title = f"compute {made.subject} afresh before {use.where}"
            yield candidate(title, [(made, into_method(source, nodes, use.node, draws))], assumes)


def where_it_is_read(piece: Slice, assumes: str) -> Iterator[Candidate]:
    """From each function that handed it on, outermost first, into each that is running, innermost first."""
    context = piece.context
    running = context.failing_event.ancestry if context.failing_event else []
    for route in piece.routes[:1]:
        homes = {event.call: event for use in route for event in use.event.ancestry if event.time <= piece.until}
        for here in reversed(running):
            for home in sorted(homes.values(), key=lambda event: len(event.stack)):
                with suppress(NoEvidence):
                    yield from _transplanted(piece, route, home, here, assumes)
                with suppress(NoEvidence):
                    yield from _list_rebuilt(piece, route, home, here, assumes)


def _transplanted(piece: Slice, route: Route, home: Event, here: Event, assumes: str) -> Iterator[Candidate]:
    context, depth = piece.context, len(here.stack) - 1
    read = [use for use in route if use.event.call == here.call and use.order > _left(piece, route)]
    entry = _entry(context, read, depth)
    stored = (use for use in route if use.form == "attribute" and use.source and use.source.call == home.call)
    taken = next((use for use in read if use.value.kind == "tensor" or not entry), None) or next(stored, None)
    if taken is None or (home.call == here.call and not entry):
        return
    same = (use for use in route if use.value.identity == taken.value.identity and use.order < taken.order)
    given = [use for use in same if use.event.call == home.call and use.event.time <= piece.until]
    if not given:
        return
    result, reader = context.place_of(given[-1]), context.place_of(taken)
    index = reader.source.code(reader.node.slice[0]) if entry and forms.is_item(reader.node) else ""
    moved = Transplant(context, depth, entry, index)
    is_stored = any(attribute for _, attribute in given[-1].event.stores) and not entry
    _take_slice(piece, moved, given[-1], is_stored)
    code, value, changes = moved.lines(), moved.spelled(result), list[Change]()
    if index:
        changes.append(
            (reader, edits.replace(reader.source, reader.node, value if edits.is_atom(result.node) else f"({value})"))
        )
    elif not is_stored and value != reader.text:
        if not (names.dotted(reader.node) or forms.is_item(reader.node)):
            raise NoEvidence("it arrives as the result of a call, which cannot be assigned to")
        code += statements.written(f"{reader.text} = {value}")
    if moved.lists and forms.is_for(loop := reader.loops[0]):
        changes.append((reader, loop_over(reader.source, loop, reader.text, moved.lists)))
    for point in _points(context, depth, reader if taken.event.call == here.call else None, bool(entry)):
        placed = [*changes, (point, statements.insert_before(point.source, point.statement, code) if code else [])]
        title = f"compute {lines([*moved.chain, result])} again before {point.where}"
        for unused in _without_the_list(result, reader) if index or moved.lists else ():
            yield candidate(title, [*placed, unused], assumes)
        yield candidate(title, placed, assumes)


def _list_rebuilt(piece: Slice, route: Route, home: Event, here: Event, assumes: str) -> Iterator[Candidate]:
    """The loss reads a whole list of results, and the inputs of each are kept in lists beside it."""
    context, depth = piece.context, len(here.stack) - 1
    read = [use for use in route if use.event.call == here.call and use.event.time > piece.until]
    given = [use for use in route if use.event.call == home.call and use.value.kind == "tensor" and use.event.changes]
    if not (read and given and read[0].value.shape == ("list",) and read[0].form in ("name", "attribute")):
        return
    steps = (step for path in context.paths_to(given[-1].value.identity, depth) for step in path)
    moved = Transplant(context, depth, next((key for kind, key in steps if kind == "list"), ""))
    result, reader = context.place_of(given[-1]), context.place_of(read[0])
    one = replace(piece, nodes=frozenset(below(piece.edges[0][1:]) & piece.nodes), edges=piece.edges[:1])
    _take_slice(one, moved, given[-1], is_stored=False)
    body = [*moved.lines(), *statements.written(f"{reader.text}.append({moved.spelled(result)})")]
    if moved.lists:
        lists = ", ".join(moved.lists.values())
        header = f"for {', '.join(moved.lists)} in {f'zip({lists})' if len(moved.lists) > 1 else lists}:"
        code = [*statements.written(f"{reader.text} = []", header), *statements.indented(reader.source, body)]
        title = f"compute {lines([*moved.chain, result])} again for each entry, before {reader.where}"
        yield candidate(title, [(reader, statements.insert_before(reader.source, reader.statement, code))], assumes)


def _take_slice(piece: Slice, moved: Transplant, result: Use, is_stored: bool) -> None:
    """The statements of the result's own function call that lead to it."""
    context, last = piece.context, result.event
    events = {outer for event in piece.events for outer in event.ancestry if outer.call == last.call}
    own = [event for event in events if event.order < last.order] + [last] * is_stored
    places = [context.place_of(event) for event in own]
    if places and moved.entry is None:
        places = chain_for(context, places, context.place_of(last)) + [context.place_of(last)] * is_stored
    if (own and not places) or context.flow.effects(own, "builds", "backward", "step"):
        raise NoEvidence("it cannot be taken apart from an update")
    moved.take(places, own)
    moved.resolve(result.with_parts())


def _without_the_list(result: Place, reader: Place) -> Iterator[Change]:
    """Nothing may read the list of results any more."""
    loop = next(filter(forms.is_for, reader.loops), None)
    looped = looped_entry(loop, reader.text) if loop else None
    holder = reader.node.value if forms.is_item(reader.node) else looped and looped[1]
    if holder and result.scope is reader.scope:
        unused = drop_variable(result.source, reader.at(holder).text, result.statement, holder)
        yield from [(result, unused)] if isinstance(unused, list) else []


def _left(piece: Slice, route: Route) -> int:
    """When the value was last put away."""
    keeping = (
        use for use in route if use.event in piece.events and (use.event.binds or use.event.stores or use.event.changes)
    )
    return max((use.order for use in keeping if not use.event.made or use is route[0]), default=route[0].order)


def _entry(context: Context, read: list[Use], depth: int) -> str | None:
    """The tensor's position in the list that the loop takes it from, one at a time."""
    tensor = next((use for use in read if use.value.kind == "tensor"), None)
    if tensor is None or not (tensor.form == "item" or (tensor.source and tensor.source.loop)):
        return None
    steps = (step for path in context.paths_to(tensor.value.identity, depth) for step in path)
    return next((key for kind, key in steps if kind == "list"), None)


def _points(context: Context, depth: int, reader: Place | None, at_reader: bool) -> Iterator[Place]:
    """Inside whatever repeats: ahead of the reader, or else at its top."""
    running = context.failing(depth)
    if reader and at_reader:
        yield reader.whole
        return
    source = running.source
    function = [running.scope] if forms.is_function(running.scope) else []
    for repeated in list[forms.Syntax](running.loops or function):
        reading = source.member(source.block_of(repeated), reader.node) if reader else None
        yield from map(running.at, dict.fromkeys([*filter(None, [reading]), statements.first_in(source, repeated)]))
