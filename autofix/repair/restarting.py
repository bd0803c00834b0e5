"""Starts a carried state afresh for every batch, as the script starts it at first."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst
from autofix_transforms.analysis import names, slices
from autofix_transforms.analysis.source import Source
from autofix_transforms.clone import clone_value
from autofix_transforms.reset_accumulator import reset_after, reset_first

from autofix.flow.frontier import Frontier
from autofix.model.edit import Candidate, Option
from autofix.model.graph import Variable, spell
from autofix.model.wording import listed
from autofix.repair import carried, detaching
from autofix.repair.code import Place, candidate
from autofix.repair.context import Context

_ASSUMES = "the batches are independent, so each starts from a fresh state"


class _Resetter(NamedTuple):
    method: Place
    name: str
    returns: bool
    """It returns the first value, and does not store it."""


def option(context: Context, frontier: Frontier) -> Option:
    carriers, found = carried.carriers_of(context, frontier), carried.option(context, frontier, None)

    def candidates() -> Iterator[Candidate]:
        yield from _from_a_copy(context, carriers)
        for depth in reversed(range(len(context.fault.stack))):
            update, here = (
                detaching.update_statement(context, depth),
                [each for each in carriers if each.depth == depth],
            )
            for resets in _initialisers(context, update, here):
                yield from _placed(update, resets, list(detaching.shapes(here)))

    answer = "Start it afresh: the batches are independent."
    return Option(found.finding, candidates, answer, found.question)


def _placed(update: Place, resets: list[str], held: list[str]) -> Iterator[Candidate]:
    title = f"run {listed(f'`{line}`' for line in resets)} for every batch"
    source, loop = update.source, next(iter(update.loops), None)
    if loop and source.block(update.node) is loop.body:  # ahead of it, since a validation leaves a state too
        yield candidate(title, [(update, reset_first(source, loop, resets))], _ASSUMES)
    if not isinstance(update.node, cst.Return):
        yield candidate(title, [(update, reset_after(source, update.statement, resets, held))], _ASSUMES)


def _initialisers(context: Context, update: Place, carriers: list[Variable]) -> Iterator[list[str]]:
    """Guesses at the lines that gave the carriers their first values."""
    source, held = update.source, list(detaching.shapes(carriers))
    earlier = [
        each
        for each in source.simple_statements(update.scope)
        if update.loops and update.at(each).precedes(update.at(update.loops[0])) and "\n" not in source.code(each)
    ]
    values = {name: value for each in earlier for name, value in _assigned(source, each) if name in held}
    if held and len(values) == len(held):
        yield list(dict.fromkeys(values.values()))
    resetters = {each: found for each in carriers if (found := _resetter(context, each))}
    if calls := _calls(resetters):
        yield calls
    starts = {
        name: _first_value(context, each) for each in carriers for name in detaching.shapes([each]) if "." in name
    }
    if starts and all(starts.values()):
        yield [f"{name} = {value}" for name, value in starts.items()]


def _assigned(source: Source, statement: cst.CSTNode) -> Iterator[tuple[str | None, str]]:
    """Each name that it sets without reading it, with a line that sets it so again."""
    if not isinstance(statement, cst.Assign):
        return
    targets, values = names.targets(statement), names.unpack(statement.value)
    for place, name in enumerate(map(names.dotted, targets)):
        if name not in names.reads(source, statement):
            is_paired = len(values) == len(targets) > 1
            yield name, f"{name} = {source.code(values[place])}" if is_paired else source.code(statement)


def _first_value(context: Context, carrier: Variable) -> str | None:
    """What a constructor or a class body gives the attribute, if that needs none of their local names."""
    attribute = [key for kind, key in carrier.path if kind == "attribute"][-1]
    for made in map(context.code.place, reversed(carrier.stack)):
        source = made.source
        owner = next((each for each in source.ancestry(made.node) if isinstance(each, cst.ClassDef)), None)
        for start in source.find(owner, cst.Assign) if owner else ():
            scope = source.scope(start)
            local = {*names.parameters(scope), *(names.binds(source, scope) if scope is not source.module else ())}
            is_start = [names.last_name(target) for target in names.targets(start)] == [attribute]
            if is_start and scope is not made.scope and not names.touches(names.reads(source, start.value), local):
                return source.code(start.value)
    return None


def _from_a_copy(context: Context, carriers: list[Variable]) -> Iterator[Candidate]:
    """`x = start` looks like a fresh start, but `x += ...` then changes `start` itself."""
    held = detaching.shapes(carriers)
    for write in (
        context.code.place(frame) for stack in dict.fromkeys(each.stack for each in carriers) for frame in stack
    ):
        source, repeated = write.source, write.loops[-1] if write.loops else write.scope
        for name in names.writes(source, write.statement):
            for alias in (
                each for each in slices.definitions(source, name, write.node) if isinstance(each, cst.Assign)
            ):
                origin = write.at(alias.value)
                named = names.dotted(origin.node)
                if named not in names.writes(source, repeated) and detaching.shape_of(named, held) == ():
                    assumes = f"every iteration is meant to start from the same {origin.quote}"
                    changes = [(origin, clone_value(source, origin.node))]
                    yield candidate(f"start from a copy of {origin.quote}", changes, assumes)


def _resetter(context: Context, carrier: Variable) -> _Resetter | None:
    """The method that gives this attribute its first value, in the class whose forward pass advances it."""
    attributes = [key for kind, key in carrier.path if kind == "attribute"]
    state = f"self.{attributes[-1]}" if attributes else ""
    for made in map(context.code.place, reversed(carrier.stack if state else ())):
        source = made.source
        owner = next((each for each in source.ancestry(made.node) if isinstance(each, cst.ClassDef)), None)
        methods = [each for each in source.find(owner, cst.FunctionDef) if each is not made.scope] if owner else []
        setters = [
            each for each in methods if state in names.writes(source, each.body) - names.reads(source, each.body)
        ]
        if setter := next((each for each in setters if each.name.value != "__init__"), None):
            return _Resetter(made.at(setter), setter.name.value, returns=False)
        starts = [
            each for method in setters for each in source.find(method, cst.Assign) if state in names.binds(source, each)
        ]
        makers = {names.dotted(each.value.func) for each in starts if isinstance(each.value, cst.Call)}
        if maker := next((each for each in methods if f"self.{each.name.value}" in makers), None):
            return _Resetter(made.at(maker), maker.name.value, returns=True)
    return None


def _calls(resetters: dict[Variable, _Resetter]) -> list[str]:
    lines: dict[str, None] = {}
    for carrier, resetter in resetters.items():
        last = max(place for place, (kind, _) in enumerate(carrier.path) if kind == "attribute")
        called, arguments = f"{spell(carrier.path[:last])}.{resetter.name}", _arguments(resetter)
        if arguments is None:
            return []
        target = f"{spell(carrier.path[: last + 1])} = " if resetter.returns else ""
        lines[f"{target}{called}({arguments})"] = None
    return list(lines)


def _arguments(resetter: _Resetter) -> str | None:
    """What the script passes to the method elsewhere, if that reads no `self`."""
    method = resetter.method
    if len(names.parameters(method.node)) <= 1:
        return ""
    for call in method.at(method.source.module).calls(resetter.name):
        if not any(names.touches(names.reads(method.source, arg), ["self"]) for arg in call.args):
            return ", ".join(method.source.code(arg).rstrip(", ") for arg in call.args)
    return None
