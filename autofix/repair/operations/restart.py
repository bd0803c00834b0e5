"""Starts a sum, a list or a state afresh for every update, by running its initialiser again."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from autofix_transforms import own_functions, statements
from autofix_transforms.analysis import forms, names, slices
from autofix_transforms.copy import clone_value, copy_container
from autofix_transforms.cut import detach_after
from autofix_transforms.restart import reset_after, reset_first, start_in_loop

from autofix.flow.carrying import Store, companions
from autofix.flow.evidence import NoEvidence
from autofix.model.edit import Candidate
from autofix.model.flow import Event, Use
from autofix.model.graph import Variable, spell
from autofix.model.wording import listed
from autofix.repair.code import Place, candidate
from autofix.repair.context import Context
from autofix.repair.holders import shapes
from autofix.repair.operations.transplant import Transplant
from autofix.repair.points import training_places, update_statement

_MOST_WAYS = 3


@dataclass(frozen=True)
class Reset:
    name: str
    lines: tuple[statements.Line, ...]
    original: Place | None = None
    """The statement that these lines repeat, if it stands in the same function."""


def restart(context: Context, stores: Sequence[Store], assumes: str) -> Iterator[Candidate]:
    yield from _from_a_copy(context, stores)
    yield from _keeping_the_log(context, stores)
    yield from _unguarded(context, stores, assumes)
    yield from _where_it_is_filled(context, stores, assumes)
    lists, counts = companions(context.flow, context.failing_event, stores)
    for depth in reversed(range(len(context.fault.stack))):
        update = _around_the_filling(context, update_statement(context, depth), stores)
        counts = [store for store in counts if _is_a_divisor(context, store, update)]
        for group in dict.fromkeys(map(tuple, ([*stores, *lists], [*stores, *lists, *counts], stores))):
            ways = [list(_resets(context, store, depth, group)) for store in group]
            for choice in range(min(max(map(len, ways)), _MOST_WAYS) if ways and all(ways) else 0):
                yield from _placed(update, [way[min(choice, len(way) - 1)] for way in ways], assumes)


def restart_by_name(context: Context, carriers: Sequence[Variable], assumes: str) -> Iterator[Candidate]:
    """Without taps: empty the lists that the loss reads, and repeat each variable's first assignment."""
    for depth in reversed(range(len(context.fault.stack))):
        update, held = (
            update_statement(context, depth),
            shapes(carrier for carrier in carriers if carrier.depth == depth),
        )
        read = {
            name
            for one in [update.node, *slices.feeding(update.source, context.failing(depth).node)]
            for name in names.reads(update.source, one)
        }
        lengths = {variable.text: variable.length for variable in context.variables("list", depth=depth)}
        lists = [name for name in lengths if name in held or (name in read and lengths[name] in map(lengths.get, held))]
        resets = [Reset(name, tuple(statements.written(f"{name}.clear()"))) for name in lists]
        for start in map(update.at, update.source.simple_statements(update.scope)):
            for name in held.keys() & set(start.assigned) - {*lists, *names.reads(start.source, start.node)}:
                if update.loops and start.precedes(update.at(update.loops[0])):
                    resets.append(
                        Reset(name, tuple(statements.lift(start.source, start.statement, comments=False)), start)
                    )
        yield from _placed(update, resets, assumes) if resets else ()


def restart_in_each_call(context: Context, stores: Sequence[Store], assumes: str) -> Iterator[Candidate]:
    """At the top of the method that advances it. The first value may need nothing but the object itself."""
    keeping, lines = context.place_of(stores[0].keeper), []
    for store in stores:
        start = context.place_of(store.start) if store.start else keeping
        targets = [target for target in names.targets(start.node) if names.last_name(target) == store.read.name]
        value = forms.given_to(start.node, targets[0]) if targets and start is not keeping else None
        own = names.parameters(keeping.scope)[:1]
        if value is None or not all(
            names.touches([start.at(load).text], own) for load in forms.values_read(start.source, value)
        ):
            return
        lines.append(f"{start.at(targets[0]).text} = {start.at(value).text}")
    first = statements.first_in(keeping.source, keeping.scope)
    rewrite = statements.insert_before(keeping.source, first, statements.written(*lines))
    yield candidate(f"reset {context.place_of(stores[0].read).quote} in every call", [(keeping, rewrite)], assumes)


