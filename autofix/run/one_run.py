"""The only run of a real job, filled in with what the diagnosis would otherwise ask of further runs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from autofix.model.graph import Graph, Node, Stack, fork_depth
from autofix.model.run import Run
from autofix.model.training import Update
from autofix.run.facts import Fact, Reader
from autofix.run.trace_v1 import continued


class OneRun:
    def __init__(self, facts: list[Fact], read: Callable[[Path], bytes]) -> None:
        reader = Reader(facts, read)
        self.run = _with_tail_in_the_past(replace(reader.run(), ending="fault"))
        self.vague = [reader.stack(fact["site"]) for fact in reader.of("vague")]
        """The calls of modules inside which the watch did not see each line."""
        self.sequel = continued(self.run)
        """Stands in for every further run."""
        if self.sequel is self.run:
            self.sequel = _with_next_steps(
                self.run, {each["optimizer"]: each["sources"] for each in reader.of("unused")}
            )


def _with_next_steps(run: Run, unused: dict[int, list[tuple[int, int]]]) -> Run:
    """For a call that is the first from its place: of the optimizers that it feeds, those furthest behind step next."""
    call = run.fault.call if run.fault else None
    if call is None:
        return run
    last = {
        number: max((each.time for each in run.updates if each.optimizer == number), default=-1) for number in unused
    }
    due = [number for number in unused if last[number] == min(last.values()) and call.accumulates]
    steps = (
        Update(number, run.counts.get(number, 0), time, call.index + 1, (), (), {**dict(unused[number]), call.index: 1})
        for time, number in enumerate(due, call.time + 1)
    )
    return replace(
        run,
        backwards={**run.backwards, call.index: call},
        backward_count=call.index + 1,
        updates=(*run.updates, *steps),
        counts=Counter(run.counts) + Counter(due),
    )


def _with_tail_in_the_past(run: Run) -> Run:
    """What the last iteration computed from its graph after its step belongs to it, though the clock has moved on.

    Such a node comes from a line below the failing call, so the loop has come round since.
    """
    fault = run.fault
    if fault is None or fault.call is None or fault.call.previous < 0:
        return run
    graph, previous = fault.graph, fault.call.previous
    leading = graph.above(node for node in graph.broken if node.time <= previous)
    twins: dict[Node, Node] = {}
    for node in sorted(graph.nodes, key=lambda each: not each.is_leaf):
        is_tail = node in leading and _is_below(node.stack, fault.stack)
        children = tuple(twins[child] for child in node.children)
        twins[node] = replace(node, children=children, time=min(node.time, previous) if is_tail else node.time)
    variables = tuple(replace(each, node=each.node and twins[each.node]) for each in graph.variables)
    graph = Graph(tuple(twins[root] for root in graph.roots), tuple(twins.values()), variables)
    return replace(run, faults=(replace(fault, graph=graph),))


def _is_below(stack: Stack, other: Stack) -> bool:
    if not (stack and other):
        return False
    ours, theirs = (each[fork_depth(stack, other)] for each in (stack, other))
    is_same_function = (ours.span.file, ours.function) == (theirs.span.file, theirs.function)
    return is_same_function and ours.span.line > theirs.span.end_line
