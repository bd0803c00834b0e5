"""Two networks that work against each other, whose losses both reach both before either steps."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import libcst as cst
from autofix_transforms import edits
from autofix_transforms.analysis import names
from autofix_transforms.analysis.source import Declined

from autofix.diagnose import reordering
from autofix.diagnose.code import Change, candidate, lines
from autofix.diagnose.evidence import Evidence
from autofix.records.diagnosis import Candidate, Diagnosis, Standard
from autofix.records.graph import Graph, Node, lines_of
from autofix.records.plan import Plan
from autofix.records.run import Backward, Run

_OPPOSED = -0.5
"""The cosine between two gradients below which they mostly undo each other."""


def refine(evidence: Evidence, retaining: Diagnosis, first: Backward) -> Diagnosis | None:
    second, survey = evidence.call, evidence.survey
    if len(first.feeds) != 2 or first.feeds != second.feeds or first.stack == second.stack:
        return None
    critics = [_sees_real_data(graph) for graph in (survey.graphs.get(first.index, Graph()), evidence.fault.graph)]
    if sorted(map(len, critics)) != [0, 1]:
        return None
    (critic,) = critics[0] | critics[1]
    generator = min(first.feeds - {critic})
    if not all(critic in {each.optimizer for each in survey.consumers(call.index)} for call in (first, second)):
        return None
    own = [(first, critic), (second, generator)] if critics[0] else [(first, generator), (second, critic)]
    apart = _keeping_out(evidence, [(call, critic + generator - optimizer) for call, optimizer in own])
    if not _are_opposed(evidence, generator, apart, _keeping_out(evidence, own)):
        return None

    def candidates() -> Iterator[Candidate]:
        changes = [reordering.restricted_to(evidence, call, {optimizer}) for call, optimizer in own]
        changes[0] = _also_retaining(changes[0])
        title = f"keep each loss to its own network with `inputs=`, on {lines(place for place, _ in changes)}"
        yield candidate(title, changes, "the two networks are adversaries")

    detail = "Keeping the graph is not enough: each network would also get the other's loss, which undoes its own."
    return Diagnosis(replace(retaining.finding, detail=detail), Standard(apart, "equal", may_starve=True), candidates)


def _sees_real_data(graph: Graph) -> set[int]:
    """The optimizers whose network also runs, in this loss, on something that the other network did not make."""
    reached: dict[Node, set[int]] = {}
    alone, downstream = set[int](), set[int]()
    for node in sorted(graph.nodes, key=lambda each: not each.is_leaf):
        reached[node] = set(node.trainers).union(*(reached[child] for child in node.children))
        weights = (reached[child] for child in node.children if (child.is_leaf or child.view) and not node.view)
        (alone if len(reached[node]) == 1 else downstream).update(*weights)
    return alone & downstream


def _keeping_out(evidence: Evidence, barred: list[tuple[Backward, int]]) -> Plan:
    return replace(evidence.plan, keep_out=tuple((lines_of(call.stack), (optimizer,)) for call, optimizer in barred))


def _are_opposed(evidence: Evidence, optimizer: int, one: Plan, other: Plan) -> bool:
    def squared_norm(run: Run) -> float:
        later = (each for each in run.updates if each.backwards > evidence.call.index)
        update = next((each for each in later if each.optimizer == optimizer), None)
        return sum(each[0] ** 2 for each in update.gradients if each) if update else 0.0

    both, first, second = map(squared_norm, (evidence.survey, evidence.rerun(one), evidence.rerun(other)))
    return bool(first and second) and both - first - second < 2 * _OPPOSED * (first * second) ** 0.5


def _also_retaining(change: Change) -> Change:
    place, rewrite = change
    retains = isinstance(place.node, cst.Call) and names.keyword(place.node, "retain_graph")
    if isinstance(rewrite, Declined) or retains:
        return change
    return place, [edits.Edit(each.start, each.end, each.text + ", retain_graph=True") for each in rewrite]
