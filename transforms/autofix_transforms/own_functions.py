"""Finds functions of the project that an edit may call, though the run never did. Only a run shows what they do."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import libcst as cst

from autofix_transforms import edits, statements
from autofix_transforms.analysis import forms, names
from autofix_transforms.analysis.source import Source, Statement


class Detacher(NamedTuple):
    name: str
    importing: edits.Rewrite
    branches: bool
    """It may handle values of several types."""


def detachers(source: Source, block: cst.CSTNode, prefix: str = "") -> Iterator[Detacher]:
    """Functions of one argument that detach something and return."""
    for function in forms.functions_in(source, block):
        cuts = any(part.attr.value in ("detach", "data") for part in source.find(function, cst.Attribute))
        takes_one = len([name for name in names.parameters(function) if name != "self"]) == 1
        if cuts and takes_one and forms.returns_in(source, function):
            branches = any(source.find(function, kind) for kind in (cst.If, cst.IfExp, cst.Try, cst.Match))
            yield Detacher(prefix + function.name.value, [], branches)


def imported_detachers(source: Source, load: Callable[[str], Source | None]) -> Iterator[Detacher]:
    for statement in source.body(source.module):
        for module, prefix in _imported(statement):
            other = load(module)
            for found in detachers(other, other.module, prefix) if other else ():
                yield _reachable(source, statement, found, module)


def _imported(statement: cst.CSTNode) -> Iterator[tuple[str, str]]:
    """Each module that it imports, with the prefix of that module's names here."""
    if isinstance(statement, cst.Import):
        yield from ((one.evaluated_name, f"{one.evaluated_alias or one.evaluated_name}.") for one in statement.names)
    elif isinstance(statement, cst.ImportFrom) and (module := names.dotted(statement.module)):
        yield "." * len(statement.relative) + module, ""


def _reachable(source: Source, statement: Statement, found: Detacher, module: str) -> Detacher:
    if not isinstance(statement, cst.ImportFrom) or isinstance(statement.names, cst.ImportStar):
        return found
    for alias in statement.names:
        if alias.evaluated_name == found.name:
            return found._replace(name=alias.evaluated_alias or found.name)
    line = statements.written(f"from {module} import {found.name}")
    return found._replace(importing=statements.insert_after(source, statement, line))


def setters(source: Source, owner: cst.ClassDef, attribute: str) -> Iterator[cst.FunctionDef]:
    """The methods that give an attribute a value which does not come from the one before."""
    for method in forms.functions_in(source, owner.body):
        state = {f"{receiver}.{attribute}" for receiver in names.parameters(method)[:1]}
        if state & (names.writes(source, method.body) - names.reads(source, method.body)):
            yield method


def arguments_elsewhere(source: Source, method: cst.FunctionDef) -> str | None:
    """Nothing if the method needs no argument, or else what the file passes to it from outside the class."""
    if all(parameter.default for parameter in method.params.params[1:]):
        return ""
    for call in names.calls(source, source.module, method.name.value):
        if not any(names.touches(names.reads(source, argument), ["self"]) for argument in call.args):
            return ", ".join(source.code(argument).rstrip(", ") for argument in call.args)
    return None


def class_default(source: Source, owner: cst.ClassDef, attribute: str) -> str | None:
    values = (
        forms.value_of(line) for line in source.body(owner.body) if attribute in map(names.dotted, names.targets(line))
    )
    return next((source.code(value) for value in values if value), None)
