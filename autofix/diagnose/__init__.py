"""A run with a fault in, its cause and the rewrites worth trying out. One file per family of fault."""

from __future__ import annotations

from collections.abc import Callable

from autofix.diagnose import cut_graph, gradients, kept_graph, leaf_write, non_leaf, old_graph, refused_write, simple
from autofix.diagnose.code import Code
from autofix.diagnose.evidence import Evidence, NoEvidence
from autofix.diagnose.head_start import head_start
from autofix.diagnose.needless_retain import needless_retains
from autofix.records.diagnosis import Diagnosis
from autofix.records.run import Symptom

__all__ = ["Code", "Evidence", "NoEvidence", "diagnose", "head_start", "needless_retains"]

_FAMILIES: dict[Symptom, Callable[[Evidence], Diagnosis]] = {
    "overwritten": old_graph.diagnose,
    "freed": old_graph.diagnose,
    "stale": old_graph.diagnose,
    "view-write": refused_write.diagnose_view,
    "out-write": refused_write.diagnose_out,
    "leaf-write": leaf_write.diagnose,
    "non-leaf": non_leaf.diagnose,
    "no-graph": cut_graph.diagnose,
    "numpy": simple.diagnose_numpy,
    "non-scalar": simple.diagnose_non_scalar,
    "kept": kept_graph.diagnose,
    "unzeroed": gradients.diagnose_unzeroed,
    "dead": gradients.diagnose_dead,
}


def diagnose(evidence: Evidence) -> Diagnosis:
    try:
        if not evidence.fault.stack:
            raise NoEvidence("none of your own files is running when it happens")
        return _FAMILIES[evidence.fault.symptom](evidence)
    except NoEvidence as missing:
        return simple.unknown(evidence, str(missing))
