"""Finds where a loss that has had its backward call is put away with its graph."""

from __future__ import annotations

from collections.abc import Sequence

from autofix.flow.dataflow import Dataflow
from autofix.flow.routes import Route, route
from autofix.model.graph import Variable
from autofix.model.training import Backward


def keeping_routes(flow: Dataflow, call: Backward, holders: Sequence[Variable]) -> list[Route]:
    """From the graphs of the iterations before this call into a container, or into a running total."""
    totals = {holder.stack[-1].span.line for holder in holders if holder.stack and holder.last_backward < 0}
    kept = {identity for _, identity in flow.names}
    graphs = [graph for index, graph in flow.graphs.items() if index < call.index]
    inside = {node.serial for graph in graphs for node in graph.nodes}
    found = {}
    for use in flow.uses:
        event = use.event
        if call.previous - 1 <= event.time <= call.time and use.value.is_live and use.value.nodes:
            is_added = (
                event.span.line in totals and not inside.isdisjoint(use.value.nodes) and use.value.kind == "tensor"
            )
            is_put = use.value.kind == "tensor" and use.value.identity in kept and _outlasts(flow, use.value.identity)
            if is_added or (is_put and event.changes - {use.value.identity} and not event.writes):
                holding = [other for other in flow.uses if not other.value.nodes.isdisjoint(use.value.nodes)]
                found[use.span] = route(holding, use)
    return list(found.values())


def _outlasts(flow: Dataflow, identity: int) -> bool:
    paths = (path for (_, known), paths in flow.names.items() if known == identity for path in paths)
    return any(kind in ("list", "deque", "dict") for path in paths for kind, _ in path)
