"""Finds each hunk of a patch in a file, and makes its edit in the file's own encoding and line ends."""

from __future__ import annotations

import re
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from autofix.model.job import InputError
from autofix.model.text import diff_lines, joined, line_end, source_encoding, with_end

_NEAR_MISSES = {
    rb"[ \t]": "differs only in spaces or tabs from",
    rb"[ \t?\x80-\xff]": "differs only in characters outside ASCII, as if saved in another encoding, from",
}


@dataclass(frozen=True)
class Hunk:
    header: str
    start: int
    """The index at which the patch expects the first line."""
    rows: Sequence[tuple[str, str]]
    """Each line with its mark: a space, `-` or `+`."""
    is_padded: bool
    """It ended too soon, and is taken to have lost blank lines."""


def miscounted(header: str) -> InputError:
    return InputError(f"The patch is malformed: the lines under {shown(header)} do not match its counts.")


def shown(line: str) -> str:
    return f"`{patch_bytes(line).decode(errors='replace').strip()[:120]}`"


def patch_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def apply_hunks(source: bytes, hunks: Sequence[Hunk], path: Path) -> bytes:
    bom = BOM_UTF8 * source.startswith(BOM_UTF8)
    lines, end = diff_lines(source.removeprefix(bom)), line_end(source)
    encoding = source_encoding(source, path)
    keys = list(map(_key, lines))
    result: list[bytes] = []
    done = drift = 0
    for number, hunk in enumerate(hunks, 1):
        rows = [(mark, line.removeprefix(BOM_UTF8)) for mark, line in _encoded(hunk, encoding)]
        old = [line for mark, line in rows if mark != "+"]
        wanted = list(map(_key, old))
        places = _places(keys, wanted, done)
        if not places and hunk.is_padded:
            raise miscounted(hunk.header)
        if not places:
            where = f"{_cause(keys[done:], wanted)} {path} near line {hunk.start + 1}"
            raise InputError(f"The patch does not apply: hunk {number} {where}.{_difference(keys, wanted, encoding)}")
        _, start = min((abs(place - hunk.start - drift), place) for place in places)
        found = lines[start : start + len(old)]
        if found == old and (old or not source):  # then the line ends that it adds are meant
            new = [line for mark, line in rows if mark != "-"]
        else:
            new = _fitted(rows, found, end)
        result += lines[done:start] + new
        done, drift = start + len(old), start - hunk.start
    return bom + joined(result + lines[done:], end)


def _encoded(hunk: Hunk, encoding: str) -> list[tuple[str, bytes]]:
    try:
        return [(mark, line.encode(encoding)) for mark, line in hunk.rows]
    except UnicodeError:  # the diff program copied the file's bytes, and nobody has converted them
        return [(mark, patch_bytes(line)) for mark, line in hunk.rows]


def _key(line: bytes) -> bytes:
    """What has to match: the line without its end, and nothing of a blank one."""
    return line.rstrip(b"\r\n") if line.strip() else b""


def _fitted(rows: Sequence[tuple[str, bytes]], found: Sequence[bytes], end: bytes) -> list[bytes]:
    """The hunk's result, with the context as the file has it."""
    own, new = iter(found), []
    for mark, line in rows:
        if mark == "+":
            new.append(with_end(line, end))
        elif mark == " ":
            new.append(next(own))
        else:
            next(own)
    return new


def _places(lines: list[bytes], wanted: list[bytes], first: int) -> list[int]:
    starts = range(first, len(lines) - len(wanted) + 1)
    return [start for start in starts if lines[start : start + len(wanted)] == wanted]


def _cause(lines: list[bytes], wanted: list[bytes]) -> str:
    """Names a difference that is hard to see."""
    for ignored, cause in _NEAR_MISSES.items():
        source, hunk = ([re.sub(ignored, b"", line) for line in part] for part in (lines, wanted))
        if _places(source, hunk, 0):
            return cause
    return "does not match"


def _difference(lines: list[bytes], wanted: list[bytes], encoding: str) -> str:
    """The first line that differs, at the place where most lines agree."""
    offsets = {line: offset for offset, line in enumerate(wanted) if line}
    votes = Counter(index - offsets[line] for index, line in enumerate(lines) if index >= offsets.get(line, index + 1))
    for start, _ in votes.most_common(1):
        for number, pair in enumerate(zip(lines[start:], wanted, strict=False), start + 1):
            if pair[0] != pair[1]:
                ours, theirs = (line.decode(encoding, "replace")[:120] for line in pair)
                return f"\nLine {number} is {ours!r}, and the patch has {theirs!r}."
    return ""