def _around_the_filling(context: Context, update: Place, stores: Sequence[Store]) -> Place:
    """Several updates may use what was gathered once. The reset then follows their loop."""
    keepers = [context.place_of(event) for store in stores for event in store.keeper.ancestry]
    for loop in map(update.at, update.loops if any(keeper.scope is update.scope for keeper in keepers) else ()):
        if any(map(loop.holds, keepers)):
            break
        update = loop
    return update


def _unguarded(context: Context, stores: Sequence[Store], assumes: str) -> Iterator[Candidate]:
    """Every iteration comes by the initialiser, but a condition lets only the first one in."""
    starts = [context.place_of(event) for store in stores if store.start for event in store.start.ancestry[::-1]]
    for guard in dict.fromkeys(start.at(guard) for start in starts for guard in forms.guards(start.source, start.node)):
        tests = [event for event in context.executions(guard) if context.place_of(event) == guard]
        is_passed = any(stores[0].keeper.order < event.order < stores[0].read.order for event in tests)
        if (
            is_passed
            and not context.flow.effects(context.executions(guard), "builds", "backward")
            and forms.is_if(guard.node)
        ):
            rewrite = statements.unwrap(guard.source, guard.node)
            yield candidate(f"drop the condition on {guard.where}", [(guard, rewrite)], assumes)


def _where_it_is_filled(context: Context, stores: Sequence[Store], assumes: str) -> Iterator[Candidate]:
    """One call fills the whole list and returns it, so that call should also begin it."""
    if len(stores) != 1 or not stores[0].is_filled or _starts_with_entries(stores[0]) or not context.failing_event:
        return
    keeper, identity = stores[0].keeper, stores[0].read.value.identity
    own = [
        use
        for event in context.flow.events
        if event.call == keeper.call
        for use in event.uses
        if use.value.identity == identity
    ]
    is_running = any(
        context.place_of(event).scope is context.place_of(keeper).scope for event in context.failing_event.ancestry
    )
    if (
        own
        and not is_running
        and forms.is_return(context.place_of(own[-1].event).node)
        and context.place_of(keeper).loops
    ):
        held = context.place_of(own[0])
        rewrite = statements.insert_before(
            held.source, statements.first_in(held.source, held.scope), statements.written(f"{held.text} = []")
        )
        if "." in held.text and own[-1].value.shape and own[-1].value.shape[0] == "list":
            yield candidate(f"start {held.quote} afresh in every call", [(held, rewrite)], assumes)


def _keeping_the_log(context: Context, stores: Sequence[Store]) -> Iterator[Candidate]:
    """The script resets this sum itself now and then, or averages it behind the loop: only its graph must go."""
    update = update_statement(context, len(context.fault.stack) - 1)
    reads = [context.place_of(store.read) for store in stores if store.read.value.kind == "tensor"]
    if not (
        context.call.repeats and update.loops and len(reads) == len(stores) == 1 and reads[0].scope is update.scope
    ):
        return
    source, name, loop = update.source, reads[0].text, update.at(update.loops[0])
    others = [update.at(statement) for statement in source.simple_statements(update.scope)]
    resets = [
        other
        for other in others
        if loop.holds(other) and name in other.assigned and name not in names.reads(source, other.node)
    ]
    means = [other for other in others if loop.precedes(other) and name in forms.dividends(source, other.node)]
    if resets or means:
        assumes = f"`{name}` adds the losses up for a log, and each update is meant to use only the latest"
        rewrite = detach_after(source, update.statement, {name: ()}, context.style)
        yield candidate(f"detach `{name}` after {update.where}", [(update, rewrite)], assumes)


