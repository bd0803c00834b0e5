"""Guesses the repair of an overwritten tensor from the failing graph alone, so that its run need not wait."""

from __future__ import annotations

from autofix.diagnose import inplace
from autofix.diagnose.evidence import Evidence, NoEvidence
from autofix.records.diagnosis import Candidate


def head_start(evidence: Evidence) -> Candidate | None:
    """Only a guess: it is graded if the watchpoint leads to the same edit, and else thrown away."""
    graph = evidence.fault.graph
    failed = next((node for node in graph.broken if node.failed), None)
    if failed is None or evidence.fault.symptom != "overwritten":
        return None
    saved = {failed, *failed.children}
    later = (node for node in graph.nodes if node.serial > failed.serial and node.stack and saved & set(node.children))
    try:
        writes = [write for node in later for write in inplace.writes_at(evidence.code.place(node.stack[-1]))]
    except NoEvidence:
        return None
    candidates = (*inplace.flipped(writes), *inplace.out_of_place_writes(writes, ""))
    return next((each for each in candidates if each.sources), None)
