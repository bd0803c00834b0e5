"""What a file holds once a repair is taken out of it, and every later edit is kept."""

from __future__ import annotations

from difflib import SequenceMatcher

from autofix.files.merge import Conflict, without_change
from autofix.files.notebook import Notebook, is_notebook
from autofix.model.changes import find_edits, unchanged
from autofix.model.job import InputError
from autofix.model.report import FileChange

_SIMILAR = 0.5
"""From this share of equal words on, a cell without an id may be an edit of another."""


def reverted(change: FileChange, now: bytes) -> bytes:
    """Raises `Conflict` where the later edits are in the way."""
    if now in (change.before, change.after):
        return change.before
    if not is_notebook(change.path):
        return without_change(change.before, change.after, now)
    try:
        return _reverted_cells(*(Notebook(change.path, data) for data in (change.before, change.after, now)))
    except InputError as error:
        raise Conflict(str(error).removesuffix(".")) from error


def _reverted_cells(before: Notebook, after: Notebook, now: Notebook) -> bytes:
    """Cell by cell, because Jupyter rewrites outputs and layout whenever it saves."""
    sources: dict[int, str] = {}
    for number, cell in after.cells.items():
        old = before.cells[number].source
        if old == cell.source:
            continue
        place = _successor(number, after, now)
        if place is None or place in sources:
            raise Conflict(f"what was cell {number}, which the repair changed, is deleted or rewritten")
        sources[place] = _reverted_source(old, cell.source, now.cells[place].source, place)
    return now.with_sources(sources)


def _reverted_source(before: str, after: str, now: str, number: int) -> str:
    if now in (before, after):
        return before
    # A cell's last line has no end, so each gets one for the merge.
    texts = ((text + "\n" * bool(text)).encode(errors="surrogatepass") for text in (before, after, now))
    try:
        return without_change(*texts).decode(errors="surrogatepass").removesuffix("\n")
    except Conflict as conflict:
        raise Conflict(f"in cell {number}, {conflict}") from conflict


def _successor(number: int, then: Notebook, now: Notebook) -> int | None:
    """The number that a cell has now: by its id, else by its place among unchanged cells, else by its text."""
    cell = then.cells[number]
    same_id = [place for place, other in now.cells.items() if cell.id and other.id == cell.id]
    if len(same_id) == 1:
        return same_id[0]
    taken = {other.id for other in then.cells.values()} - {None, cell.id}
    places = [place for place, other in now.cells.items() if other.id not in taken]
    edits = find_edits([cell.source for cell in then.cells.values()], [now.cells[place].source for place in places])
    kept = unchanged(edits, len(then.cells))
    if (index := list(then.cells).index(number)) in kept:
        return places[kept[index]]
    likeness = {
        place: SequenceMatcher(None, cell.source.split(), now.cells[place].source.split()).ratio()
        for place in (places[index] for edit in edits for index in edit.new)
    }
    best = [place for place, share in likeness.items() if share == max(likeness.values()) and share >= _SIMILAR]
    return best[0] if len(best) == 1 else None
