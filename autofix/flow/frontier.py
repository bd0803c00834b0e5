"""The edges by which a loss comes back to an old part of the graph."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from autofix.flow import ledger
from autofix.flow.evidence import Evidence
from autofix.model.graph import Edge, Graph, Node, Stack, Variable, below
from autofix.model.run import Fault


def troubled_nodes(fault: Fault) -> list[Node]:
    """The nodes that the fault is about: broken ones, or those older than the last update of a leaf below them."""
    return _outdated(fault.graph, lambda _: True) if fault.symptom == "stale" else list(fault.graph.broken)


def _outdated(graph: Graph, counts: Callable[[Node], bool]) -> list[Node]:
    updated: dict[Node, int] = {}
    for node in sorted(graph.nodes, key=lambda each: not each.is_leaf):
        own = node.time if node.is_leaf and counts(node) else -1
        updated[node] = max([own, *(updated[child] for child in node.children)])
    return [node for node, time in updated.items() if not node.is_leaf and not node.view and node.time <= time]


def overlaps_by_design(fault: Fault) -> bool:
    """Whether the script hands a new gradient to an output from an earlier window, though it has made newer ones."""
    roots = fault.graph.roots
    is_handed = fault.call is not None and not fault.call.is_scalar and fault.call.retains
    return is_handed and bool(roots) and all(root.last_backward >= 0 and root.remade > root.time for root in roots)


@dataclass(frozen=True)
class Frontier:
    evidence: Evidence
    graph: Graph
    edges: Sequence[Edge]
    """(consumer, producer): a node of this loss, and the old one that it reads."""
    all_troubled: Sequence[Node] = ()
    boundary: int = -1
    """The latest clock time that belongs to an earlier iteration."""

    @classmethod
    def into_past(cls, evidence: Evidence, troubled: Sequence[Node]) -> Frontier:
        graph = evidence.fault.graph
        boundary = evidence.call.previous
        if all(node.time > boundary for node in troubled):
            outliving = [node.time for node in _one_per_stack(troubled) if _outlives(evidence, node)]
            boundary = max(outliving, default=boundary)
        old = [node for node in troubled if node.time <= boundary]
        if old:  # a node that saves nothing, such as a clone, crosses with the others though it cannot break
            trained = ledger.users(evidence.survey, evidence.call)
            outdated = _outdated(graph, lambda leaf: not trained.isdisjoint(leaf.trainers))
            old += [node for node in outdated if node.time <= boundary]
        leading = graph.above(old)
        # A root that is old itself is its own consumer.
        edges = [(root, root) for root in graph.roots if root.time <= boundary]
        edges += graph.edges_into(lambda node: not node.is_leaf and node.time <= boundary)
        return cls(evidence, graph, [edge for edge in edges if edge[1] in leading], troubled, boundary)

    def is_remade(self, node: Node) -> bool:
        """Whether the code that made it has run again in this iteration."""
        return node.remade > max(node.time, self.boundary)

    def keeping(self, wanted: Callable[[Node], bool]) -> Frontier:
        kept = {node for node in self.producers if wanted(node)}
        return replace(self, edges=[edge for edge in self.edges if edge[1] in kept])

    @cached_property
    def producers(self) -> list[Node]:
        return sorted({producer for _, producer in self.edges}, key=lambda node: node.serial)

    @cached_property
    def consumers(self) -> list[Node]:
        return sorted({consumer for consumer, _ in self.edges}, key=lambda node: node.serial)

    @cached_property
    def sources(self) -> list[Stack]:
        return list(dict.fromkeys(node.stack for node in self.producers if node.stack))

    @cached_property
    def region(self) -> set[Node]:
        return below(self.producers)

    @property
    def troubled(self) -> list[Node]:
        return [node for node in self.all_troubled if node in self.region]

    def exclusive_leaves(self) -> list[Node]:
        """The leaves that the loss reaches in no other way."""
        otherwise = below(self.graph.roots, blocked=set(self.producers).__contains__)
        return [node for node in self.region - otherwise if node.is_leaf]

    def holders(self) -> list[Variable]:
        """Variables that hold an old tensor, or the one that has since been made in its place."""
        nodes, twins = set(self.producers), {(node.stack, node.name) for node in self.producers}
        tensors = (variable for variable in self.graph.variables if variable.role == "tensor")
        return [tensor for tensor in tensors if tensor.node in nodes or (tensor.stack, tensor.operation) in twins]


def _one_per_stack(nodes: Sequence[Node]) -> list[Node]:
    return list({node.stack: node for node in sorted(nodes, key=lambda each: each.time) if node.stack}.values())


def _outlives(evidence: Evidence, node: Node) -> bool:
    """Whether a node belongs to an earlier iteration, though the failing call has not run since it was made."""
    if node.last_backward >= 0 and any(node.time <= update.time < node.remade for update in evidence.run.updates):
        return True
    return any(
        (later.time, later.key) == (node.time, node.key) and later.remade <= evidence.call.time
        for graph in evidence.graphs_ahead[:1]
        for later in graph.nodes
    )
