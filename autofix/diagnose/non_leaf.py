"""`non-leaf`: an optimizer is handed a computed tensor."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst
from autofix_transforms.make_leaf import make_leaf

from autofix.diagnose.code import NoEvidence, Place, candidate, lines, listed
from autofix.diagnose.evidence import Evidence
from autofix.records.diagnosis import Candidate, Diagnosis, Standard
from autofix.records.graph import Stack, fork_depth, trainers_below
from autofix.records.report import Finding


def diagnose(evidence: Evidence) -> Diagnosis:
    stacks = [stack for stack in dict.fromkeys(evidence.fault.suspects) if stack]
    if not stacks:
        raise NoEvidence("the tensor is made outside your own files")
    made = [_whole_value(evidence, stack) for stack in stacks]
    subjects = listed(place.subject for place in made)
    finding = Finding(
        kind="non-leaf",
        message=f"the optimizer is handed {subjects}, the result of a computation",
        detail="An optimizer can only train a tensor that was created directly, not one that is derived from another.",
        culprit=made[0].span,
        culprit_note="computed from a tensor that requires a gradient",
        related=evidence.fails(),
    )

    def candidates() -> Iterator[Candidate]:
        if trainers_below(evidence.fault.graph.roots):  # its parent is trained too, and would be cut off
            return
        assumes = f"the computation only sets the starting value of {subjects}"
        for places in (made, [evidence.code.place(stack[-1]) for stack in stacks]):
            values = [
                place.at(place.node.value)
                if isinstance(place.node, (cst.Assign, cst.Return)) and place.node.value
                else place
                for place in places
            ]
            changes = [(value, make_leaf(value.source, value.node, evidence.style)) for value in values]
            yield candidate(f"make {subjects} a leaf, on {lines(places)}", changes, assumes)

    return Diagnosis(finding, Standard(evidence.plan, "open"), candidates)


def _whole_value(evidence: Evidence, stack: Stack) -> Place:
    """The outermost expression that is the tensor itself, so that a helper with other callers stays as it is."""
    holders = {each.text for each in evidence.variables("tensor") if each.stack == stack}
    places = map(evidence.code.place, stack[fork_depth(stack, evidence.fault.stack) :])
    whole = (
        each for each in places if getattr(each.statement, "value", None) is each.node and holders & set(each.assigned)
    )
    return next(whole, evidence.code.place(stack[-1]))
