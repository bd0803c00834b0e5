"""Reads someone else's unified diff and applies it in memory."""

from __future__ import annotations

import os
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from autofix.patch.text import diff_lines
from autofix.records.job import InputError
from autofix.records.report import FileChange

_HUNK_HEADER = re.compile(rb"@@ -(\d{1,9})(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@")
_QUOTED_NAME = re.compile(rb'"((?:[^"\\]|\\[0-3][0-7]{2}|\\[abfnrtv"\\])*)"')
_UNSUPPORTED = (b"rename from ", b"copy from ", b"deleted file mode ", b"GIT binary patch", b"Binary files ")
_NO_FILE = "/dev/null"


@dataclass
class _Hunk:
    start: int
    """The index at which the patch expects `old`."""
    old: list[bytes] = field(default_factory=list)
    new: list[bytes] = field(default_factory=list)


@dataclass(frozen=True)
class _FilePatch:
    old_name: str
    new_name: str
    hunks: Sequence[_Hunk]


def read_patch(patch: bytes, root: Path, read: Callable[[Path], bytes]) -> tuple[FileChange, ...]:
    """What `patch` does to the files under `root`. `read` raises OSError for a file that is not there."""
    changes: dict[Path, FileChange] = {}

    def current(path: Path) -> bytes | None:
        with suppress(OSError):
            return changes[path].after if path in changes else read(path)
        return None

    for file_patch in _parse(patch):
        change = _apply_to_file(file_patch, root.resolve(), current)
        changes[change.path] = FileChange(change.path, changes.get(change.path, change).before, change.after)
    if effective := tuple(change for change in changes.values() if change.before != change.after):
        return effective
    raise InputError("The patch changes nothing. Expected a unified diff, as `git diff` or `diff -u` prints it.")


def _parse(patch: bytes) -> Iterator[_FilePatch]:
    lines = deque(diff_lines(patch if patch.endswith(b"\n") else patch + b"\n"))
    while lines:
        if _at_file_header(lines):
            old_name, new_name = _name(lines.popleft()), _name(lines.popleft())
            yield _FilePatch(old_name, new_name, _parse_hunks(lines, new_name))
            continue
        line = lines.popleft()
        if line.startswith(_UNSUPPORTED):
            raise InputError(f"The patch may only edit or add text files, but it says: {_shown(line)}")
        if line.startswith(b"@@ "):
            raise InputError(f"The patch is malformed: no `---` and `+++` lines name the file of {_shown(line)}")


def _at_file_header(lines: deque[bytes]) -> bool:
    return len(lines) > 1 and lines[0].startswith(b"--- ") and lines[1].startswith(b"+++ ")


def _name(header: bytes) -> str:
    text = header[4:].rstrip(b"\r\n")
    quoted = _QUOTED_NAME.match(text)
    name = quoted[1].decode("unicode_escape").encode("latin-1") if quoted else text.split(b"\t")[0]
    if b"\0" in name:
        raise InputError(f"The patch is malformed: this names no file: {_shown(header)}")
    return os.fsdecode(name)


def _parse_hunks(lines: deque[bytes], name: str) -> list[_Hunk]:
    hunks = []
    while lines and lines[0].startswith(b"@@"):
        hunks.append(_parse_hunk(lines))
    if not hunks:
        raise InputError(f"The patch is malformed: no `@@` hunk follows the header of {name}.")
    return hunks


def _parse_hunk(lines: deque[bytes]) -> _Hunk:
    header = lines.popleft()
    if not (numbers := _HUNK_HEADER.match(header)):
        raise InputError(f"The patch is malformed: this is no hunk header: {_shown(header)}")
    start, old_count, new_count = (int(number or 1) for number in numbers.groups())
    miscounted = InputError(f"The patch is malformed: the lines under {_shown(header)} do not match its counts.")
    hunk = _Hunk(start - 1 if old_count else start)
    while (len(hunk.old), len(hunk.new)) != (old_count, new_count):
        if not lines:
            raise miscounted
        line = lines.popleft()
        # Editors and forums strip the space that marks an empty line as context.
        mark, text = (b" ", line) if line in (b"\n", b"\r\n") else (line[:1], line[1:])
        if mark not in b" -+":
            raise miscounted
        if lines and lines[0].startswith(b"\\"):  # No newline at end of file
            lines.popleft()
            text = text[:-1]
        if mark != b"+":
            hunk.old.append(text)
        if mark != b"-":
            hunk.new.append(text)
    # To skip an edit that the counts leave out would be to grade another patch than the user's.
    while lines and not lines[0].strip():
        lines.popleft()
    if lines and lines[0][:1] in b" -+" and lines[0].rstrip() != b"--" and not _at_file_header(lines):
        raise miscounted
    return hunk


def _apply_to_file(patch: _FilePatch, root: Path, current: Callable[[Path], bytes | None]) -> FileChange:
    if patch.new_name == _NO_FILE:
        raise InputError(f"The patch may only edit or add text files, but it deletes {patch.old_name}.")
    failures = []
    if patch.old_name != _NO_FILE:
        # `diff -u` names two files, of which one may be a backup such as train.py.orig.
        names = sorted((patch.old_name, patch.new_name), key=lambda name: not name.endswith(".py"))
        for path in (path for name in names for path in _readings(name, root)):
            if (before := current(path)) is not None:
                try:
                    return FileChange(path, before, _apply_hunks(before, patch.hunks, path))
                except InputError as failure:
                    failures.append(failure)
    if failures:
        raise failures[0]
    path = _readings(patch.new_name, root)[0]
    if any(hunk.old or hunk.start for hunk in patch.hunks):
        raise InputError(f"The patch does not apply: there is no file {path}.")
    if current(path):
        raise InputError(f"The patch does not apply: it adds {path}, which exists.")
    return FileChange(path, b"", _apply_hunks(b"", patch.hunks, path))


def _readings(name: str, root: Path) -> list[Path]:
    """The files that a header may mean, the likeliest first."""
    prefix, _, rest = name.partition("/")
    if not prefix or not rest:
        paths = [root / name]
    elif prefix in ("a", "b"):
        # git names files from the top of the repository, of which `root` may be a subfolder.
        from_above = (folder / rest for folder in root.parents if (folder / rest).is_relative_to(root))
        paths = [root / rest, root / name, *from_above]
    else:
        paths = [root / name, root / rest]
    return [Path(os.path.realpath(path)) for path in paths]


def _apply_hunks(source: bytes, hunks: Sequence[_Hunk], path: Path) -> bytes:
    lines = diff_lines(source)
    result: list[bytes] = []
    done = drift = 0
    for number, hunk in enumerate(hunks, 1):
        places = _places(lines, hunk.old, done)
        if not places:
            stripped, wanted = ([line.rstrip(b"\r\n") for line in part] for part in (lines, hunk.old))
            cause = "has other line ends than" if _places(stripped, wanted, done) else "does not match"
            raise InputError(f"The patch does not apply: hunk {number} {cause} {path} near line {hunk.start + 1}.")
        _, start = min((abs(place - hunk.start - drift), place) for place in places)
        result += lines[done:start] + hunk.new
        done, drift = start + len(hunk.old), start - hunk.start
    return b"".join(result + lines[done:])


def _places(lines: list[bytes], wanted: list[bytes], first: int) -> list[int]:
    starts = range(first, len(lines) - len(wanted) + 1)
    return [start for start in starts if lines[start : start + len(wanted)] == wanted]


def _shown(line: bytes) -> str:
    return f"`{line.strip()[:120].decode(errors='replace')}`"
