"""`frozen-input` and `old-value`: made once, and meant as a constant."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import replace

from autofix_transforms.make_leaf import make_leaf

from autofix.diagnose import carried, detaching
from autofix.diagnose.code import NoEvidence, Place, candidate, listed
from autofix.diagnose.evidence import Evidence
from autofix.diagnose.frontier import Frontier
from autofix.records.diagnosis import Candidate, Diagnosis, Standard
from autofix.records.graph import Node, below, fork_depth, keys_of, lines_of, trainers_below
from autofix.records.plan import Plan
from autofix.records.report import Finding

_CANCELLED = 0.25
"""A gradient that shrinks to this share when the old value joins in has been cancelled by it."""
_REGRESSION = re.compile(r"(MseLoss|SmoothL1Loss|HuberLoss)Backward")
_LOG_PROBABILITY = re.compile(r"(Log|LogSoftmax|Logsumexp|BinaryCrossEntropyWithLogits)Backward")


def diagnose_frozen(evidence: Evidence, frontier: Frontier) -> Diagnosis:
    made = _made(evidence, frontier)
    finding = _finding(
        evidence,
        frontier,
        "frozen-input",
        f"{made.subject} is a fixed input, but it still has the graph that computed it",
        "computed once, with a graph that this loss does not train",
    )
    barred = trainers_below(frontier.producers) & {
        each for leaf in frontier.exclusive_leaves() for each in leaf.trainers
    }
    leaks = barred & {update.optimizer for update in evidence.survey.consumers(evidence.call.index)}
    plan = (
        replace(evidence.plan, keep_out=((lines_of(evidence.fault.stack), tuple(leaks)),)) if leaks else evidence.plan
    )
    return Diagnosis(finding, Standard(plan, "equal", may_be_exact=True), lambda: _candidates(evidence, frontier))


def diagnose_old_value(evidence: Evidence, frontier: Frontier) -> Diagnosis:
    made = _made(evidence, frontier)
    finding = _finding(
        evidence,
        frontier,
        "old-value",
        f"{made.subject} records what the model gave before the update, but gradients still flow into it",
        "computed once, as the value to compare with",
    )
    standard = Standard(_as_constants(evidence, frontier), "equal", may_be_exact=True)
    return Diagnosis(finding, standard, lambda: _candidates(evidence, frontier))


def _made(evidence: Evidence, frontier: Frontier) -> Place:
    if not frontier.sources:
        raise NoEvidence("the old value is made outside your own files")
    stack, held = frontier.sources[0], detaching.shapes(frontier.holders())
    places = [evidence.code.place(frame) for frame in stack[fork_depth(stack, evidence.fault.stack) :]]
    named = (each for each in places if any(detaching.shape_of(name, held) is not None for name in each.assigned))
    return next(named, places[0])


def _finding(evidence: Evidence, frontier: Frontier, kind: str, message: str, note: str) -> Finding:
    made = _made(evidence, frontier)
    related = (*evidence.related("used", frontier.consumers[0].stack, "used again here"), *evidence.fails())
    return Finding(kind, message, carried.consequence(evidence), made.at(made.statement).span, note, related)


def _candidates(evidence: Evidence, frontier: Frontier) -> Iterator[Candidate]:
    made = _made(evidence, frontier)
    subjects = [evidence.code.forked(stack, evidence.fault.stack)[0].subject for stack in frontier.sources[1:]]
    assumes = f"this loss is not meant to train anything through {listed([made.subject, *subjects])}"
    holders = frontier.holders()
    if any(not call.accumulates and call.index < evidence.call.index for call in evidence.run.backwards.values()):
        # `autograd.grad` may differentiate with respect to it, so it should go on requiring a gradient.
        places = [evidence.code.place(stack[-1]).value for stack in frontier.sources]
        changes = [(place, make_leaf(place.source, place.node, evidence.style)) for place in places]
        leaf = [candidate(f"make {made.subject} a leaf, on line {made.line}", changes, assumes)]
    else:
        leaf = []
    yield from detaching.at_source(evidence, frontier.sources, holders, assumes)
    yield from leaf
    yield from detaching.at_store(evidence, holders, assumes)
    yield from detaching.at_use(evidence, frontier, assumes)


def _as_constants(evidence: Evidence, frontier: Frontier) -> Plan:
    return replace(evidence.plan, constants=keys_of(frontier.producers), watch=None, snapshots=())


def is_old_value(evidence: Evidence, frontier: Frontier) -> bool:
    """Whether the loss holds the value against the same weights' fresh output, as a record of how things were."""
    leaves = {node for node in frontier.region if node.is_leaf}
    if leaves <= set(frontier.exclusive_leaves()):
        return False
    meetings = _meetings(frontier)
    compared = [node for node, fresh in meetings if not node.name.startswith("Add") and leaves & fresh]
    if any(_REGRESSION.match(node.name) for node in compared) or any(
        weighs_log_probability(*each) for each in meetings
    ):
        return True
    return bool(compared) and _cancels(evidence, frontier)


def could_be_old_value(frontier: Frontier) -> bool:
    """Whether the loss takes the difference between the value and a fresh one from the same weights."""
    leaves = {node for node in frontier.region if node.is_leaf}
    return any(node.name.startswith("Sub") and leaves & fresh for node, fresh in _meetings(frontier))


def _meetings(frontier: Frontier) -> list[tuple[Node, set[Node]]]:
    """The nodes at which the old value first meets a fresh one, each with the fresh side's nodes."""
    old, found = set(frontier.producers), []
    for node in frontier.graph.nodes:
        if node not in frontier.region and any(child in old for child in node.children):
            fresh = [child for child in node.children if child not in old]
            if fresh:
                found.append((node, below(fresh, blocked=old.__contains__)))
            else:
                old.add(node)
    return found


def weighs_log_probability(node: Node, other_side: set[Node]) -> bool:
    """Whether a node multiplies a value with a log-probability, as a policy gradient does with its advantage."""
    return node.name.startswith("Mul") and has_log_probability(other_side)


def has_log_probability(nodes: set[Node]) -> bool:
    return any(_LOG_PROBABILITY.match(each.name) for each in nodes)


def _cancels(evidence: Evidence, frontier: Frontier) -> bool:
    """At its first use an old value either cancels the fresh gradient, or, as an anchor, adds none."""
    first_use = min(node.visitor for node in frontier.producers)
    attached = evidence.survey.consumers(first_use)
    constant = evidence.rerun(_as_constants(evidence, frontier)).consumers(first_use)
    if not attached or not constant:
        return False
    pairs = [(a, b) for a, b in zip(attached[0].gradients, constant[0].gradients, strict=False) if a and b and b[0]]
    cancelled = sum(with_old[0] < _CANCELLED * without[0] for with_old, without in pairs)
    unchanged = all(math.dist(with_old, without) < 1e-4 * without[0] for with_old, without in pairs)
    return bool(pairs) and (unchanged or cancelled >= min(2, len(pairs)))
