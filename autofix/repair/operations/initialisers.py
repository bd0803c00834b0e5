"""The lines that give a store its first value again, as one of the running functions would write them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from autofix_transforms import own_functions, statements
from autofix_transforms.analysis import forms, names

from autofix.flow.carrying import Store
from autofix.flow.evidence import NoEvidence
from autofix.model.flow import Event
from autofix.model.graph import spell
from autofix.repair.code import Place
from autofix.repair.context import Context
from autofix.repair.operations.transplant import Transplant
from autofix.repair.points import trains


@dataclass(frozen=True)
class Reset:
    name: str
    lines: tuple[statements.Line, ...]
    original: Place | None = None
    """The statement that these lines repeat, if it stands in the same function."""


def resets_of(context: Context, store: Store, depth: int, group: Sequence[Store]) -> Iterator[Reset]:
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
    if store.is_filled and not starts_with_entries(store):
        yield Reset(name, tuple(statements.written(f"{name}.clear()")))
        return
    yield from _by_its_class(context, store, name)
    for event in (event for event in outer if event not in own):
        yield from _repeated(context, event, store, name, depth, held)


def starts_with_entries(store: Store) -> bool:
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
    return not context.flow.effects([event], "builds") and not trains(context, place)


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
