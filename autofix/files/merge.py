"""Takes one change out of a text that has been edited since."""

from __future__ import annotations

from codecs import BOM_UTF8
from collections.abc import Sequence

from autofix.guest.notebook.wrappers import compiles
from autofix.model.changes import Edit, find_edits, unchanged
from autofix.model.text import diff_lines, joined, line_end, with_end


class Conflict(Exception):
    """The later edits are in the way. The message says how, as a clause."""


def without_change(before: bytes, after: bytes, now: bytes) -> bytes:
    """`now` is `after` with later edits. The result is `before` with those edits."""
    old, repaired, lines = (diff_lines(text.removeprefix(BOM_UTF8)) for text in (before, after, now))
    # An editor may convert every line end, and that is no edit of the repair.
    old_keys, base, keys = ([line.rstrip(b"\r\n") for line in part] for part in (old, repaired, lines))
    end, later = line_end(now), _Later(base, keys)
    if end != line_end(after):
        old = [with_end(line, end) for line in old]
    for edit in reversed(find_edits(base, old_keys)):
        start = later.place(edit.old, old_keys[edit.new.start : edit.new.stop])
        if start is not None:
            lines[start : start + len(edit.old)] = old[edit.new.start : edit.new.stop]
    result = BOM_UTF8 * now.startswith(BOM_UTF8) + joined(lines, end)
    if now.endswith(b"\n") and result and not result.endswith(b"\n"):
        result += end
    if not compiles(result) and compiles(now):
        raise Conflict("without the repair, the edited code would not be valid Python")
    return result


class _Later:
    """The later edits, which made `now` of `base`."""

    def __init__(self, base: Sequence[bytes], now: Sequence[bytes]) -> None:
        self._base, self._now, self._edits = base, now, find_edits(base, now)
        # Where code repeats, reading from the end may match a line with another copy. Then nobody knows which it is.
        from_the_end = unchanged(find_edits(base[::-1], now[::-1]), len(base))
        self._kept = unchanged(self._edits, len(base))
        self._doubted = {
            index
            for index, place in self._kept.items()
            if from_the_end.get(len(base) - 1 - index) != len(now) - 1 - place
        }

    def place(self, repair: range, restored: Sequence[bytes]) -> int | None:
        """Where `restored` goes in place of the lines `repair` of the base. None if the user has done just that."""
        near = [edit for edit in self._edits if edit.old.start <= repair.stop and repair.start <= edit.old.stop]
        if any(edit.old == repair and self._added(edit) == restored for edit in near):
            return None
        for edit in near:
            overlaps = edit.old.start < repair.stop and repair.start < edit.old.stop
            if overlaps or any(line.strip() and line in restored for line in self._added(edit)):
                line = edit.new.start + min(max(0, repair.start - edit.old.start), max(0, len(edit.new) - 1)) + 1
                raise Conflict(f"an edit near line {line} touches the repair's lines")
        if not repair:
            return self._gap(repair.start, restored[0])
        start = self._kept[repair.start]
        if self._doubted.issuperset(repair):
            raise Conflict(f"it is not clear whether line {start + 1} is the repair's or a copy of it")
        return start

    def _gap(self, index: int, restored: bytes) -> int:
        """Where a line that the repair removed from above `index` goes back."""
        above = [edit for edit in self._edits if edit.old.start < index]
        start = index + (above[-1].new.stop - above[-1].old.stop if above else 0)
        # Of lines added in the same place, those that carry on the block above stay with it.
        for edit in self._edits:
            if edit.old.start == edit.old.stop == index:
                while start < edit.new.stop and _depth(self._now[start]) > _depth(restored):
                    start += 1
        return start

    def _added(self, edit: Edit) -> Sequence[bytes]:
        return self._now[edit.new.start : edit.new.stop]


def _depth(line: bytes) -> int:
    return len(line) - len(line.lstrip())
