"""A parsed file, with positions into its own text.

Rewrites find their nodes with libcst and then splice the text, because printing a tree back is not always exact.
"""

from __future__ import annotations

import ast
import bisect
import codecs
import contextlib
import gc
import io
import re
import tokenize
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeVar

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider

MOST_BYTES = 1_000_000
DEEPEST = 120

NodeT = TypeVar("NodeT", bound=cst.CSTNode)
Statement = cst.BaseSmallStatement | cst.BaseCompoundStatement
Scope = cst.FunctionDef | cst.Module

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


@dataclass(frozen=True)
class Declined:
    reason: str
    line: int = 0
    """The line that is the subject of the reason, which then begins with its verb."""


class Source:
    def __init__(self, data: bytes, encoding: str, text: str) -> None:
        first_ending = re.search(r"\r\n?|\n", text)
        self.padding = "" if text.endswith(("\n", "\r")) else first_ending[0] if first_ending else "\n"
        """The line end that the last line lacks. With it, no rewrite need treat that line apart."""
        self.data, self.encoding, self.text = data, encoding, (text := text + self.padding)
        self.lines: list[str] = _LINE.findall(text)
        self.line_starts = [0]
        for line in self.lines:
            self.line_starts.append(self.line_starts[-1] + len(line))
        self.module = cst.parse_module(text)
        self._ranges = MetadataWrapper(self.module, unsafe_skip_copy=True).resolve(PositionProvider)
        self._printed: list[str] = _LINE.findall(self.module.code)
        self._children: dict[cst.CSTNode, list[cst.CSTNode]] = {}
        self._parents: dict[cst.CSTNode, cst.CSTNode] = {}
        self.module.visit(_Linker(self._children, self._parents))

    @staticmethod
    def parse(data: bytes) -> Source | Declined:
        if len(data) > MOST_BYTES:
            return Declined(f"the file is larger than {MOST_BYTES // 1000:,} kB")
        try:
            encoding = tokenize.detect_encoding(io.BytesIO(data).readline)[0].removesuffix("-sig")
            text = data.removeprefix(codecs.BOM_UTF8).decode(encoding)
            if _is_too_deep(text):
                return Declined(f"its code is nested more than {DEEPEST} levels deep")
            with _collector_paused():
                return Source(data, encoding, text)
        except (SyntaxError, ValueError, RecursionError, cst.ParserSyntaxError, cst.CSTLogicError) as error:
            return Declined(f"it cannot be parsed for rewriting ({str(error).splitlines()[0]})")

    def is_reliable(self, line: int) -> bool:
        """Whether libcst prints this line as it stands. Its positions come from the printed form."""
        both = [lines[line - 1].rstrip("\r\n") for lines in (self.lines, self._printed) if line <= len(lines)]
        return len(set(both)) <= 1

    def offset(self, line: int, column: int) -> int:
        """Lines count from 1 and columns from 0."""
        return min(self.line_starts[min(line, len(self.line_starts)) - 1] + column, len(self.text))

    def line_at(self, offset: int) -> int:
        return min(bisect.bisect_right(self.line_starts, offset), len(self.lines))

    def start(self, node: cst.CSTNode) -> int:
        """Where the node begins, inside any brackets of its own."""
        decorators = getattr(node, "decorators", None)
        position = self._ranges[decorators[0] if decorators else node].start
        return self.offset(position.line, position.column)

    def end(self, node: cst.CSTNode) -> int:
        position = self._ranges[node].end
        return self.offset(position.line, position.column)

    def outer(self, node: cst.CSTNode) -> tuple[int, int]:
        """The node's extent with its brackets."""
        if isinstance(node, cst.BaseExpression) and node.lpar:
            return self.start(node.lpar[0]), self.end(node.rpar[-1])
        return self.start(node), self.end(node)

    def code(self, node: cst.CSTNode) -> str:
        start, end = self.outer(node)
        return self.text[start:end]

    def line(self, node: cst.CSTNode) -> int:
        return self.line_at(self.start(node))

    def parent(self, node: cst.CSTNode) -> cst.CSTNode | None:
        return self._parents.get(node)

    def children(self, node: cst.CSTNode) -> list[cst.CSTNode]:
        return self._children[node]

    def ancestry(self, node: cst.CSTNode) -> Iterator[cst.CSTNode]:
        """The node, then everything around it."""
        current: cst.CSTNode | None = node
        while current is not None:
            yield current
            current = self._parents.get(current)

    def contains(self, outer: cst.CSTNode, inner: cst.CSTNode) -> bool:
        return any(other_outer is outer for other_outer in self.ancestry(inner))

    def find(self, node: cst.CSTNode, kind: type[NodeT]) -> list[NodeT]:
        """The nodes of a kind in and below this one, in source order."""
        found, pending = [], [node]
        while pending:
            current = pending.pop()
            if isinstance(current, kind):
                found.append(current)
            pending.extend(reversed(self._children[current]))
        return found

    def at(self, start: int, end: int) -> cst.CSTNode:
        """The smallest expression or statement that covers a stretch of text."""
        best = current = self.module  # type: cst.CSTNode
        while True:
            for child in self._children[current]:
                first, last = self.outer(child)
                if first <= start and end <= last:
                    current = child
                    best = child if isinstance(child, (cst.BaseExpression, Statement)) else best
                    break
            else:
                return best

    def statement(self, node: cst.CSTNode) -> Statement | None:
        return next((outer for outer in self.ancestry(node) if isinstance(outer, Statement)), None)

    def scope(self, node: cst.CSTNode) -> Scope:
        return next(
            (outer for outer in self.ancestry(node) if outer is not node and isinstance(outer, Scope)), self.module
        )

    def loops(self, node: cst.CSTNode) -> list[cst.For | cst.While]:
        """The loops of its own scope whose body holds the node, innermost first."""
        found, inner = [], node
        for each in self.ancestry(node):
            if each is not node and isinstance(each, Scope):
                break
            if isinstance(each, (cst.For, cst.While)) and inner is each.body:
                found.append(each)
            inner = each
        return found

    def body(self, block: cst.CSTNode) -> list[Statement]:
        """The statements of a module or suite, with those that share a line taken apart."""
        found: list[Statement] = []
        for child in self._children[block]:
            if isinstance(child, cst.SimpleStatementLine):
                found.extend(child.body)
            elif isinstance(child, Statement):
                found.append(child)
        return found

    def block(self, statement: cst.CSTNode) -> cst.CSTNode:
        return next(outer for outer in self.ancestry(statement) if isinstance(outer, (cst.BaseSuite, cst.Module)))

    def block_of(self, compound: cst.CSTNode) -> cst.CSTNode:
        return next(child for child in self._children[compound] if isinstance(child, cst.BaseSuite))

    def siblings(self, statement: cst.CSTNode) -> list[Statement]:
        return self.body(self.block(statement))

    def member(self, block: cst.CSTNode, node: cst.CSTNode) -> Statement | None:
        """The statement directly in the block that holds the node."""
        inside = set(self.ancestry(node))
        return next((statement for statement in self.body(block) if statement in inside), None)

    def common_block(self, *nodes: cst.CSTNode) -> cst.CSTNode:
        blocks = (outer for outer in self.ancestry(nodes[0]) if isinstance(outer, (cst.BaseSuite, cst.Module)))
        return next(block for block in blocks if all(self.contains(block, node) for node in nodes))

    def simple_statements(self, node: cst.CSTNode) -> list[cst.BaseSmallStatement]:
        """Those in and below the node that belong to the same scope."""
        scope = node if isinstance(node, Scope) else self.scope(node)
        found = self.find(node, cst.BaseSmallStatement)  # type: ignore[type-abstract]
        return [statement for statement in found if self.scope(statement) is scope]


