"""Carries positions and edits from the source that was run to the text that the editor has now."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from pathlib import Path

from lsprotocol import types

from autofix.fronts.lsp.documents import Documents, Lines, lines_of
from autofix.model.changes import find_edits, unchanged
from autofix.model.report import FileChange, Report, Span

FileEdits = dict[Path, list[types.TextEdit]]

_edits = functools.lru_cache(maxsize=256)(find_edits)


def locate(span: Span, report: Report, documents: Documents) -> types.Location | None:
    """None if one of its lines has changed."""
    document = documents[span.file]
    lines = _follow(range(span.line - 1, span.end_line), lines_of(report.sources[span.file]), document.lines)
    if not lines:
        return None
    start, end = document.position(lines[0], span.column - 1), document.position(lines[-1], span.end_column - 1)
    return types.Location(document.uri, types.Range(start, end))


def text_edits(changes: Sequence[FileChange], documents: Documents, skip_made: bool = False) -> FileEdits | None:
    """None if a line that they need has changed. With `skip_made`, edits that the text already has are left out."""
    edits: FileEdits = {}
    for change in changes:
        before, after, document = lines_of(change.before), lines_of(change.after), documents[change.path]
        for edit in _edits(before, after):
            if (old := _follow(edit.old, before, document.lines)) is not None:
                new = after[edit.new.start : edit.new.stop]
                edits.setdefault(change.path, []).append(document.replacing(old, new))
            elif not skip_made or _follow(edit.new, after, document.lines) is None:
                return None
    return edits


def is_made(changes: Sequence[FileChange], documents: Documents) -> bool:
    return bool(changes) and text_edits(changes, documents, skip_made=True) == {}


def has_other_edits(report: Report, documents: Documents) -> bool:
    """Whether code has changed since the run, apart from the report's own repairs."""
    repairs = (repair for finding in report.findings for repair in finding.repairs)
    changes = [*report.changes, *(change for repair in repairs for change in repair.changes)]
    ours = _changed_code((lines_of(change.before), lines_of(change.after)) for change in changes)
    sources = {**report.sources, **{change.path: change.before for change in changes}}
    return not _changed_code((lines_of(source), documents[path].lines) for path, source in sources.items()) <= ours


def _changed_code(versions: Iterable[tuple[Lines, Lines]]) -> set[str]:
    changed = (
        line
        for old, new in versions
        for edit in _edits(old, new)
        for line in (*old[edit.old.start : edit.old.stop], *new[edit.new.start : edit.new.stop])
    )
    return {line for line in changed if line.strip() and not line.lstrip().startswith("#")}


def _follow(lines: range, then: Lines, now: Lines) -> range | None:
    """Where `lines` are now, if they are unchanged and still together. A gap between two lines needs both."""
    margin = 0 if lines else 1
    held = range(lines.start - margin, lines.stop + margin)
    places = _places(then, now)
    start = places.get(held.start)
    if start is None or any(places.get(line) != start + offset for offset, line in enumerate(held)):
        return None
    found = range(start + margin, start + margin + len(lines))
    return found if found.start >= 0 and found.stop <= len(now) else None


@functools.lru_cache(maxsize=32)
def _places(then: Lines, now: Lines) -> dict[int, int]:
    return {-1: -1, **unchanged(_edits(then, now), len(then)), len(then): len(now)}
