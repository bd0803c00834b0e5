"""The places where a value can be detached: where it is made, handed on, used, or between two updates."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

import libcst as cst
from autofix_transforms.analysis import names, slices
from autofix_transforms.detach import Shape, detach_after, detach_in_layers, detach_value

from autofix.flow.frontier import Frontier
from autofix.model.edit import Candidate
from autofix.model.graph import Stack, Variable, fork_depth, spell
from autofix.model.wording import listed
from autofix.repair.code import Change, Place, candidate, lines
from autofix.repair.context import Context

_SEQUENCES = ("tuple", "list", "deque", "either")
_CONTAINERS = (*_SEQUENCES, "dict")
_MOST_GUESSES = 6


def shapes(variables: Iterable[Variable], by_key: bool = False) -> dict[str, Shape]:
    """Each variable's name without its trailing indices, and the containers that those go through."""
    found: dict[str, Shape] = {}
    for variable in variables:
        length = len(variable.path)
        while variable.path[length - 1][0] in (_SEQUENCES if by_key else _CONTAINERS):
            length -= 1
        found.setdefault(spell(variable.path[:length]), tuple(kind for kind, _ in variable.path[length:]))
    return found


def shape_of(name: str | None, known: dict[str, Shape]) -> Shape | None:
    """`self.state` in a method that has returned is found again as `model.state`."""
    if name in known or name is None or "." not in name:
        return known.get(name or "")
    return next((shape for other, shape in known.items() if other.endswith(name[name.rindex(".") :])), None)


def _detach_load(load: Place, shape: Shape, style: str) -> Change:
    node = load.node
    while shape and isinstance(outer := load.source.parent(node), cst.Subscript) and outer.value is node:
        node, shape = outer, shape[1:]
    return load, detach_value(load.source, node, style, shape)


def _titled(loads: Sequence[Place], where: str, changes: Iterable[Change], assumes: str) -> Candidate:
    return candidate(f"detach {listed(each.quote for each in loads)} {where}, on {lines(loads)}", changes, assumes)


def at_use(context: Context, frontier: Frontier, assumes: str) -> Iterator[Candidate]:
    stacks = list(dict.fromkeys((consumer.stack, producer.stack) for consumer, producer in frontier.edges))
    stacks = [pair for pair in stacks if all(pair)]
    for level in range(max((len(used) - fork_depth(used, made) for used, made in stacks), default=0)):
        known: dict[Place, Shape] = {}
        guessed: dict[str | None, list[Place]] = {}
        for used, made in stacks:
            depth = min(fork_depth(used, made) + level, len(used) - 1)
            use, source = context.code.place(used[depth]), context.code.forked(used, made)[1]
            held = shapes(each for each in frontier.holders() if each.depth == depth or len(each.path) > 1)
            derived = slices.derived(source.source, source.statement, use.node) if level == 0 else set()
            if level == 0 and source.node is not use.node and use.holds(source) and isinstance(source.node, cst.Call):
                known[source] = ()
                continue
            for load in operands(use):
                name = names.dotted(load.node)
                if (shape := shape_of(name, held)) is not None:
                    known[load] = shape
                elif level or names.touches([name or ""], derived):
                    guessed.setdefault(name, []).append(load)
        options = [known] if known else []
        options += [{**known, **dict.fromkeys(loads, ())} for loads in list(guessed.values())[:_MOST_GUESSES]]
        for option in options:
            changes = [_detach_load(load, shape, context.style) for load, shape in option.items()]
            yield _titled(list(option), "where it is used", changes, assumes)


def operands(use: Place) -> list[Place]:
    """The names that an expression reads, but for the functions it calls and the values it has detached already."""
    found = []
    for load in use.loads():
        outer = use.source.parent(load.node)
        is_called = isinstance(outer, cst.Call) and outer.func is load.node
        is_cut = (
            names.last_name(outer) in ("detach", "item", "size", "backward") or names.last_name(load.node) == "data"
        )
        taker = use.source.parent(outer) if isinstance(outer, cst.Arg) else None
        gives_shape = isinstance(taker, cst.Call) and names.last_name(taker.func).endswith("_like")
        if (
            not is_called
            and not is_cut
            and not gives_shape
            and names.dotted(load.node) not in ("torch", "F", "self", "True", "False", "None")
        ):
            found.append(load)
    return found