def _is_a_divisor(context: Context, store: Store, update: Place) -> bool:
    """A count that ends a loop must go on counting."""
    reading = context.place_of(store.read)
    is_test = reading.text in forms.loop_tests(update.source, update.node)
    return reading.text in forms.divisors(reading.source, reading.statement) and not is_test


def _placed(update: Place, resets: list[Reset], assumes: str) -> Iterator[Candidate]:
    source, held = update.source, list(dict.fromkeys(reset.name for reset in resets))
    code = [line for lines in dict.fromkeys(reset.lines for reset in resets) for line in lines]
    declaring = (update, statements.declare_global(source, update.statement, held))
    what, loop = listed(f"`{name}`" for name in held), next(iter(update.loops), None)
    if loop and source.block(update.node) is loop.body:
        originals = [reset.original.statement for reset in resets if reset.original]
        if len(originals) == len(resets):
            rewrite = start_in_loop(source, list(dict.fromkeys(originals)), loop, held)
            yield candidate(f"start {what} afresh in every iteration", [(update, rewrite)], assumes)
        # Ahead of the forward, since a validation leaves a state too.
        rewrite = reset_first(source, loop, code)
        yield candidate(f"reset {what} at the start of every iteration", [declaring, (update, rewrite)], assumes)
    if not forms.is_return(update.node):
        rewrite = reset_after(source, update.statement, code, held)
        yield candidate(f"reset {what} after the update", [declaring, (update, rewrite)], assumes)


def _resets(context: Context, store: Store, depth: int, group: Sequence[Store]) -> Iterator[Reset]:
    name = _name(context, store, depth)
    if name is None:
        return
    start = store.start
    outer = [event for event in start.ancestry if _can_repeat(context, event, store)] if start else []
    held = {other.read.name for other in group}
    outer = [event for event in outer if event is start or event.binds <= held]
    own = [event for event in outer if context.place_of(event).scope is context.failing(depth).scope]
    for event in own:
        yield from _repeated(context, event, store, name, depth, held)
    if store.is_filled and not _starts_with_entries(store):
        yield Reset(name, tuple(statements.written(f"{name}.clear()")))
        return
    yield from _by_its_class(context, store, name)
    for event in (event for event in outer if event not in own):
        yield from _repeated(context, event, store, name, depth, held)


def _starts_with_entries(store: Store) -> bool:
    first = (
        use.value
        for use in (store.start.uses if store.start else ())
        if use.value.identity == store.read.value.identity
    )
    return any(value.length for value in first)


def _name(context: Context, store: Store, depth: int) -> str | None:
    if store.is_filled:
        # A variable that the loop itself sets may not exist yet where the reset goes.
        running, paths = context.failing(depth), context.paths_to(store.read.value.identity, depth)
        rebound = {name for loop in running.loops[:1] for name in names.binds(running.source, loop)}
        home, module = context.place_of(store.read), store.read.span.file.stem
        is_imported = module in names.imported(running.source) and store.read.form == "name"
        is_global = names.scope_of(home.source, home.node, store.read.name) is home.source.module
        through_module = f"{module}.{store.read.name}" if is_imported and is_global else None
        return next(map(spell, sorted(paths, key=lambda path: path[0][1] in rebound)), through_module)
    if store.owner:
        owner = context.name_of(store.owner, depth)
        return owner and f"{owner}.{store.read.name}"
    reading, running = context.place_of(store.read), context.failing(depth)
    homes = {names.scope_of(place.source, place.node, store.read.name) for place in (reading, running)}
    return store.read.name if len(homes) == 1 and homes <= {running.scope, running.source.module} else None


