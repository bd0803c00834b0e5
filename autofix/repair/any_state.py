"""Detaching a state so that the edit also holds where another configuration gives it another type."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import libcst as cst
from autofix_transforms import edits, statements
from autofix_transforms.analysis import names
from autofix_transforms.analysis.source import Source, Statement

from autofix.flow.evidence import NoEvidence
from autofix.flow.frontier import Frontier
from autofix.model.edit import Candidate
from autofix.model.graph import Frame, Node, Variable, fork_depth
from autofix.model.wording import listed
from autofix.repair import detaching
from autofix.repair.code import Place, candidate
from autofix.repair.context import Context

_MOST_HELPERS = 3


def may_vary(context: Context, frontier: Frontier) -> bool:
    """Whether the state comes out of a module or a branch that the script chooses, as between an LSTM and a GRU."""
    own = [node for node in frontier.region if node.stack in frontier.sources]
    weights = {leaf for node in own for child in node.children for leaf in (child, *child.children) if leaf.built}
    inside = (frame for stack in frontier.sources for frame in stack[fork_depth(stack, context.fault.stack) + 1 :])
    return any(_is_chosen(context, leaf) for leaf in weights) or any(
        _is_in_branch(context.code.place(each)) for each in inside
    )


def _is_chosen(context: Context, leaf: Node) -> bool:
    places = [context.code.place(frame) for frame in leaf.built]
    callees = [place.value.node.func for place in places if isinstance(place.value.node, cst.Call)]
    is_named = bool(callees) and names.last_name(callees[-1]) in (leaf.module, "__init__")
    return not is_named or any(map(_is_in_branch, places)) or not all(map(_is_plain_name, callees))


def _is_plain_name(callee: cst.BaseExpression) -> bool:
    return bool(names.dotted(callee)) or names.last_name(callee) == "__init__"


def _is_in_branch(place: Place) -> bool:
    source = place.source
    around = (each for each in source.ancestry(place.node) if source.scope(each) is place.scope)
    return any(
        isinstance(each, (cst.If, cst.IfExp, cst.Match, cst.Dict, cst.Lambda))
        and "__name__" not in names.reads(source, getattr(each, "test", each))
        for each in around
    )


def of_either_type(context: Context, frontier: Frontier) -> tuple[Context, Frontier]:
    """The same, with each holder of the state marked as a tensor or a tuple of tensors."""
    holders = set(frontier.holders())

    def marked(variable: Variable) -> Variable:
        if variable not in holders:
            return variable
        path = variable.path[:-1] if variable.path[-1][0] == "tuple" else variable.path
        return replace(variable, path=(*path, ("either", "0")))

    graph = replace(frontier.graph, variables=tuple(map(marked, frontier.graph.variables)))
    return replace(context, fault=replace(context.fault, graph=graph)), replace(frontier, graph=graph)


def by_own_helper(context: Context, holders: Sequence[Variable], assumes: str) -> Iterator[Candidate]:
    for anchor, held in detaching.between_updates(context, holders):
        needs_types = any("either" in shape for shape in held.values())
        helpers = [helper for helper in _helpers(context, anchor, holders) if helper[2] or not needs_types]
        for name, importing, _ in helpers[:_MOST_HELPERS]:
            calls = statements.written(*(f"{each} = {name}({each})" for each in held))
            rewrite = edits.together([importing, statements.insert_after(anchor.source, anchor.statement, calls)])
            title = f"detach {listed(f'`{each}`' for each in held)} with `{name}` after {anchor.where}"
            yield candidate(title, [(anchor, rewrite)], assumes)


def _helpers(context: Context, anchor: Place, holders: Sequence[Variable]) -> Iterator[tuple[str, edits.Rewrite, bool]]:
    """The project's functions that may detach a value: how to call each, its import, and whether it has branches."""
    source = anchor.source
    yield from ((each.name.value, [], _branches(source, each)) for each in _detachers(source, source.module))
    for statement in source.body(source.module):
        for module, prefix in _imported(statement):
            other = _module(context, anchor.path, module)
            for function in _detachers(other, other.module) if other else ():
                assert other is not None
                name, importing = _name_for(source, statement, prefix, function.name.value, module)
                yield name, importing, _branches(other, function)
    for frame in dict.fromkeys(frame for each in holders for frame in each.stack):
        yield from _methods(context, anchor, frame)


def _methods(context: Context, anchor: Place, frame: Frame) -> Iterator[tuple[str, edits.Rewrite, bool]]:
    inside = context.code.place(frame)
    owner = next((each for each in inside.source.ancestry(inside.node) if isinstance(each, cst.ClassDef)), None)
    depth = len(context.fault.stack) - 1
    objects = [each.text for each in context.variables("network", "part", depth=depth) if len(each.path) == 1]
    for method in _detachers(inside.source, owner.body) if owner else ():
        for receiver in ["self"] if owner and anchor.source.contains(owner, anchor.node) else objects[:1]:
            yield f"{receiver}.{method.name.value}", [], _branches(inside.source, method)


def _detachers(source: Source, block: cst.CSTNode) -> Iterator[cst.FunctionDef]:
    for function in source.body(block):
        if isinstance(function, cst.FunctionDef) and source.find(function, cst.Return):
            cuts = any(each.attr.value in ("detach", "data") for each in source.find(function, cst.Attribute))
            if cuts and len([name for name in names.parameters(function) if name != "self"]) == 1:
                yield function


def _branches(source: Source, function: cst.FunctionDef) -> bool:
    return any(source.find(function, kind) for kind in (cst.If, cst.IfExp, cst.Try, cst.Match))


def _imported(statement: cst.CSTNode) -> Iterator[tuple[str, str]]:
    """Each module that it imports, with the prefix of that module's names here."""
    if isinstance(statement, cst.Import):
        yield from (
            (each.evaluated_name, f"{each.evaluated_alias or each.evaluated_name}.") for each in statement.names
        )
    elif isinstance(statement, cst.ImportFrom) and (module := names.dotted(statement.module)):
        yield "." * len(statement.relative) + module, ""


def _module(context: Context, importer: Path, module: str) -> Source | None:
    relative = Path(*module.strip(".").split(".")).with_suffix(".py")
    for folder in importer.parents[:3]:
        with suppress(NoEvidence):
            if (source := context.code.source(folder / relative)).data:
                return source
    return None


def _name_for(source: Source, statement: Statement, prefix: str, name: str, module: str) -> tuple[str, edits.Rewrite]:
    if prefix or not isinstance(statement, cst.ImportFrom) or isinstance(statement.names, cst.ImportStar):
        return prefix + name, []
    for alias in statement.names:
        if alias.evaluated_name == name:
            return alias.evaluated_alias or name, []
    return name, statements.insert_after(source, statement, statements.written(f"from {module} import {name}"))