def at_source(
    context: Context, stacks: Sequence[Stack], holders: Sequence[Variable], assumes: str
) -> Iterator[Candidate]:
    """From the function that holds the loop inwards, all the stacks at once."""
    known = shapes(holders)
    failing = context.fault.stack
    for level in range(max((len(stack) - fork_depth(stack, failing) for stack in stacks), default=0)):
        frames = dict.fromkeys(stack[min(fork_depth(stack, failing) + level, len(stack) - 1)] for stack in stacks)
        places = [context.code.place(frame) for frame in frames]
        title = f"detach {listed(each.subject for each in places)} where it is made, on {lines(places)}"
        ways = [_ways_to_detach(place, known, context.style) for place in places]
        for choice in range(max(map(len, ways))):
            yield candidate(title, [each[min(choice, len(each) - 1)] for each in ways], assumes)


def _ways_to_detach(made: Place, known: dict[str, Shape], style: str) -> list[Change]:
    source, statement = made.source, made.statement
    assigned = [name for target in names.targets(statement) if (name := names.dotted(target))]
    held = {name: shape for name in assigned if (shape := shape_of(name, known)) is not None}
    value = getattr(statement, "value", None)
    if isinstance(statement, cst.Assign) and len(names.targets(statement)) > 1:
        guesses = [{name: shape} for name in reversed(assigned) for shape in ((), ("tuple",))]
        return [(made, detach_after(source, statement, each, style)) for each in ([held] if held else guesses)]
    if held and value is not None:
        return [(made, detach_value(source, value, style, *held.values()))]
    if any(other.startswith(f"{name}.") for name in assigned for other in known):
        return [(made, [])]  # it builds the object that holds the tensor
    if isinstance(made.node, cst.BaseExpression) and not isinstance(source.parent(made.node), cst.Expr):
        stored = value if isinstance(made.node, cst.Subscript) and made.node in names.targets(statement) else None
        return [(made, detach_value(source, stored or made.node, style))]
    values = stored_values(made.at(statement))
    return [(made, detach_value(source, each.node, style)) for each in values] or [(made, [])]


def stored_values(store: Place) -> list[Place]:
    node = store.node
    if isinstance(node, cst.Expr):
        return [store.at(arg.value) for arg in node.value.args] if isinstance(node.value, cst.Call) else []
    return [store.at(node.value)] if isinstance(node, (cst.Assign, cst.AugAssign, cst.Return)) and node.value else []


def stores(context: Context, holders: Iterable[Variable]) -> list[tuple[Place, int]]:
    """The statements of the running functions that put something into these variables, each with its frame's depth."""
    found: dict[Place, int] = {}
    for depth, text in dict.fromkeys((each.depth, each.text) for each in holders):
        running = context.code.place(context.fault.stack[depth])
        for statement in running.source.simple_statements(running.loops[-1] if running.loops else running.scope):
            receivers = [names.dotted(names.root(target)) for target in names.targets(statement)]
            if isinstance(statement, cst.Expr) and isinstance(statement.value, cst.Call) and statement.value.args:
                receivers.append(names.dotted(names.root(statement.value)))
            if any(name and names.is_within(text, name) for name in receivers) and names.loads(
                running.source, statement
            ):
                found[running.at(statement)] = depth
    return list(found.items())


def at_store(context: Context, holders: Sequence[Variable], assumes: str) -> Iterator[Candidate]:
    """Detach what a statement puts away for later, leaving its other uses alone."""
    live: dict[Place, Shape] = {}
    singles: list[dict[Place, Shape]] = []
    for store, depth in stores(context, holders):
        tensors = shapes(context.variables("tensor", depth=depth))
        own = {names.dotted(names.root(target)) for target in names.targets(store.node)}
        values = stored_values(store)
        loads = [load for value in values for load in operands(value) if names.dotted(load.node) not in own]
        found = {load: shape for load in loads if (shape := tensors.get(names.dotted(load.node) or "")) is not None}
        live.update(found)
        singles.append(found)
        singles.extend({value: ()} for value in values if value.loads())
    for option in [live, *singles[:_MOST_GUESSES]]:
        if option:
            changes = [_detach_load(load, shape, context.style) for load, shape in option.items()]
            yield _titled(list(option), "where it is stored", changes, assumes)


