"""Makes the code that begins or fills a store start it afresh, where the training loop need not change."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from autofix_transforms import statements
from autofix_transforms.analysis import forms, names
from autofix_transforms.copy import clone_value, copy_container

from autofix.flow.carrying import Store
from autofix.model.edit import Candidate
from autofix.model.flow import Use
from autofix.repair.code import Place, candidate
from autofix.repair.context import Context
from autofix.repair.operations.initialisers import starts_with_entries


def from_a_copy(context: Context, stores: Sequence[Store]) -> Iterator[Candidate]:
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


def _is_a_default(read: Use, place: Place) -> bool:
    caller = read.source if read.name in names.parameters(place.scope) and read.source is read.event.parent else None
    return caller is not None and all(use.value.identity != read.value.identity for use in caller.uses)


def unguarded(context: Context, stores: Sequence[Store], assumes: str) -> Iterator[Candidate]:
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


def where_it_is_filled(context: Context, stores: Sequence[Store], assumes: str) -> Iterator[Candidate]:
    """One call fills the whole list and returns it, so that call should also begin it."""
    if len(stores) != 1 or not stores[0].is_filled or starts_with_entries(stores[0]) or not context.failing_event:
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
