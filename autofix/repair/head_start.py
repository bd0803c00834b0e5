"""Guesses the repair of an overwritten tensor from the failing graph alone, so that its run need not wait."""

from __future__ import annotations

from autofix.flow.evidence import NoEvidence
from autofix.model.edit import Candidate
from autofix.repair import inplace
from autofix.repair.context import Context


def head_start(context: Context) -> Candidate | None:
    """Only a guess: it is graded if the watchpoint leads to the same edit, and else thrown away."""
    graph = context.fault.graph
    failed = next((node for node in graph.broken if node.failed), None)
    if failed is None or context.fault.symptom != "overwritten":
        return None
    saved = {failed, *failed.children}
    later = (node for node in graph.nodes if node.serial > failed.serial and node.stack and saved & set(node.children))
    try:
        writes = [write for node in later for write in inplace.writes_at(context.code.place(node.stack[-1]))]
    except NoEvidence:
        return None
    candidates = (*inplace.flipped(writes), *inplace.out_of_place_writes(writes, ""))
    return next((candidate for candidate in candidates if candidate.sources), None)