class _Linker(cst.CSTVisitor):
    _TRIVIA = (cst.BaseParenthesizableWhitespace, cst.EmptyLine, cst.TrailingWhitespace)

    def __init__(self, children: dict[cst.CSTNode, list[cst.CSTNode]], parents: dict[cst.CSTNode, cst.CSTNode]) -> None:
        self._children, self._parents = children, parents
        self._open: list[cst.CSTNode] = []

    def on_visit(self, node: cst.CSTNode) -> bool:
        if isinstance(node, self._TRIVIA):
            return False
        self._children[node] = []
        if self._open:
            self._parents[node] = self._open[-1]
            self._children[self._open[-1]].append(node)
        self._open.append(node)
        return True

    def on_leave(self, original_node: cst.CSTNode) -> None:
        if not isinstance(original_node, self._TRIVIA):
            self._open.pop()

    def on_visit_attribute(self, node: cst.CSTNode, attribute: str) -> None:
        pass

    def on_leave_attribute(self, original_node: cst.CSTNode, attribute: str) -> None:
        pass


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """A growing tree holds no garbage, and scanning it again and again costs more than building it."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _is_too_deep(text: str) -> bool:
    """libcst's parser can crash the process on very deep code, so Python's own looks first."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            level: list[ast.AST] = [ast.parse(text)]
    except SyntaxError:  # the script may be written for a newer Python than ours
        return False
    except (RecursionError, MemoryError):
        return True
    for _ in range(DEEPEST):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    return bool(level)
