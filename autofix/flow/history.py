"""How a value that crosses into the next iteration relates to its own earlier versions."""

from __future__ import annotations

import itertools
import re
from collections import Counter, defaultdict
from dataclasses import dataclass

from autofix.flow.frontier import Frontier
from autofix.model.graph import Graph, Node, below

_ADDS_TO = re.compile(
    r"(Add|Sub|Cat|Stack|CopySlices|Copy|Select|Slice|AsStrided|View|Clone|IndexPut|IndexAdd)(Backward|$)"
)
_RUNS_A_SEQUENCE = re.compile(r"Rnn|Lstm(?!Cell)|Gru(?!Cell)")


@dataclass(frozen=True)
class History:
    remade: bool
    """The code that made it has run again since."""
    recurrent: bool = False
    """It depends on its own past."""
    accumulates: bool = False
    """It only grows: as a sum, or as a list that is used whole."""
    windowed: bool = False
    """It advances several times in one iteration, so it would be a state even if it began afresh in each."""
    trimmed: bool = False
    """It is joined to and sliced, as a memory of fixed length is."""


def history_of(frontier: Frontier, producer: Node) -> History:
    consumers = [consumer for consumer, old in frontier.edges if old is producer]
    for graph in (frontier.graph, *frontier.evidence.graphs_ahead):
        if cycle := _cycle(graph, producer):
            adds = all(node.key == producer.key or _ADDS_TO.match(node.name) for node in cycle)
            is_trimmed = {"CatBackward0", "SliceBackward0"} <= {node.name for node in cycle}
            return History(True, True, adds, not adds and _repeats(cycle, consumers), is_trimmed)
    remade = frontier.is_remade(producer)
    return History(remade, accumulates=remade and _is_in_growing_list(frontier, producer))


def is_read_again(frontier: Frontier) -> bool:
    """Whether one expression reads one and the same tensor in several iterations."""
    wanted = {(consumer.key, producer.key) for consumer, producer in frontier.edges}
    times: defaultdict[object, set[int]] = defaultdict(set)
    for graph in (frontier.graph, *frontier.evidence.survey.graphs.values()):
        for node in graph.nodes:
            for operand, child in enumerate(node.children):
                if (node.key, child.key) in wanted:
                    times[node.key, node.operand(operand), child.time, child.serial].add(node.time)
    return any(len(seen) > 1 for seen in times.values())


def is_read_otherwise(frontier: Frontier) -> bool:
    """Whether the call that first went through it read what its expression makes at another place too."""
    keys, graphs = {node.key for node in frontier.producers}, frontier.evidence.survey.graphs

    def reads(graph: Graph) -> set[object]:
        edges = ((node, operand, child) for node in graph.nodes for operand, child in enumerate(node.children))
        return {(node.key, node.operand(operand)) for node, operand, child in edges if child.key in keys}

    earlier = (graphs[node.last_backward] for node in frontier.producers if node.last_backward in graphs)
    return any(reads(graph) - reads(frontier.graph) for graph in earlier)


def is_a_term(frontier: Frontier) -> bool:
    """Whether an earlier loss simply added it up. As a constant it would have been pointless there."""
    graphs, found = frontier.evidence.survey.graphs, []
    for producer in frontier.producers:
        graph = graphs.get(producer.last_backward, Graph())
        sums = below(
            graph.roots, blocked=lambda node: not node.name.startswith(("Add", "Sub")) or node.name.startswith("Addmm")
        )
        terms = {*graph.roots, *(child for node in sums for child in node.children)}
        found.append(any((node.time, node.key) == (producer.time, producer.key) for node in terms))
    return all(found)


def piles_up(frontier: Frontier) -> bool:
    """Whether later losses read more and more of its old versions."""
    keys = {node.key for node in frontier.producers}
    graphs = (frontier.graph, *frontier.evidence.graphs_ahead[:1])
    versions = [len({node.time for node in graph.nodes if node.key in keys}) for graph in graphs]
    return versions[-1] > versions[0]


def _cycle(graph: Graph, producer: Node) -> set[Node]:
    """The nodes that lead from one iteration's version of the value to the next one's."""
    versions = sorted((node for node in graph.nodes if node.key == producer.key), key=lambda node: node.serial)
    last_of_each = list({node.time: node for node in versions}.values())
    for old, new in itertools.pairwise(last_of_each[-3:]):
        if between := below([new]) & graph.above([old]) - {old}:
            return between
    return set()


def _repeats(cycle: set[Node], consumers: list[Node]) -> bool:
    made = Counter((node.stack[-1:], node.name) for node in cycle)
    counts = [made[node.stack[-1:], node.name] for node in consumers if made[node.stack[-1:], node.name]]
    weights = Counter(
        leaf
        for node in cycle
        for child in node.children
        if child.view or child.is_leaf
        for leaf in below([child])
        if leaf.is_leaf
    )
    return (
        min(counts, default=0) > 1
        or max(weights.values(), default=0) > 1
        or any(_RUNS_A_SEQUENCE.search(node.name) for node in cycle)
    )


def _is_in_growing_list(frontier: Frontier, producer: Node) -> bool:
    """A window or a sample lets go of its oldest entry. This list does so only when the script empties it."""
    evidence = frontier.evidence
    holders = frontier.keeping(lambda node: node is producer).holders()
    if not any(kind in ("list", "deque") for holder in holders for kind, _ in holder.path):
        return False
    calls = evidence.calls_from(evidence.call.index)
    return len(calls) > 1 and all(
        new.oldest <= old.oldest or not new.revisits for old, new in itertools.pairwise(calls)
    )
