"""Reads someone else's unified diff and applies it in memory."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import unidiff.patch
from unidiff.constants import DEV_NULL, RE_HUNK_HEADER
from unidiff.errors import UnidiffParseError

from autofix.files.hunks import Hunk, apply_hunks, miscounted, patch_bytes, shown
from autofix.files.pasted import LOST_LINE, patch_lines
from autofix.model.job import InputError
from autofix.model.report import FileChange

_QUOTED_NAME = re.compile(rb'"((?:[^"\\]|\\[0-3][0-7]{2}|\\[abfnrtv"\\])*)"')
_PASTED_TIME = re.compile(r" \d{4}-\d\d-\d\d \d\d:.*")
"""unidiff parts the time from the name at a tab, which a terminal turns into spaces."""
_UNSUPPORTED = ("rename from ", "copy from ", "deleted file mode ", "GIT binary patch", "Binary files ")
_GIT_HEADER = ("diff --git ", "new file mode ")


@dataclass(frozen=True)
class _FilePatch:
    old_name: str
    new_name: str
    hunks: Sequence[Hunk]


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
    lines = patch_lines(patch)
    for file in _patch_set(lines):
        old_name, new_name = _name(file.source_file), _name(file.target_file)
        if not file:
            raise InputError(f"The patch is malformed: no `@@` hunk follows the header of {new_name}.")
        yield _FilePatch(old_name, new_name, [_hunk(hunk, lines) for hunk in file])


def _patch_set(lines: Sequence[str]) -> unidiff.patch.PatchSet:
    """unidiff skips what it does not know, and its errors name no place, so each line is seen on the way in."""
    seen: list[str] = []

    def checked() -> Iterator[str]:
        for line in lines:
            seen.append(line)
            if line.startswith(_UNSUPPORTED):
                raise InputError(f"The patch may only edit or add text files, but it says: {shown(line)}")
            if line.startswith("@@") and not RE_HUNK_HEADER.match(line):
                raise InputError(f"The patch is malformed: this is no hunk header: {shown(line)}")
            if line.startswith(_GIT_HEADER):  # misread where a name has spaces, and `---` and `+++` say the same
                yield "diff\n"
            else:  # diff translates this remark
                yield "\\ No newline at end of file\n" if line.startswith("\\ ") else line

    try:
        return unidiff.patch.PatchSet(checked())
    except (UnidiffParseError, ValueError) as error:
        *above, line = seen
        header = next((earlier for earlier in reversed(above) if earlier.startswith("@@")), line)
        if str(error).startswith("Unexpected hunk"):
            cause = f"no `---` and `+++` lines name the file of {shown(line)}, or the hunk above is miscounted."
        elif str(error).startswith("Hunk diff line") and not line.startswith(("@@", "diff ")):
            cause = (
                f"the hunk {shown(header)} is shorter than its counts, or this line has lost its mark: {shown(line)}"
            )
        elif str(error).startswith("Hunk"):
            raise miscounted(header) from error
        else:
            cause = f"this line is out of place: {shown(line)}"
        raise InputError(f"The patch is malformed: {cause}") from error


def _name(field: str) -> str:
    text = patch_bytes(_PASTED_TIME.sub("", field)).rstrip(b" \r")
    quoted = _QUOTED_NAME.match(text)
    name = quoted[1].decode("unicode_escape").encode("latin-1") if quoted else text
    if b"\0" in name:
        raise InputError(f"The patch is malformed: this names no file: {shown(field)}")
    return os.fsdecode(name)


def _hunk(hunk: unidiff.patch.Hunk, lines: Sequence[str]) -> Hunk:
    numbers = [line.diff_line_no for line in hunk if line.diff_line_no]
    header = lines[numbers[0] - 2]
    # To skip an edit that the counts leave out would be to grade another patch than the user's.
    rest = (lines[index] for index in range(numbers[-1], len(lines)))
    following = next((line for line in rest if line == LOST_LINE or (line.strip() and line[0] != "\\")), LOST_LINE)
    if following[0] in " -+" and following.rstrip() != "--" and not following.startswith("--- "):
        raise miscounted(header)
    rows: list[tuple[str, str]] = []
    for line in hunk:
        if line.line_type == "\\":  # No newline at end of file
            rows[-1:] = [(mark, text.removesuffix("\n")) for mark, text in rows[-1:]]
        elif line.diff_line_no:
            rows.append((line.line_type, line.value))
    start = hunk.source_start - bool(hunk.source_length)
    return Hunk(header, start, rows, is_padded=lines[numbers[-1] - 1] == LOST_LINE)


def _apply_to_file(patch: _FilePatch, root: Path, current: Callable[[Path], bytes | None]) -> FileChange:
    if patch.new_name == DEV_NULL:
        raise InputError(f"The patch may only edit or add text files, but it deletes {patch.old_name}.")
    failures = []
    if patch.old_name != DEV_NULL:
        # `diff -u` names two files, of which one may be a backup such as train.py.orig.
        names = sorted((patch.old_name, patch.new_name), key=lambda name: not name.endswith(".py"))
        for path in (path for name in names for path in _readings(name, root)):
            if (before := current(path)) is not None:
                try:
                    return FileChange(path, before, apply_hunks(before, patch.hunks, path))
                except InputError as failure:
                    failures.append(failure)
    if failures:
        raise failures[0]
    path = _readings(patch.new_name, root)[0]
    if any(hunk.start or any(mark != "+" for mark, _ in hunk.rows) for hunk in patch.hunks):
        raise InputError(f"The patch does not apply: there is no file {path}.")
    if current(path):
        raise InputError(f"The patch does not apply: it adds {path}, which exists.")
    return FileChange(path, b"", apply_hunks(b"", patch.hunks, path))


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
