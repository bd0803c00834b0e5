"""Names and texts of places, which in a notebook are cells and not files."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from autofix.files.diff import relative_name
from autofix.files.notebook import Notebook, cell_lines, cell_title, is_notebook
from autofix.model.job import Sources
from autofix.model.report import FileChange, Span
from autofix.model.text import source_lines


def text_name(file: Path, cell: int, root: Path) -> str:
    name = relative_name(file, root)
    return cell_title(file, cell, name) if cell else name


def place_name(span: Span, root: Path) -> str:
    return f"{text_name(span.file, span.cell, root)}{', line ' if span.cell else ':'}{span.line}"


def located(span: Span, message: str) -> str:
    """For a format that points into the file, whose lines a notebook's reader never sees."""
    return f"Cell {span.cell}, line {span.line}: {message}" if span.cell else message


def lines_around(span: Span, sources: Sources) -> list[str]:
    """The lines that the span's line numbers count."""
    if span.cell:
        return cell_lines(_notebook(span, sources).cells[span.cell].source)
    return source_lines(sources.get(span.file, b""))


def stored_span(span: Span, sources: Sources) -> Span:
    """The span in the file as it is stored: for a notebook, in its JSON."""
    if not span.cell:
        return span
    position = _notebook(span, sources).stored_position
    start, end = position(span.cell, span.line, span.column), position(span.cell, span.end_line, span.end_column, True)
    return Span(span.file, *start, *end)


def changed_texts(changes: Sequence[FileChange], root: Path) -> Iterator[tuple[str, list[str], list[str]]]:
    """The name, old lines and new lines of each changed file or cell."""
    for change in changes:
        if is_notebook(change.path):
            for number, (old, new) in changed_cells(change).items():
                yield text_name(change.path, number, root), cell_lines(old), cell_lines(new)
        else:
            yield relative_name(change.path, root), source_lines(change.before), source_lines(change.after)


def changed_cells(change: FileChange) -> dict[int, tuple[str, str]]:
    old, new = (Notebook(change.path, data).cells for data in (change.before, change.after))
    return {n: (old[n].source, new[n].source) for n in old if old[n].source != new[n].source}


def _notebook(span: Span, sources: Sources) -> Notebook:
    return Notebook(span.file, sources.get(span.file) or span.file.read_bytes())
