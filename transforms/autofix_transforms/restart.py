"""Starts a sum, a list or a state afresh for every update."""

from __future__ import annotations

from collections.abc import Sequence

import libcst as cst

from autofix_transforms import edits, statements
from autofix_transforms.analysis import names
from autofix_transforms.analysis.source import Declined, Source, Statement


def start_in_loop(
    source: Source, starts: Sequence[Statement], loop: cst.For | cst.While, held: Sequence[str]
) -> edits.Rewrite:
    """Move the statements that set the accumulators up into the loop."""
    if any(not names.binds(source, start) <= set(held) for start in starts):
        return Declined("its first value is set together with other variables")
    first = next(
        (statement for statement in source.body(loop.body) if names.touches(names.reads(source, statement), held)), None
    )
    if first is None:
        return Declined("the loop does not fill it")
    lines = [line for start in starts for line in statements.lift(source, start)]
    return edits.together([statements.remove(source, starts), statements.insert_before(source, first, lines)])


def reset_after(
    source: Source, update: Statement, resets: Sequence[statements.Line], held: Sequence[str]
) -> edits.Rewrite:
    """Insert the resets behind the update, and behind whatever still reads the old values there."""
    anchor = update
    for later in source.siblings(update):
        follows = source.start(later) > source.start(update)
        if follows and names.touches(names.writes(source, later), held):
            break
        if follows and not isinstance(later, cst.Return) and names.touches(names.reads(source, later), held):
            anchor = later
    return statements.insert_after(source, anchor, resets)


def reset_first(source: Source, loop: cst.For | cst.While, resets: Sequence[statements.Line]) -> edits.Rewrite:
    return statements.insert_before(source, source.body(loop.body)[0], resets)
