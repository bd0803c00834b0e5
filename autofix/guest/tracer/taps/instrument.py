"""Compiles the user's files with a call before each statement and around each expression. No position moves."""

from __future__ import annotations

import ast
import os
from typing import Any, NamedTuple

AT, TAP, LEAVE = "__autofix_at__", "__autofix_tap__", "__autofix_leave__"

_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp)
_FORMS = (
    (ast.Name, "name"),
    (ast.Attribute, "attribute"),
    (ast.Subscript, "item"),
    (ast.Call, "call"),
    ((ast.List, ast.Tuple, ast.Dict, *_COMPREHENSIONS), "display"),
    ((ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp), "operation"),
)
_UNTOUCHED = ("annotation", "returns", "decorator_list", "pattern", "type_params")
_BLOCKS = ("body", "orelse", "finalbody")


class Expression(NamedTuple):
    position: tuple[Any, ...]
    form: str
    """One of `_FORMS`, `member` for a comprehension's or lambda's own name, or `target` for the `x` of `x += y`."""
    name: str
    outer: int
    """The expression around it, or -1."""


class Statement(NamedTuple):
    position: tuple[Any, ...]
    binds: list[str]
    stores: list[tuple[int, str]]
    """The expression whose object it stores into, and the attribute. An item has none."""


expressions: list[Expression] = []
statements: list[Statement] = []
owners: dict[int, int] = {}
"""By an attribute's expression: that of its object."""


def instrumented(tree: ast.Module, file: str) -> ast.Module:
    tree.body = _Instrumenter(os.path.realpath(file)).block(tree.body)
    return tree


def _call(function: str, at: ast.AST, *arguments: Any) -> Any:
    given = [
        argument if isinstance(argument, ast.AST) else ast.copy_location(ast.Constant(argument), at)
        for argument in arguments
    ]
    name = ast.copy_location(ast.Name(function, ast.Load()), at)
    return ast.copy_location(ast.Call(name, given, []), at)  # type: ignore[arg-type]


def _line(value: Any) -> ast.stmt:
    return ast.copy_location(ast.Expr(value), value)


def _comes_first(node: ast.stmt) -> bool:
    is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_text or (isinstance(node, ast.ImportFrom) and node.module == "__future__")


def _as_load(target: Any) -> Any:
    """None where reading the target a second time could run code."""
    if isinstance(target, ast.Name):
        return ast.copy_location(ast.Name(target.id, ast.Load()), target)
    owner = _as_load(target.value) if isinstance(target, ast.Attribute) else None
    return owner and ast.copy_location(ast.Attribute(owner, target.attr, ast.Load()), target)


class _Instrumenter:
    def __init__(self, file: str) -> None:
        self._file, self._function = file, "<module>"
        self._statement = Statement((), [], [])
        self._members: frozenset[str] = frozenset()

    def _position(self, node: Any) -> tuple[Any, ...]:
        # A tree that another tool has rewritten, as pytest does, may lack the ends.
        ends = node.end_lineno or node.lineno, node.end_col_offset or node.col_offset
        return self._file, self._function, node.lineno, ends[0], node.col_offset, ends[1]

    def block(self, body: list[ast.stmt]) -> list[ast.stmt]:
        return [line for node in body for line in ([node] if _comes_first(node) else self._lines(node))]

    def _lines(self, node: Any) -> list[ast.stmt]:
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
            self._definition(node)
            return [node]
        number, self._statement = len(statements), Statement(self._position(node), [], [])
        statements.append(self._statement)
        ahead = [_line(_call(AT, node, number, False))]
        if isinstance(node, ast.AugAssign) and (load := _as_load(node.target)):
            ahead.append(_line(self._expression(load, -1, form="target")))
        self._fields(node, -1)
        for holder in (node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())):
            for name in _BLOCKS:
                if hasattr(holder, name):
                    setattr(holder, name, self.block(getattr(holder, name)))
        if isinstance(node, (ast.For, ast.AsyncFor, ast.While)):
            node.body.insert(0, _line(_call(AT, node, number, True)))
        return [*ahead, node]

    def _definition(self, node: Any) -> None:
        if isinstance(node, ast.ClassDef):
            for member in node.body:
                if isinstance(member, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
                    self._definition(member)
            return
        outer, self._function = self._function, node.name
        text = node.body[:1] if _comes_first(node.body[0]) else []
        if body := self.block(node.body[len(text) :]):
            leaving = [_line(_call(LEAVE, node.body[-1]))]
            node.body = [*text, ast.copy_location(ast.Try(body, [], [], leaving), node.body[0])]
        self._function = outer

    def _fields(self, node: Any, outer: int) -> None:
        for name, value in ast.iter_fields(node):
            if name in _UNTOUCHED or (name in _BLOCKS and isinstance(value, list)):
                continue
            if name == "func" and isinstance(value, ast.Attribute):  # a tap here would move the call's position
                value.value = self._expression(value.value, outer)
            elif isinstance(value, list):
                value[:] = [self._expression(item, outer) if isinstance(item, ast.AST) else item for item in value]
            elif isinstance(value, ast.AST):
                setattr(node, name, self._expression(value, outer))

    def _expression(self, node: Any, outer: int, form: str = "") -> Any:
        if not isinstance(getattr(node, "ctx", ast.Load()), ast.Load):
            return self._target(node)
        members, number = self._members, len(expressions)
        form = form or next((name for kinds, name in _FORMS if isinstance(node, kinds)), "")
        if isinstance(node, ast.Tuple) and any(isinstance(item, ast.Slice) for item in node.elts):
            form = ""
        if form:
            named = node.func if isinstance(node, ast.Call) else node
            name = getattr(named, "id", "") or getattr(named, "attr", "")
            is_member = form == "name" and name in members
            expressions.append(Expression(self._position(node), "member" if is_member else form, name, outer))
        if isinstance(node, ast.Attribute):
            owners[number] = len(expressions)
        self._members = members | _own_names(node)
        self._fields(node, number if form else outer)
        self._members = members
        return _call(TAP, node, number, node) if form else node

    def _target(self, node: Any) -> Any:
        if isinstance(node, ast.Name) and node.id not in self._members:
            self._statement.binds.append(node.id)
        elif isinstance(node, (ast.Attribute, ast.Subscript)):
            self._statement.stores.append((len(expressions), getattr(node, "attr", "")))
        self._fields(node, -1)
        return node


def _own_names(node: ast.AST) -> set[str]:
    if isinstance(node, ast.Lambda):
        return {argument.arg for argument in ast.walk(node.args) if isinstance(argument, ast.arg)}
    targets = (part for loop in getattr(node, "generators", ()) for part in ast.walk(loop.target))
    return {target.id for target in targets if isinstance(target, ast.Name)}
