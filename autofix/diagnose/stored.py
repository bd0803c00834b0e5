"""Carried values that are entries of a growing container, such as a replay buffer."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import libcst as cst
from autofix_transforms.analysis import names, slices

from autofix.diagnose import detaching
from autofix.diagnose.code import Place
from autofix.diagnose.evidence import Evidence
from autofix.diagnose.frontier import Frontier
from autofix.records.diagnosis import Candidate, Diagnosis
from autofix.records.graph import Node, Variable, keys_of

_ASSUMES = "what is stored is data from then on, and no gradient is meant to flow into it"


def is_sampled(module: Place, ending: str) -> bool:
    """Whether the source draws from the container, or takes a window of it, rather than using it whole."""
    source = module.source
    for load in (each for each in module.loads() if names.last_name(each.node) == ending):
        user = source.parent(load.node)
        if isinstance(user, cst.Subscript):
            index = user.slice[0].slice
            chosen_by = [load.statement, *slices.feeding(source, index)]
            is_window = (
                isinstance(index, cst.Slice) and index.lower is not None and not isinstance(load.statement, cst.Del)
            )
            if is_window or any(names.random_draws(source, getattr(each, "iter", each)) for each in chosen_by):
                return True
        elif isinstance(user, cst.Arg) and source.parent(user) in names.random_draws(source, load.statement):
            return True
    return False


def into_replay(evidence: Evidence, troubled: list[Node]) -> Frontier | None:
    """The edges into the entries of a buffer that is sampled from. They are data, whichever iteration made them."""
    entries = [each for each in evidence.variables("tensor") if _container(each) and each.stack]
    sampled = {
        (depth, name)
        for depth, name in {(each.depth, _container(each)) for each in entries}
        if is_sampled((place := evidence.code.place(evidence.fault.stack[depth])).at(place.source.module), name)
    }
    twins = {(each.stack, each.operation) for each in entries if (each.depth, _container(each)) in sampled}
    graph = evidence.fault.graph
    edges = graph.edges_into(lambda node: (node.stack, node.name) in twins)
    frontier = Frontier(
        evidence, graph, [edge for edge in edges if edge[0].name.startswith(("Stack", "Cat"))], troubled
    )
    carriers = entries_of(frontier)
    return frontier if frontier.troubled and is_buffered(evidence, carriers) else None


def entries_of(frontier: Frontier) -> list[Variable]:
    return [each for each in frontier.holders() if _container(each)]


def _container(variable: Variable) -> str:
    """The name of the list or deque that holds it."""
    steps = zip(variable.path, variable.path[1:], strict=False)
    return next((key for (_, key), (kind, _) in steps if kind in ("list", "deque")), "")


def is_buffered(evidence: Evidence, carriers: list[Variable]) -> bool:
    """Whether every carrier is an entry of a container that is added to, rather than rebuilt."""
    entries = all(map(_container, carriers))
    stores = [store for store, _ in detaching.stores(evidence, carriers)]
    return bool(carriers) and entries and any(not store.assigned for store in stores)


def refine(evidence: Evidence, carried: Diagnosis, frontier: Frontier, carriers: list[Variable]) -> Diagnosis:
    owners = evidence.owners(evidence.call)
    if starved := [leaf for leaf in _only_through_entries(frontier) if set(leaf.trainers) & owners]:
        detail = (
            f"Detaching it would stop the training of {evidence.leaf_names(starved)}, which the loss reaches in no"
            " other way: store the inputs instead, and compute the value again when it is used."
        )
        return Diagnosis(replace(carried.finding, detail=detail), carried.standard)

    def candidates() -> Iterator[Candidate]:
        yield from detaching.at_store(evidence, carriers, _ASSUMES)
        # The newest entry can be drawn in its own iteration, so it is a constant from the start too.
        plan = replace(carried.standard.reference, constants=keys_of(frontier.consumers))
        standard = replace(carried.standard, reference=plan)
        yield from (replace(each, standard=standard) for each in detaching.at_store(evidence, carriers, _ASSUMES))
        yield from detaching.at_source(evidence, frontier.sources, carriers, _ASSUMES)
        yield from detaching.at_use(evidence, frontier, _ASSUMES)

    return replace(carried, candidates=candidates)


def _only_through_entries(frontier: Frontier) -> list[Node]:
    """The leaves that the loss reaches only by way of the container, its newest entry included."""
    taken = {(consumer.stack, producer.stack) for consumer, producer in frontier.edges}
    seen: set[Node] = set()
    pending = list(frontier.graph.roots)
    while pending:
        node = pending.pop()
        if node not in seen:
            seen.add(node)
            pending.extend(child for child in node.children if (node.stack, child.stack) not in taken)
    return [node for node in frontier.region if node.is_leaf and node not in seen]
