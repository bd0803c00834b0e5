"""Finds places in a program's syntax, and edits its text there."""

from __future__ import annotations

import ast
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from benchmarks.planted.programs import Files

N = TypeVar("N", bound=ast.AST)
Placed = ast.stmt | ast.expr | ast.keyword

HERE = "\0"
"""In an edit's text, marks the line as one that a report may blame."""
BLAME = "  # planted"
"""What `HERE` becomes, so that the mark follows its line through later edits."""


@dataclass(frozen=True, order=True)
class Edit:
    file: str
    start: int
    end: int
    text: str


def within(node: ast.AST, kind: type[N]) -> list[N]:
    return [inner for inner in ast.walk(node) if isinstance(inner, kind)]


def callee(node: ast.AST) -> str:
    """The last word of what a call calls; empty for any other node."""
    if not isinstance(node, ast.Call):
        return ""
    return node.func.attr if isinstance(node.func, ast.Attribute) else getattr(node.func, "id", "")


def receiver(call: ast.Call) -> ast.expr:
    """`x` in `x.method()`; a plain function stands for itself."""
    return call.func.value if isinstance(call.func, ast.Attribute) else call.func


def calls(node: ast.AST, *names: str) -> list[ast.Call]:
    return [call for call in within(node, ast.Call) if callee(call) in names]


def keyword(call: ast.Call, name: str) -> ast.keyword | None:
    return next((given for given in call.keywords if given.arg == name), None)


def words(node: ast.AST, context: type[ast.expr_context] = ast.Load) -> set[str]:
    """The variables and attributes that are read, or with `ast.Store` bound."""
    names = {name.id for name in within(node, ast.Name) if isinstance(name.ctx, context)}
    return (names | {part.attr for part in within(node, ast.Attribute) if isinstance(part.ctx, context)}) - {"self"}


def last_word(node: ast.expr) -> str:
    """`b` in `a.b`, `a.b[0]` and `b`."""
    if isinstance(node, ast.Subscript):
        return last_word(node.value)
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")


def blamed(text: str) -> str:
    return "\n".join(line + HERE for line in text.splitlines())


class Program:
    """The parsed files of one program. Its source is ASCII, so columns are offsets."""

    def __init__(self, files: Files) -> None:
        self.files = files
        self.parent: dict[ast.AST, ast.AST] = {}
        self._file: dict[ast.AST, str] = {}
        for name, text in files.items():
            for node in ast.walk(ast.parse(text)):
                self._file[node] = name
                self.parent.update(dict.fromkeys(ast.iter_child_nodes(node), node))

    def all(self, kind: type[N]) -> list[N]:
        return [node for node in self._file if isinstance(node, kind)]

    def calls(self, *names: str) -> list[ast.Call]:
        return [call for call in self.all(ast.Call) if callee(call) in names]

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parent:
            node = self.parent[node]
            yield node

    def statement(self, node: ast.AST) -> ast.stmt:
        return next(outer for outer in (node, *self.ancestors(node)) if isinstance(outer, ast.stmt))

    def scope(self, node: ast.AST) -> ast.FunctionDef | ast.Module:
        return next(outer for outer in self.ancestors(node) if isinstance(outer, ast.FunctionDef | ast.Module))

    def block(self, statement: ast.stmt) -> list[ast.stmt]:
        fields = (value for _, value in ast.iter_fields(self.parent[statement]))
        return next(value for value in fields if isinstance(value, list) and statement in value)

    def earlier(self, statement: ast.stmt) -> list[ast.stmt]:
        return [other for other in self.block(statement) if other.lineno < statement.lineno]

    def later(self, statement: ast.stmt) -> list[ast.stmt]:
        return [other for other in self.block(statement) if other.lineno > statement.lineno]

    def text(self, node: Placed) -> str:
        """A statement comes without its indentation."""
        start, end = self._lines(node) if isinstance(node, ast.stmt) else self._span(node)
        return textwrap.dedent(self.files[self._file[node]][start:end]).rstrip("\n")

    def texts(self, statements: Sequence[ast.stmt]) -> str:
        return "\n".join(map(self.text, statements))

    def operand(self, node: ast.expr) -> str:
        """The text, in brackets where a method call on it needs them."""
        is_tight = isinstance(node, ast.Name | ast.Attribute | ast.Call | ast.Subscript)
        return self.text(node) if is_tight else f"({self.text(node)})"

    def arguments(self, call: ast.Call, *more: str, without: str = "") -> str:
        given: list[Placed] = [*call.args, *(named for named in call.keywords if named.arg != without)]
        return ", ".join([*map(self.text, given), *more])

    def replace(self, node: Placed, text: str) -> Edit:
        if isinstance(node, ast.stmt):
            return Edit(self._file[node], *self._lines(node), self._indent(node, text))
        return Edit(self._file[node], *self._span(node), text)

    def call_with(self, call: ast.Call, *more: str, without: str = "") -> Edit:
        return self.replace(call, f"{self.text(call.func)}({self.arguments(call, *more, without=without)})")

    def remove(self, statement: ast.stmt) -> Edit:
        return self.replace(statement, "pass" if len(self.block(statement)) == 1 else "")

    def before(self, statement: ast.stmt, text: str) -> Edit:
        start, _ = self._lines(statement)
        return Edit(self._file[statement], start, start, self._indent(statement, text))

    def after(self, statement: ast.stmt, text: str) -> Edit:
        _, end = self._lines(statement)
        return Edit(self._file[statement], end, end, self._indent(statement, text))

    def add_import(self, beside: ast.AST, module: str) -> Edit:
        imports = (n for n in self.all(ast.stmt) if isinstance(n, ast.Import | ast.ImportFrom))
        first = next(node for node in imports if self._file[node] == self._file[beside])
        return self.before(first, "" if self.text(first) == f"import {module}" else f"import {module}")

    def blame(self, *nodes: Placed) -> list[Edit]:
        lines = ((node, line) for node in nodes for line in range(node.lineno, (node.end_lineno or 0) + 1))
        ends = ((self._file[node], self._offset(node, line + 1) - 1) for node, line in lines)
        return [Edit(file, end, end, HERE) for file, end in ends]

    def edited(self, *edits: Edit) -> Files:
        """An edit inside the text that another replaces is dropped."""
        result = {}
        for name, text in self.files.items():
            pieces, done = [], 0
            for edit in sorted(edit for edit in edits if edit.file == name):
                if edit.start >= done:
                    pieces += [text[done : edit.start], edit.text]
                    done = edit.end
            lines = "".join([*pieces, text[done:]]).split("\n")
            result[name] = "\n".join(line.replace(HERE, "") + BLAME * (HERE in line) for line in lines)
        return result

    def _offset(self, node: ast.AST, line: int) -> int:
        return sum(map(len, self.files[self._file[node]].splitlines(keepends=True)[: line - 1]))

    def _span(self, node: Placed) -> tuple[int, int]:
        end = self._offset(node, node.end_lineno or 0) + (node.end_col_offset or 0)
        return self._offset(node, node.lineno) + node.col_offset, end

    def _lines(self, node: Placed) -> tuple[int, int]:
        first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
        return self._offset(node, first), self._offset(node, (node.end_lineno or 0) + 1)

    def _indent(self, statement: ast.stmt, text: str) -> str:
        return textwrap.indent(text, " " * statement.col_offset) + "\n" if text else ""
