"""Where two sequences differ."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

# Above this length difflib skips very common items, without which it is quadratic in them.
_THOROUGH_LIMIT = 2000


class Edit(NamedTuple):
    """The items at `old` give way to those at `new`. Either may be empty."""

    old: range
    new: range


def find_edits(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Edit]:
    # difflib alone turns one changed line in a repetitive file into a diff of the whole file.
    head = _common_start(old, new)
    tail = _common_start(old[head:][::-1], new[head:][::-1])
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    matcher = SequenceMatcher(None, old, new, autojunk=len(new) > _THOROUGH_LIMIT)
    return [
        Edit(range(head + i1, head + i2), range(head + j1, head + j2))
        for tag, i1, i2, j1, j2 in matcher.get_opcodes()
        if tag != "equal"
    ]


def unchanged(edits: Sequence[Edit], old_length: int) -> dict[int, int]:
    """The new index of each old item that no edit touches."""
    kept: dict[int, int] = {}
    start = shift = 0
    for edit in edits:
        kept.update((index, index + shift) for index in range(start, edit.old.start))
        start, shift = edit.old.stop, edit.new.stop - edit.old.stop
    kept.update((index, index + shift) for index in range(start, old_length))
    return kept


def _common_start(old: Sequence[Hashable], new: Sequence[Hashable]) -> int:
    differing = (index for index, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differing, min(len(old), len(new)))
