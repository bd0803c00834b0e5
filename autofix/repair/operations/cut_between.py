"""Detaches the variables that carry a state, between one update and the next iteration."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from autofix_transforms import edits, own_functions, statements
from autofix_transforms.analysis import forms, names
from autofix_transforms.analysis.source import Source
from autofix_transforms.cut import detach_after, detach_in_layers

from autofix.flow.evidence import NoEvidence
from autofix.flow.frontier import Frontier
from autofix.flow.routes import routes
from autofix.model.edit import Candidate
from autofix.model.flow import Shape
from autofix.model.graph import Node, Variable, spell
from autofix.model.wording import listed
from autofix.repair.code import Place, candidate
from autofix.repair.context import Context
from autofix.repair.holders import shapes
from autofix.repair.points import update_statement

_MOST_VARIABLES = 12
_MOST_HELPERS = 3


def cut_between(context: Context, carriers: Sequence[Variable], assumes: str) -> Iterator[Candidate]:
    for depth in reversed(range(len(context.fault.stack))):
        here = [carrier for carrier in carriers if carrier.depth == depth] or _globals(context, carriers, depth)
        # Entries numbered by layer are detached all together, so that the repair holds for any number of layers.
        by_key = not all(key.isdigit() for carrier in here for kind, key in carrier.path if kind == "dict")
        held = {name: _as_seen(context, name, shape, depth) for name, shape in shapes(here, by_key).items()}
        depths = {name: {shapes([carrier], by_key).get(name) for carrier in here} - {None} for name in held}
        held = {
            name: shape if len(depths[name]) == 1 else ("nested",)
            for name, shape in held.items()
            if "deque" not in shape
        }
        anchor = update_statement(context, depth)
        if held and len(held) <= _MOST_VARIABLES and (depth or anchor.loops) and not forms.is_return(anchor.node):
            anchor = _in_its_branch(anchor, held)
            yield from _by_own_helper(context, anchor, held, here, assumes)
            yield from _in_every_layer(context, anchor, here, assumes)
            title = f"detach {listed(f'`{name}`' for name in held)} after {anchor.where}"
            yield candidate(
                title, [(anchor, detach_after(anchor.source, anchor.statement, held, context.style))], assumes
            )


def _globals(context: Context, carriers: Sequence[Variable], depth: int) -> list[Variable]:
    """The module's own variables that this function could name, though it does not."""
    running, top = context.failing(depth), context.failing(0)
    if running.source is not top.source or top.scope is not top.source.module:
        return []
    outer = (carrier for carrier in carriers if carrier.depth == 0)
    return [one for one in outer if names.scope_of(top.source, running.node, one.path[0][1]) is top.scope]


def _as_seen(context: Context, name: str, shape: Shape, depth: int) -> Shape:
    """A tuple may also hold other things than tensors."""
    if shape not in (("tuple",), ("namedtuple",)):
        return shape
    values = (use.value for use in context.flow.uses if use.value.kind == "container" and use.value.shape is None)
    is_mixed = any(context.name_of(value.identity, depth) == name for value in values)
    return (f"mixed-{shape[0]}",) if is_mixed else shape


def _in_its_branch(anchor: Place, held: Iterable[str]) -> Place:
    """A state that only one branch of the loop sets may not exist in a configuration that takes the other."""
    source = anchor.source
    inside = [statement for loop in anchor.loops[:1] for statement in source.simple_statements(loop)]
    setting = [statement for statement in inside if names.binds(source, statement) & set(held)]
    branch = forms.branch_around(source, source.common_block(*setting), anchor.node) if setting else None
    return anchor.at(source.body(branch)[-1]) if branch else anchor


