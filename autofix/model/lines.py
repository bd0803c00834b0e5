"""Positions and edits, carried between two versions of a file."""

from __future__ import annotations

import re
from collections import defaultdict, deque
from collections.abc import Sequence
from difflib import SequenceMatcher

from autofix.model.changes import Edit, find_edits, unchanged
from autofix.model.report import Span
from autofix.model.text import source_lines

_TOKEN = re.compile(r"\w+|\s+|.")
_SIMILAR = 0.6
"""From this share of equal tokens on, a line counts as an edit of another wherever that stands."""


class LineMap:
    """Which line of `before` became which line of `after`. Lines count from 1, as Python counts them."""

    def __init__(self, before: bytes, after: bytes) -> None:
        self._before, self._after = source_lines(before) or [""], source_lines(after) or [""]
        edits = find_edits(self._before, self._after)
        twins = unchanged(edits, len(self._before)) | _moved(edits, self._before, self._after)
        self._forward = _Direction(self._before, self._after, edits, twins)
        self._back = _Direction(
            self._after,
            self._before,
            [Edit(edit.new, edit.old) for edit in edits],
            {new: old for old, new in twins.items()},
        )

    def forward(self, line: int) -> int:
        return self._forward.follow(line - 1) + 1

    def back(self, line: int) -> int:
        return self._back.follow(line - 1) + 1

    def span_back(self, span: Span) -> Span:
        """What `span` of the later version covers in the earlier one; the whole line, if it covers only new text."""
        line, end_line = self.back(span.line), self.back(span.end_line)
        text = self._before[line - 1]
        start = _offset_back(text, self._line_after(span.line), span.column - 1, is_end=False)
        end = _offset_back(self._before[end_line - 1], self._line_after(span.end_line), span.end_column - 1, True)
        if end_line < line:
            end_line, end = line, len(text.rstrip())
        if end_line == line and end <= start:
            end = len(text.rstrip())
            start = end - len(text.strip())
        return Span(span.file, line, start + 1, end_line, end + 1)

    def _line_after(self, line: int) -> str:
        return self._after[_clamp(line - 1, len(self._after))]


class _Direction:
    """Follows the lines of `source` into `target`, by index."""

    def __init__(self, source: list[str], target: list[str], edits: list[Edit], twins: dict[int, int]) -> None:
        self._source, self._target, self._edits = source, target, edits
        self._known = dict(twins)
        taken = set(twins.values())
        self._free = [index for edit in edits for index in edit.new if index not in taken and target[index].strip()]

    def follow(self, index: int) -> int:
        index = _clamp(index, len(self._source))
        if index not in self._known:
            self._known[index] = self._guess(index)
        return self._known[index]

    def _guess(self, index: int) -> int:
        edit = next(edit for edit in self._edits if index in edit.old)
        offset = min(index - edit.old.start, max(len(edit.new) - 1, 0))
        nearest = _clamp(edit.new.start + offset, len(self._target))
        tokens = _words(self._source[index])
        ranked = [
            (likeness, -abs(other - nearest), other)
            for other in self._free
            if (likeness := SequenceMatcher(None, tokens, _words(self._target[other])).ratio()) >= _SIMILAR
            or other in edit.new
        ]
        return max(ranked)[-1] if ranked else nearest


def rebase(original: bytes, before: bytes, after: bytes) -> bytes | None:
    """The edit from `before` to `after`, replayed on `original`; None if it touches what `original` lacks."""
    lines, base, edited = (text.splitlines(keepends=True) for text in (original, before, after))
    place = unchanged(find_edits(base, lines), len(base))
    for edit in reversed(find_edits(base, edited)):
        start = _start_in_original(edit.old, place)
        if start is None:
            return None
        lines[start : start + len(edit.old)] = [edited[index] for index in edit.new]
    return b"".join(lines)


def _start_in_original(old: range, place: dict[int, int]) -> int | None:
    if not old:  # an insertion holds on to either neighbour
        if old.start == 0:
            return 0
        return place[old.start - 1] + 1 if old.start - 1 in place else place.get(old.start)
    start = place.get(old.start)
    if start is None or any(place.get(index) != start + offset for offset, index in enumerate(old)):
        return None
    return start


def _moved(edits: Sequence[Edit], before: Sequence[str], after: Sequence[str]) -> dict[int, int]:
    """Pairs removed lines with added lines that differ in indentation at most, in order."""
    added: defaultdict[str, deque[int]] = defaultdict(deque)
    for index in (index for edit in edits for index in edit.new):
        added[after[index].strip()].append(index)
    removed = ((index, before[index].strip()) for edit in edits for index in edit.old)
    return {index: added[text].popleft() for index, text in removed if text and added[text]}


def _offset_back(old: str, new: str, offset: int, is_end: bool) -> int:
    """The place in `old` of the character of `new` that starts at `offset`, or ends there."""
    old_tokens, new_tokens = _TOKEN.findall(old), _TOKEN.findall(new)
    character, shift = offset - is_end, 0
    for edit in find_edits(old_tokens, new_tokens):
        old_start, old_stop = _characters(old_tokens, edit.old)
        new_start, new_stop = _characters(new_tokens, edit.new)
        if character < new_start:
            break
        if character < new_stop:
            return old_stop if is_end else old_start
        shift = old_stop - new_stop
    return _clamp(offset + shift, len(old) + 1)


def _characters(tokens: Sequence[str], part: range) -> tuple[int, int]:
    return sum(map(len, tokens[: part.start])), sum(map(len, tokens[: part.stop]))


def _words(line: str) -> list[str]:
    return [token for token in _TOKEN.findall(line) if not token.isspace()]


def _clamp(index: int, length: int) -> int:
    return max(0, min(index, length - 1))
