"""Unified diffs that `git apply` and `patch -p1` take, whatever the files' encoding and line ends."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from autofix.model.changes import Edit, find_edits
from autofix.model.report import FileChange
from autofix.model.text import diff_lines

Line = TypeVar("Line", str, bytes)

_NEEDS_QUOTING = re.compile(rb'[\x00-\x1f\x7f"\\]')


@dataclass(frozen=True)
class Hunk:
    """Edits that lie close together, with the unchanged lines around them."""

    old: range
    new: range
    edits: tuple[Edit, ...]

    def rows(self, old: Sequence[Line], new: Sequence[Line]) -> Iterator[tuple[str, Line]]:
        """Each line with its mark: a space, `-` or `+`."""
        start = self.old.start
        for edit in self.edits:
            yield from ((" ", line) for line in old[start : edit.old.start])
            yield from (("-", old[index]) for index in edit.old)
            yield from (("+", new[index]) for index in edit.new)
            start = edit.old.stop
        yield from ((" ", line) for line in old[start : self.old.stop])


def find_hunks(old: Sequence[Line], new: Sequence[Line], context: int) -> Iterator[Hunk]:
    groups: list[list[Edit]] = []
    for edit in find_edits(old, new):
        if groups and edit.old.start - groups[-1][-1].old.stop <= 2 * context:
            groups[-1].append(edit)
        else:
            groups.append([edit])
    for group in groups:
        first, last = group[0], group[-1]
        above, below = min(context, first.old.start), min(context, len(old) - last.old.stop)
        yield Hunk(
            range(first.old.start - above, last.old.stop + below),
            range(first.new.start - above, last.new.stop + below),
            tuple(group),
        )


def relative_name(path: Path, root: Path) -> str:
    """`path` as seen from `root`, with forward slashes."""
    try:
        return Path(os.path.relpath(path, root.resolve())).as_posix()
    except ValueError:  # on another Windows drive
        return path.as_posix()


def unified_diff(changes: Iterable[FileChange], root: Path) -> bytes:
    """The changes as one patch, to be applied in `root`."""
    # No "diff --git" line: with one, git apply in a subfolder of a repository succeeds and changes nothing.
    return b"".join(line for change in changes if change.before != change.after for line in _file_diff(change, root))


def _file_diff(change: FileChange, root: Path) -> Iterator[bytes]:
    name = os.fsencode(relative_name(change.path, root))
    yield b"--- %s\n+++ %s\n" % (_header_name(b"a/" + name), _header_name(b"b/" + name))
    old, new = diff_lines(change.before), diff_lines(change.after)
    for hunk in find_hunks(old, new, context=3):
        yield b"@@ -%s +%s @@\n" % (_header_range(hunk.old), _header_range(hunk.new))
        for mark, line in hunk.rows(old, new):
            yield mark.encode() + line
            if not line.endswith(b"\n"):
                yield b"\n\\ No newline at end of file\n"


def _header_name(name: bytes) -> bytes:
    if _NEEDS_QUOTING.search(name):
        return b'"%s"' % _NEEDS_QUOTING.sub(lambda match: b"\\%03o" % match[0][0], name)
    return name + b"\t" if b" " in name else name  # patch ends a name at a space, unless a tab follows


def _header_range(lines: range) -> bytes:
    return b"%d,%d" % (lines.start + 1 if lines else lines.start, len(lines))
