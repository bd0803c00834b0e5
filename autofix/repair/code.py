"""The user's source, parsed only where the evidence points."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from autofix_transforms import edits
from autofix_transforms.analysis import forms, names
from autofix_transforms.analysis.forms import Loop, Syntax
from autofix_transforms.analysis.source import Declined, Source, Statement

from autofix.flow.evidence import NoEvidence
from autofix.model.edit import Candidate
from autofix.model.graph import Frame, Stack, fork_depth
from autofix.model.report import Span
from autofix.model.wording import LineNamer

NOTHING_TO_CHANGE = "there is nothing to change"
_LONGEST_QUOTE = 48
_parse = functools.lru_cache(maxsize=32)(Source.parse)


@dataclass(frozen=True)
class Place:
    path: Path
    source: Source
    node: Syntax
    name_lines: LineNamer = field(compare=False)

    def at(self, node: Syntax) -> Place:
        return replace(self, node=node)

    @property
    def statement(self) -> Statement:
        statement = self.source.statement(self.node)
        if statement is None:
            raise NoEvidence(f"a position in {self.path.name} matches no statement")
        return statement

    @property
    def value(self) -> Place:
        """Before Python 3.11 a position is a whole statement, and what it computes is then its value."""
        is_whole = forms.is_assignment(self.node) or forms.is_return(self.node)
        return self.at(forms.value_of(self.node) or self.node) if is_whole else self

    @property
    def whole(self) -> Place:
        return self.at(self.statement)

    @property
    def header(self) -> Place:
        """For a block or a decorator: the expression that opens it."""
        return self.at(next(filter(forms.is_expression, self.source.find(self.node, Syntax)), self.node))  # type: ignore[type-abstract]

    @property
    def siblings(self) -> list[Place]:
        return [self.at(statement) for statement in self.source.siblings(self.statement)]

    @property
    def text(self) -> str:
        return self.source.code(self.node)

    @property
    def scope(self) -> Syntax:
        return self.source.scope(self.node)

    @property
    def loops(self) -> list[Loop]:
        return self.source.loops(self.node)

    @property
    def line(self) -> int:
        return self.source.line(self.node)

    @property
    def where(self) -> str:
        return lines([self])

    @property
    def span(self) -> Span:
        source, (start, end) = self.source, self.source.outer(self.node)
        line, end_line = source.line_at(start), source.line_at(max(start, end - 1))
        return Span(self.path, line, start - source.offset(line, 0) + 1, end_line, end - source.offset(end_line, 0) + 1)

    @property
    def quote(self) -> str:
        text = " ".join(self.source.code(self.node).split())
        return f"`{text}`" if len(text) <= _LONGEST_QUOTE else f"`{text[: _LONGEST_QUOTE - 3]}...`"

    @property
    def subject(self) -> str:
        """The variable that the statement sets, the property or cached function that it ends, or else its code."""
        assigned = self.assigned
        if forms.is_return(self.statement) and forms.is_function(self.scope) and self.scope.decorators:
            return f"`{self.scope.name.value}`"
        return f"`{assigned[0]}`" if len(assigned) == 1 and not forms.is_for(self.statement) else self.quote

    @property
    def assigned(self) -> list[str]:
        return [name for target in names.targets(self.statement) if (name := names.dotted(names.root(target)))]

    def holds(self, other: Place) -> bool:
        return self.source is other.source and self.source.contains(self.node, other.node)

    def precedes(self, other: Place) -> bool:
        return self.source is other.source and self.source.end(self.node) <= self.source.start(other.node)

    def calls(self, *called: str) -> list[Place]:
        return [self.at(call) for call in names.calls(self.source, self.node, *called)]

    def loads(self) -> list[Place]:
        return [self.at(load) for load in names.loads(self.source, self.node)]


Change = tuple[Place, edits.Rewrite]


class Code:
    def __init__(self, read: Callable[[Path], bytes], name_lines: LineNamer) -> None:
        self._read, self._name_lines = read, name_lines

    def source(self, path: Path) -> Source:
        source = _parse(self._read(path))
        if isinstance(source, Declined):
            raise NoEvidence(f"{path.name} is left alone, because {source.reason}")
        return source

    def place(self, frame: Frame) -> Place:
        span, source = frame.span, self.source(frame.span.file)
        start, end = source.offset(span.line, span.column - 1), source.offset(span.end_line, span.end_column - 1)
        node = (
            source.at(start, end) if frame.precise else _first_statement(source, source.at(start, start + 1), span.line)
        )
        return Place(span.file, source, node, self._name_lines)

    def forked(self, *stacks: Stack) -> list[Place]:
        """Where each stack is in the innermost function call that they share."""
        if not all(stacks):
            raise NoEvidence("part of it happens outside your own files")
        depth = fork_depth(*stacks)
        return [self.place(stack[depth]) for stack in stacks]

    def backward_call(self, stack: Stack) -> Place | None:
        return next(iter(self.place(stack[-1]).calls("backward", "manual_backward", "grad")), None)


def _first_statement(source: Source, node: Syntax, line: int) -> Syntax:
    """With only a line to go by, take the statement; for a loop or branch, just its header's expression."""
    statement = source.statement(node) or node
    if forms.is_simple(statement):
        return statement
    on_line = (
        other_statement
        for other_statement in source.simple_statements(statement)
        if source.line(other_statement) == line
    )
    return next(on_line, None) or getattr(statement, "iter", None) or getattr(statement, "test", statement)


def candidate(title: str, changes: Iterable[Change], assumes: str = "") -> Candidate:
    by_file: defaultdict[tuple[Path, Source], list[edits.Rewrite]] = defaultdict(list)
    for place, rewrite in changes:
        by_file[place.path, place.source].append(rewrite)
        name_lines = place.name_lines
    sources = {}
    for (path, source), rewrites in by_file.items():
        result = edits.apply(source, edits.together(rewrites))
        if isinstance(result, Declined):
            where = f"{name_lines([(path, result.line)])} " if result.line else ""
            return Candidate(title, {}, declined=where + result.reason)
        if result != source.data:
            sources[path] = result
    return Candidate(title, sources, assumes, declined="" if sources else NOTHING_TO_CHANGE)


def lines(places: Iterable[Place]) -> str:
    """For messages: where they are in the files as the user has them, before any earlier repair."""
    found = list(places)
    return found[0].name_lines([(place.path, place.line) for place in found]) if found else ""
