"""Predicts from the recorded flow which gradients stop if an expression is detached."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache

from autofix.flow import ledger
from autofix.flow.evidence import Evidence
from autofix.flow.frontier import Frontier
from autofix.flow.routes import Route, routes
from autofix.model.flow import Use
from autofix.model.graph import Edge, Graph, Node, below, lines_of
from autofix.model.plan import Cut, Lines, Plan
from autofix.model.training import Backward

_MOST_ALIKE = 3
"""Of the edges between the same two expressions, this many of the first and of the last are followed."""


def at_uses(edges: Iterable[Edge], call: Lines = (), past: bool = False) -> list[Cut]:
    return [
        Cut(producer.key, consumer.key, consumer.operand(operand), past, call)
        for consumer, producer in edges
        for operand, child in enumerate(consumer.children)
        if child is producer
    ]


def further_out(graph: Graph, edges: Iterable[Edge]) -> list[Edge]:
    """The edges into the last nodes that are computed from these alone. Closing them stops the same gradients."""
    closed, inside = set(edges), set[Node]()
    for node in graph.nodes:
        is_inside = all(child in inside or (node, child) in closed for child in node.children)
        if node.children and is_inside and node not in graph.roots:
            inside.add(node)
    outside = below(graph.roots, blocked=inside.__contains__)
    entering = [(node, child) for node in graph.nodes if node in outside for child in node.children if child in inside]
    return [*(edge for edge in closed if edge[0] not in inside), *entering]


class Prediction:
    """Sorts the edges of the iterations around the fault into those that a plan closes and those that a step needs."""

    def __init__(self, evidence: Evidence, plan: Plan) -> None:
        self._flow = flow = evidence.flow
        self._routes = cache(lambda edge: routes(flow, edge))
        self._closed: list[tuple[Graph, list[Edge]]] = []
        self._needed: defaultdict[int, list[Edge]] = defaultdict(list)
        for index, graph in flow.graphs.items():
            if call := evidence.survey.backwards.get(index):
                users = ledger.users(evidence.survey, call) - set(dict(plan.keep_out).get(lines_of(call.stack), ()))
                self._sort(graph, call, [cut for cut in plan.cuts if cut.call in ((), lines_of(call.stack))], users)

    def _sort(self, graph: Graph, call: Backward, cuts: Sequence[Cut], users: set[int]) -> None:
        by_producer = defaultdict(list)
        for cut in cuts:
            by_producer[cut.producer].append(cut)
        closed = {
            (node, child)
            for node in graph.nodes
            for operand, child in enumerate(node.children)
            for cut in by_producer.get(child.key, ())
            if cut.consumer in (None, node.key) and cut.operand in (None, operand)
            if child.time <= call.previous or not cut.past
        }
        useful = {node for node in graph.nodes if users.intersection(node.trainers)}
        for node in graph.nodes:
            if any(child in useful and (node, child) not in closed for child in node.children):
                useful.add(node)
        reached = set[Node](graph.roots)
        self._closed.append((graph, []))
        for node in reversed(graph.nodes):
            for child in node.children if node in reached else ():
                if (node, child) in closed:
                    self._closed[-1][1].append((node, child))
                    continue
                reached.add(child)
                if child in useful and not child.is_leaf:
                    self._needed[child.serial].append((node, child))

    def routes_to_close(self, frontier: Frontier, is_further_out: bool = False) -> list[Route]:
        alike = defaultdict(list)
        for graph, edges in ((frontier.graph, list(frontier.edges)), *self._closed):
            for consumer, producer in sorted(
                further_out(graph, edges) if is_further_out else edges, key=lambda edge: edge[0].serial
            ):
                alike[consumer.key, producer.key].append((consumer, producer))
        sampled = (edges[:_MOST_ALIKE] + edges[-_MOST_ALIKE:] for edges in alike.values())
        return [route for edges in sampled for edge in edges for route in self._routes(edge) if route]

    def is_needed(self, site: Use) -> bool:
        """Whether a gradient that must stay goes through this expression, at some evaluation of it."""
        for use in self._flow.repeats(site):
            for edge in (edge for serial in use.value.nodes for edge in self._needed.get(serial, ())):
                found = self._routes(edge)
                if found and all(use in route for route in found):
                    return True
        return False
