"""`non-leaf`: an optimizer is handed a computed tensor."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from autofix_transforms import edits
from autofix_transforms.analysis import names
from autofix_transforms.make_leaf import make_leaf

from autofix.diagnose.alternatives import either
from autofix.diagnose.code import NoEvidence, Place, candidate, lines, listed
from autofix.diagnose.evidence import Evidence
from autofix.records.diagnosis import Candidate, Diagnosis, Standard
from autofix.records.graph import Stack, fork_depth, trainers_below
from autofix.records.report import Finding

_CONSTRAINS = re.compile(r"(Softmax|Sigmoid|Exp|Softplus|Tanh)Backward")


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
            values = [place.value for place in places]
            changes = [(value, make_leaf(value.source, value.node, evidence.style)) for value in values]
            yield candidate(f"make {subjects} a leaf, on {lines(places)}", changes, assumes)

    as_leaf = Diagnosis(finding, Standard(evidence.plan, "open"), candidates)
    return _with_parent(evidence, as_leaf, made[0]) or as_leaf


def _with_parent(evidence: Evidence, as_leaf: Diagnosis, made: Place) -> Diagnosis | None:
    """After `softmax` or `exp` the tensor lies in a range, which it leaves once it is trained directly."""
    (root, *others), depth = evidence.fault.graph.roots, len(evidence.fault.stack) - 1
    parents = [each for each in evidence.variables("leaf", depth=depth) if each.node in root.children]
    call = evidence.code.place(evidence.fault.stack[-1])
    handed = [load for load in call.loads() if names.dotted(load.node) in made.assigned]
    if others or not _CONSTRAINS.match(root.name) or len({each.node for each in parents}) != 1 or not handed:
        return None

    def candidates() -> Iterator[Candidate]:
        changes = [(load, edits.replace(load.source, load.node, parents[0].text)) for load in handed]
        yield candidate(
            f"optimise `{parents[0].text}`", changes, f"{made.subject} must stay within the range of {made.quote}"
        )

    meanings = (f"{made.subject} stays within that range", f"{made.subject} only starts within it, and may leave it")
    return either(replace(as_leaf, candidates=candidates), as_leaf, meanings)


def _whole_value(evidence: Evidence, stack: Stack) -> Place:
    """The outermost expression that is the tensor itself, so that a helper with other callers stays as it is."""
    holders = {each.text for each in evidence.variables("tensor") if each.stack == stack}
    places = map(evidence.code.place, stack[fork_depth(stack, evidence.fault.stack) :])
    whole = (
        each for each in places if getattr(each.statement, "value", None) is each.node and holders & set(each.assigned)
    )
    return next(whole, evidence.code.place(stack[-1]))