def update_statement(context: Context, depth: int) -> Place:
    """In one frame: the statement that steps for the failing call, if it stands beside it, else the call's own."""
    stack = context.fault.stack
    running = context.code.place(stack[depth])
    anchor = running.at(running.statement)
    for update in context.survey.consumers(context.call.index)[:1]:
        if update.stack[:depth] == stack[:depth] and len(update.stack) > depth:
            step = context.code.place(update.stack[depth])
            member = running.source.member(running.source.block(running.statement), step.node)
            if member is not None and anchor.precedes(step) and not isinstance(member, cst.Return):
                anchor = running.at(member)
    return anchor


def between_updates(context: Context, holders: Sequence[Variable]) -> Iterator[tuple[Place, dict[str, Shape]]]:
    """Statements after which the carried variables can be rebound, each with those variables."""
    for depth in reversed(range(len(context.fault.stack))):
        anchor = update_statement(context, depth)
        here = [each for each in holders if each.depth == depth]
        # Entries numbered by layer are detached all together, so that the repair holds for any number of layers.
        found = shapes(
            here, by_key=not all(key.isdigit() for each in here for kind, key in each.path if kind == "dict")
        )
        held = {name: shape for name, shape in found.items() if "deque" not in shape and is_carried(anchor, name)}
        if held and len(held) <= 2 * _MOST_GUESSES and not isinstance(anchor.node, cst.Return):
            yield _in_its_branch(anchor, held), held


def _in_its_branch(anchor: Place, held: Iterable[str]) -> Place:
    """A state that only one branch of the loop sets may not exist in a configuration that takes the other."""
    source, loop = anchor.source, next(iter(anchor.loops), None)
    setters = [each for each in source.simple_statements(loop) if names.binds(source, each) & set(held)] if loop else []
    for outer in source.ancestry(source.common_block(*setters)) if setters else ():
        if source.contains(outer, anchor.node):
            break
        if isinstance(outer, cst.BaseSuite) and isinstance(source.parent(outer), (cst.If, cst.Else)):
            return anchor.at(source.body(outer)[-1])
    return anchor


def at_update(context: Context, holders: Sequence[Variable], assumes: str) -> Iterator[Candidate]:
    for anchor, held in between_updates(context, holders):
        yield from _in_every_layer(context, anchor, held, assumes)
        title = f"detach {listed(f'`{name}`' for name in held)} after {anchor.where}"
        # The run does not tell a named tuple from a plain one, nor whether it also holds other things than tensors.
        for kind in ("tuple", "namedtuple", "mixed-namedtuple") if ("tuple",) in held.values() else ("tuple",):
            typed = {name: (kind,) if shape == ("tuple",) else shape for name, shape in held.items()}
            rewrite = detach_after(anchor.source, anchor.statement, typed, context.style)
            yield candidate(title, [(anchor, rewrite)], assumes)


def _in_every_layer(context: Context, anchor: Place, held: dict[str, Shape], assumes: str) -> Iterator[Candidate]:
    """A loop also holds for another number of layers."""
    parts = [found for name in held if (found := re.fullmatch(r"([\w.]+)\[(\d+)\]\.(\w+)", name))]
    if len(parts) == len(held) and len({each[1] for each in parts}) == 1 and len({each[2] for each in parts}) > 1:
        layers, attributes = parts[0][1], {each[3]: held[each[0]] for each in parts}
        rewrite = detach_in_layers(anchor.source, anchor.statement, layers, attributes, context.style)
        title = f"detach {listed(f'`{name}`' for name in attributes)} in each layer of `{layers}` after {anchor.where}"
        yield candidate(title, [(anchor, rewrite)], assumes)


def is_carried(running: Place, name: str) -> bool:
    """Whether a name can bring a value from one iteration to the next."""
    root = re.split(r"[.\[]", name)[0]
    if any(root in names.binds(running.source, loop) for loop in running.loops):
        return any(slices.is_carried(running.source, root, loop) for loop in running.loops)
    declared: list[cst.Global | cst.Nonlocal] = [*running.source.find(running.scope, cst.Global)]
    declared += running.source.find(running.scope, cst.Nonlocal)
    if isinstance(running.scope, cst.FunctionDef) and root not in {
        item.name.value for each in declared for item in each.names
    }:
        is_local = root in names.binds(running.source, running.scope) or root in names.parameters(running.scope)
        return root != name or not is_local or bool(running.loops)
    return True