def _in_every_layer(context: Context, anchor: Place, carriers: list[Variable], assumes: str) -> Iterator[Candidate]:
    """A loop also holds for another number of layers."""
    layers, attributes = defaultdict(set), {}
    for carrier in carriers:
        last = max((place for place, (kind, _) in enumerate(carrier.path) if kind == "attribute"), default=0)
        if last < 2 or not carrier.path[last - 1][1].isdigit():
            return
        layers[spell(carrier.path[: last - 1])].add(carrier.path[last - 1])
        attributes[carrier.path[last][1]] = tuple(kind for kind, _ in carrier.path[last + 1 :])
    (holder, members), *others = layers.items()
    if len(members) > 1 and not others:
        rewrite = detach_in_layers(anchor.source, anchor.statement, holder, attributes, context.style)
        title = f"detach {listed(f'`{name}`' for name in attributes)} in each layer of `{holder}` after {anchor.where}"
        yield candidate(title, [(anchor, rewrite)], assumes)


def _by_own_helper(
    context: Context, anchor: Place, held: dict[str, Shape], carriers: list[Variable], assumes: str
) -> Iterator[Candidate]:
    needs_types = any("either" in shape for shape in held.values())
    found = [helper for helper in _helpers(context, anchor, carriers) if helper.branches or not needs_types]
    for helper in found[:_MOST_HELPERS]:
        calls = statements.written(*(f"{name} = {helper.name}({name})" for name in held))
        declaring = statements.declare_global(anchor.source, anchor.statement, held)
        rewrite = edits.together(
            [helper.importing, declaring, statements.insert_after(anchor.source, anchor.statement, calls)]
        )
        title = f"detach {listed(f'`{name}`' for name in held)} with `{helper.name}` after {anchor.where}"
        yield candidate(title, [(anchor, rewrite)], assumes)


def _helpers(context: Context, anchor: Place, carriers: list[Variable]) -> Iterator[own_functions.Detacher]:
    yield from own_functions.detachers(anchor.source, anchor.source.module)
    yield from own_functions.imported_detachers(anchor.source, partial(_module, context, anchor.path))
    networks = context.variables("network", "part", depth=carriers[0].depth)
    for inside in map(context.code.place, dict.fromkeys(frame for carrier in carriers for frame in carrier.stack)):
        if owner := forms.class_around(inside.source, inside.node):
            objects = [network.text for network in networks if len(network.path) <= 2]
            for receiver in ["self"] if inside.at(owner).holds(anchor) else objects[:1]:
                yield from own_functions.detachers(inside.source, owner.body, f"{receiver}.")


def _module(context: Context, importer: Path, module: str) -> Source | None:
    relative = Path(*module.strip(".").split(".")).with_suffix(".py")
    for folder in importer.parents[:3]:
        with suppress(NoEvidence):
            if (source := context.code.source(folder / relative)).data:
                return source
    return None


def of_any_type(context: Context, frontier: Frontier, carriers: list[Variable]) -> list[Variable] | None:
    """Where the script chooses what makes the state, as between an LSTM and a GRU, the edit must hold for both."""
    own = [node for node in frontier.region if node.stack in frontier.sources]
    weights = {leaf for node in own for child in node.children for leaf in (child, *child.children) if leaf.built}
    found = (use for edge in frontier.edges for route in routes(context.flow, edge) for use in route)
    inside = [context.place_of(use) for use in found if use.event.time <= frontier.boundary]
    chosen = (place for place in inside if place.scope is not context.failing(-1).scope)
    if not any(_is_chosen(context, leaf) for leaf in weights) and not any(
        forms.is_conditional(place.source, place.node) for place in chosen
    ):
        return None
    paths = (carrier.path[:-1] if carrier.path[-1][0] == "tuple" else carrier.path for carrier in carriers)
    return [replace(carrier, path=(*path, ("either", "0"))) for carrier, path in zip(carriers, paths, strict=True)]


def _is_chosen(context: Context, leaf: Node) -> bool:
    places = [context.code.place(frame) for frame in leaf.built]
    callees = [place.value.node.func for place in places if forms.is_call(place.value.node)]
    is_named = bool(callees) and names.last_name(callees[-1]) in (leaf.module, "__init__")
    is_plain = all(names.dotted(callee) or names.last_name(callee) == "__init__" for callee in callees)
    return not (is_named and is_plain) or any(forms.is_conditional(place.source, place.node) for place in places)
