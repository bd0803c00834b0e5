"""What stands between a forward pass and its backward call within one iteration: another call, or a step."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from autofix.flow.evidence import Evidence
from autofix.flow.frontier import Frontier
from autofix.model.graph import Graph, Node, Stack, trainers_below
from autofix.model.training import MANUAL, Backward


@dataclass(frozen=True)
class Step:
    stack: Stack
    optimizer: int
    time: int


def freers(evidence: Evidence) -> list[Backward]:
    """The earlier calls that went through what the failing one finds freed."""
    if evidence.fault.symptom != "freed":
        return []
    indexes = sorted({node.last_backward for node in evidence.fault.graph.broken})
    return [call for index in indexes if (call := evidence.backward(index)) and call.stack]


def early_step(evidence: Evidence, troubled: Sequence[Node]) -> Step | None:
    """The first change to the weights behind these nodes since they were made."""
    if evidence.fault.symptom == "overwritten":
        write = evidence.write
        if write is None or not write.writer or not write.is_update:
            return None
        return Step(write.writer, MANUAL if write.optimizer is None else write.optimizer, write.time)
    made, trainers = min(node.time for node in troubled), trainers_below(troubled)
    for update in evidence.run.updates:
        if made <= update.time <= evidence.call.time and update.optimizer in trainers and update.stack:
            return Step(update.stack, update.optimizer, update.time)
    call = evidence.backward(evidence.call.index)
    changed = {("weights", optimizer) for optimizer in call.needs & trainers} if call else set()
    by_hand = (event for event in evidence.flow.events if changed & event.effects) if changed else ()
    return next((Step(one.stack, MANUAL, one.time) for one in by_hand if made < one.time <= evidence.call.time), None)


def entry(evidence: Evidence, call: Backward, other: Backward) -> Frontier:
    """The edges by which one loss enters the part of the graph that the other also goes through."""
    graph = failing = evidence.fault.graph
    if call.index == evidence.call.index:
        shared = {node for node in failing.nodes if node.last_backward == other.index}
    else:
        graph = evidence.survey.graphs.get(call.index, Graph())
        both = {(node.time, node.key) for node in failing.nodes if node.last_backward == call.index}
        shared = {node for node in graph.nodes if (node.time, node.key) in both}
    return Frontier(evidence, graph, graph.edges_into(lambda node: node in shared and not node.view))


def pairs(evidence: Evidence) -> list[tuple[Backward, Backward]]:
    """Each of the calls that share the graph, with one that it shares it with."""
    earlier = freers(evidence)
    return [(evidence.call, earlier[0]), *((call, evidence.call) for call in earlier)] if earlier else []
