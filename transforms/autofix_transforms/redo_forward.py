"""Computes a forward after the step that it used to precede."""

from __future__ import annotations

from collections.abc import Sequence

import libcst as cst

from autofix_transforms import edits, statements
from autofix_transforms.analysis import names, slices
from autofix_transforms.analysis.source import Declined, Source


def redo_forward(source: Source, forward: Sequence[cst.CSTNode], step: cst.CSTNode, use: cst.CSTNode) -> edits.Rewrite:
    """`step` is the last statement that changes the weights. Statements that the step's own loss reads are copied."""
    block = source.common_block(*forward, step)
    siblings, stepping = source.body(block), source.member(block, step)
    earlier = siblings[: siblings.index(stepping)] if stepping else []
    made = {member for each in forward if (member := source.member(block, each))}
    if stepping is None or not made or not made <= set(earlier):
        return Declined("the forward does not stand before the step in one block")
    chain = slices.with_starting_values(source, made, earlier)
    if any(names.calls(source, each, "backward", "step") for each in chain):
        return Declined("the forward cannot be taken apart from an update")
    outputs = {name for statement in chain for name in names.writes(source, statement)}
    later = siblings[len(earlier) + 1 :]
    using = source.member(block, use)
    reader = next((each for each in later if each is using or names.touches(names.reads(source, each), outputs)), None)
    staying = slices.still_needed(source, chain, [*earlier, stepping])
    lines = [line for each in chain for line in statements.lift(source, each, comments=each not in staying)]
    if reader is not None and using in later:
        placed = statements.insert_before(source, reader, lines)
    else:
        placed = statements.insert_after(source, stepping, lines)
    return edits.together([statements.remove(source, [each for each in chain if each not in staying]), placed])
