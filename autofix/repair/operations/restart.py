"""Starts a sum, a list or a state afresh for every update, by running its initialiser again."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from autofix_transforms import statements
from autofix_transforms.analysis import forms, names, slices
from autofix_transforms.cut import detach_after
from autofix_transforms.restart import reset_after, reset_first, start_in_loop

from autofix.flow.carrying import Store, companions
from autofix.model.edit import Candidate
from autofix.model.graph import Variable
from autofix.model.wording import listed
from autofix.repair.code import Place, candidate
from autofix.repair.context import Context
from autofix.repair.holders import shapes
from autofix.repair.operations.initialisers import Reset, resets_of
from autofix.repair.operations.restart_at_source import from_a_copy, unguarded, where_it_is_filled
from autofix.repair.points import update_statement

_MOST_WAYS = 3


def restart(context: Context, stores: Sequence[Store], assumes: str) -> Iterator[Candidate]:
    yield from from_a_copy(context, stores)
    yield from _keeping_the_log(context, stores)
    yield from unguarded(context, stores, assumes)
    yield from where_it_is_filled(context, stores, assumes)
    lists, counts = companions(context.flow, context.failing_event, stores)
    for depth in reversed(range(len(context.fault.stack))):
        update = _around_the_filling(context, update_statement(context, depth), stores)
        counts = [store for store in counts if _is_a_divisor(context, store, update)]
        for group in dict.fromkeys(map(tuple, ([*stores, *lists], [*stores, *lists, *counts], stores))):
            ways = [list(resets_of(context, store, depth, group)) for store in group]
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


def _around_the_filling(context: Context, update: Place, stores: Sequence[Store]) -> Place:
    """Several updates may use what was gathered once. The reset then follows their loop."""
    keepers = [context.place_of(event) for store in stores for event in store.keeper.ancestry]
    for loop in map(update.at, update.loops if any(keeper.scope is update.scope for keeper in keepers) else ()):
        if any(map(loop.holds, keepers)):
            break
        update = loop
    return update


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