def _can_repeat(context: Context, event: Event, store: Store) -> bool:
    place = context.place_of(event)
    values = (
        forms.given_to(place.node, target)
        for target in names.targets(place.node)
        if names.last_name(target) == store.read.name
    )
    if event is store.start and any(value and not forms.calls_in(place.source, value) for value in values):
        return True
    if store.owner and any(use.form == "call" and use.value.identity == store.owner for use in event.uses):
        return False  # it makes the whole object
    return not context.flow.effects([event], "builds") and not any(map(place.holds, training_places(context)))


def _repeated(context: Context, event: Event, store: Store, name: str, depth: int, held: set[str]) -> Iterator[Reset]:
    place, running = context.place_of(event), context.failing(depth)
    targets = names.targets(place.node)
    target = next((target for target in targets if names.last_name(target) == store.read.name), None)
    value = forms.given_to(place.node, target) if target and event is store.start else None
    if event is store.start and store.is_filled and target is None:
        return
    with suppress(NoEvidence):
        moved = Transplant(context, depth)
        if place.scope is not running.scope:
            moved.resolve(use for use in event.uses if not value or place.at(value).holds(context.place_of(use)))
        if value and (len(targets) > 1 or place.scope is not running.scope):
            code = [*moved.lines(), *statements.written(f"{name} = {moved.spelled(place.at(value))}")]
        elif len(targets) > 1 and not all(names.last_name(other) in held for other in targets):
            return
        else:
            moved.chain[place] = None
            code = moved.lines()
        is_movable = (
            place.scope is running.scope and not running.at(running.loops[0]).holds(place) if running.loops else False
        )
        yield Reset(name, tuple(code), place if is_movable and event is store.start and not store.owner else None)


def _by_its_class(context: Context, store: Store, name: str) -> Iterator[Reset]:
    """A method that the script has forgotten to call, or the value in the body of the class."""
    keeping = context.place_of(store.keeper)
    owner = forms.class_around(keeping.source, keeping.node) if store.owner else None
    for method in own_functions.setters(keeping.source, owner, store.read.name) if owner else ():
        arguments = own_functions.arguments_elsewhere(keeping.source, method)
        if method is not keeping.scope and method.name.value != "__init__" and arguments is not None:
            yield Reset(name, tuple(statements.written(f"{name.rpartition('.')[0]}.{method.name.value}({arguments})")))
    if owner and (value := own_functions.class_default(keeping.source, owner, store.read.name)):
        yield Reset(name, tuple(statements.written(f"{name} = {value}")))


def _is_a_default(read: Use, place: Place) -> bool:
    caller = read.source if read.name in names.parameters(place.scope) and read.source is read.event.parent else None
    return caller is not None and all(use.value.identity != read.value.identity for use in caller.uses)


def _from_a_copy(context: Context, stores: Sequence[Store]) -> Iterator[Candidate]:
    """`x = start` looks like a fresh start, but `x += ...` then changes `start` itself."""
    for read in (store.read for store in stores):
        event, origin = read.event, context.place_of(read)
        if read.value.kind == "container" and _is_a_default(read, origin):
            assumes = f"every call is meant to start from the same default for {origin.quote}"
            first = statements.first_in(origin.source, origin.scope)
            rewrite = statements.insert_before(
                origin.source, first, statements.written(f"{read.name} = {read.name}.copy()")
            )
            yield candidate(f"start from a copy of {origin.quote}", [(origin, rewrite)], assumes)
        is_alias = forms.is_assignment(origin.statement) and forms.value_of(origin.statement) is origin.node
        earlier = [other for other in context.flow.changers(read.value.identity) if other.order < event.order]
        is_through_alias = read.value.kind == "tensor" or any(
            use.name in event.binds for one in earlier for use in one.uses
        )
        if is_alias and earlier and is_through_alias:
            assumes = f"every iteration is meant to start from the same {origin.quote}"
            copying = clone_value if read.value.kind == "tensor" else copy_container
            yield candidate(
                f"start from a copy of {origin.quote}", [(origin, copying(origin.source, origin.node))], assumes
            )
