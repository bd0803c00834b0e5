"""Numbered lines of source: those of a span, and those of an edit."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from autofix.files.diff import find_hunks
from autofix.fronts.report.cells import changed_texts, lines_around
from autofix.model.job import Sources
from autofix.model.report import FileChange, Span

_LINES_OF_A_SPAN = 6


@dataclass(frozen=True)
class Line:
    kind: Literal["kept", "removed", "added", "gap"]
    number: int | None = None
    text: str = ""
    marked: tuple[int, int] | None = None
    """A slice of the text."""


def excerpt(span: Span, sources: Sources) -> Iterator[Line]:
    """Nothing, if the source does not have the span's line."""
    lines = lines_around(span, sources)
    if not 1 <= span.line <= len(lines):
        return
    last = max(span.line, min(span.end_line, len(lines)))
    first_hidden = span.line + _LINES_OF_A_SPAN - 1
    for number in [*range(span.line, min(last, first_hidden)), last]:
        if number > first_hidden:
            yield Line("gap")
        text = lines[number - 1]
        start = span.column - 1 if number == span.line else len(text) - len(text.lstrip())
        end = span.end_column - 1 if number == span.end_line else len(text.rstrip())
        yield Line("kept", number, text, (start, end) if start < end else None)


def diffs(changes: Sequence[FileChange], root: Path) -> list[tuple[str, list[Line]]]:
    """The name and the lines of each changed file or cell."""
    return [(name, list(_diff(old, new))) for name, old, new in changed_texts(changes, root)]


def _diff(old: list[str], new: list[str]) -> Iterator[Line]:
    for index, hunk in enumerate(find_hunks(old, new, context=2)):
        if index:
            yield Line("gap")
        numbers = iter(hunk.old)
        for sign, text in hunk.rows(old, new):
            if sign == "+":
                yield Line("added", None, text)
            else:
                yield Line("removed" if sign == "-" else "kept", next(numbers) + 1, text)
