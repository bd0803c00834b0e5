"""The source lines of a finding, with its expressions marked, and the lines of an edit."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from rich.cells import cell_len, set_cell_size

from autofix.files.diff import find_hunks, unified_diff
from autofix.fronts.report.cells import changed_texts, lines_around, place_name, text_name
from autofix.fronts.report.escape import printable, printable_lines
from autofix.fronts.report.page import Page
from autofix.model.job import Sources
from autofix.model.report import FileChange, Finding, Span

_LINES_OF_A_SPAN = 4
_LEAD_IN = 12
"""Characters kept before the mark, where a long line is cut."""
_DIFF_STYLES = {" ": "dim", "-": "red", "+": "green"}


@dataclass(frozen=True)
class _Mark:
    """What to underline on one line, by character index."""

    line: int
    start: int
    end: int
    label: str
    is_culprit: bool


def show_places(page: Page, finding: Finding, sources: Sources, root: Path) -> None:
    places = [(finding.culprit, finding.culprit_note), *((related.span, related.note) for related in finding.related)]
    texts = {text_name(span.file, span.cell, root): span for span, _ in places}
    files = [span.file for span, _ in places]
    for name, sample in sorted(texts.items(), key=lambda text: (files.index(text[1].file), text[1].cell)):
        lines = lines_around(sample, sources)
        marks: list[_Mark] = []
        for index, (span, note) in enumerate(places):
            if (span.file, span.cell) != (sample.file, sample.cell):
                continue
            if 1 <= span.line <= len(lines):
                marks += _marks(span, note, lines, is_culprit=index == 0)
            else:
                page.say(f"{place_name(span, root)}: {note}", lead="  ")
        if marks:
            page.line("  ", (printable(name), "bold"))
            _show_marked_lines(page, lines, marks)


def show_changes(page: Page, changes: Sequence[FileChange], root: Path) -> None:
    """Changed lines are shown whole, however long: the user is about to approve them."""
    for name, old, new in changed_texts(changes, root):
        page.line("  ", (printable(name), "bold"))
        hunks = list(find_hunks(old, new, context=1))
        for index, hunk in enumerate(hunks):
            digits = len(str(hunks[-1].old.stop))
            if index:
                page.line((f"  {'':{digits}} ⋮", "dim"))
            numbers = iter(hunk.old)
            for mark, line in hunk.rows(old, new):
                gutter = _gutter(None if mark == "+" else next(numbers) + 1, digits)
                text = _cropped(printable(line), page.width - len(gutter) - 1) if mark == " " else printable(line)
                page.line((gutter, "dim"), (mark + text, _DIFF_STYLES[mark]))


def show_patch(page: Page, changes: Sequence[FileChange], root: Path) -> None:
    """As a unified diff with no margin, so that it can be copied."""
    for line in printable_lines(unified_diff(changes, root).decode(errors="backslashreplace")):
        page.line((line, _DIFF_STYLES.get(line[:1], "dim")))


def _marks(span: Span, label: str, lines: list[str], is_culprit: bool) -> Iterator[_Mark]:
    last = max(span.line, min(span.end_line, len(lines)))
    numbers = [*range(span.line, min(last, span.line + _LINES_OF_A_SPAN - 1)), last]
    for number in numbers:
        text = lines[number - 1]
        start = span.column - 1 if number == span.line else len(text) - len(text.lstrip())
        end = span.end_column - 1 if number == span.end_line else len(text.rstrip())
        if text.strip() or number == last:
            yield _Mark(number, start, end, label if number == last else "", is_culprit)


def _show_marked_lines(page: Page, lines: list[str], marks: list[_Mark]) -> None:
    digits = len(str(max(mark.line for mark in marks)))
    room = page.width - len(_gutter(None, digits))
    for number, on_line in groupby(sorted(marks, key=lambda mark: mark.line), lambda mark: mark.line):
        shown = None
        for mark in _joined(list(on_line)):
            text, indent, length = _window(lines[number - 1], mark, room)
            if text != shown:
                page.line((_gutter(number, digits), "dim"), shown := text)
            style, stroke = ("bold red", "^") if mark.is_culprit else ("blue", "-")
            blank, underline, label = (
                (_gutter(None, digits), "dim"),
                " " * indent + stroke * length,
                printable(mark.label),
            )
            if len(underline) + cell_len(label) < room:
                page.line(blank, (f"{underline} {label}".rstrip(), style))
            else:
                page.line(blank, (underline, style))
                if label:
                    page.say(label, style, blank[0] + " " * max(0, min(indent, room - cell_len(label))), "dim")


def _joined(marks: list[_Mark]) -> Iterator[_Mark]:
    """One mark for each stretch of a line, with the labels of all that share it."""
    for start, end in dict.fromkeys((mark.start, mark.end) for mark in marks):
        same = [mark for mark in marks if (mark.start, mark.end) == (start, end)]
        label = "; ".join(dict.fromkeys(mark.label for mark in same if mark.label))
        yield _Mark(same[0].line, start, end, label, any(mark.is_culprit for mark in same))


def _window(line: str, mark: _Mark, room: int) -> tuple[str, int, int]:
    """As much of the line as fits, and the cell at which the mark starts in it, and the mark's width in cells."""
    before, marked, after = map(printable, (line[: mark.start], line[mark.start : mark.end], line[mark.end :]))
    if cell_len(before + marked) >= room and len(before) > _LEAD_IN:
        before = "…" + before[-_LEAD_IN:]
    indent = cell_len(before)
    return _cropped(before + marked + after, room), indent, max(1, min(cell_len(marked), room - indent))


def _cropped(text: str, room: int) -> str:
    return text if cell_len(text) <= room else set_cell_size(text, room - 1) + "…"


def _gutter(number: int | None, digits: int) -> str:
    return f"  {number or '':>{digits}} │ "
