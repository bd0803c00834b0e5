"""Lists everything that a faulty script may have meant, from what its runs show. No reading sees the source."""

from __future__ import annotations

from dataclasses import replace

from autofix.flow.conflict import Conflict
from autofix.flow.evidence import Evidence, NoEvidence
from autofix.flow.frontier import Frontier, overlaps_by_design, troubled_nodes
from autofix.model.reading import Reading
from autofix.readings import crossing, local, shared, silent, unseen
from autofix.readings.interventions import meant
from autofix.readings.unseen import unseen_faults

__all__ = ["conflict_of", "unseen_faults"]


def conflict_of(evidence: Evidence) -> Conflict:
    try:
        if not evidence.fault.stack:
            raise NoEvidence("none of your own files is running when it happens")
        if evidence.fault.symptom in ("overwritten", "freed", "stale"):
            return _with_doubt(evidence, _of_an_old_graph(evidence))
        return {**local.CONFLICTS, **silent.CONFLICTS, **unseen.CONFLICTS}[evidence.fault.symptom](evidence)
    except NoEvidence as missing:
        return Conflict("unknown", (Reading("as-written", "reference", evidence.plan),), missing=str(missing))


def _with_doubt(evidence: Evidence, conflict: Conflict) -> Conflict:
    """Some methods swap a module's weights behind autograd's back on purpose."""
    write = evidence.write if evidence.run.is_exposed else None
    if write is None or write.optimizer is not None or not write.lasting:
        return conflict
    return replace(conflict, readings=(*conflict.readings, meant(evidence)), has_default=False)


def _of_an_old_graph(evidence: Evidence) -> Conflict:
    troubled = troubled_nodes(evidence.fault)
    if not evidence.run.hooked:
        raise NoEvidence("this build of torch does not show where its operations are made")
    if not troubled and any(evidence.fault.suspects):
        return Conflict("write-in-transform", (Reading("as-written", "edit", evidence.plan),))
    if not troubled:
        raise NoEvidence("it happens where the graph cannot be seen, as in compiled code")
    if evidence.call.misses_input and not evidence.survey.consumers(evidence.call.index):
        return unseen.old_input(evidence)
    frontier = Frontier.into_past(evidence, troubled)
    if frontier.edges and overlaps_by_design(evidence.fault):
        return shared.overlapping_windows(evidence)
    if frontier.edges:
        return crossing.conflict(evidence, frontier)
    if evidence.fault.symptom != "overwritten":
        return shared.conflict(evidence, troubled)
    write = evidence.write
    if write is None:
        raise NoEvidence("a second run did not show who overwrites the tensor")
    if not write.writer:
        raise NoEvidence("the tensor is overwritten outside your own files")
    if write.is_update:
        return shared.conflict(evidence, troubled)
    return local.overwritten(evidence, write)
