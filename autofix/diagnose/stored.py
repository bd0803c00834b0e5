"""Carried values that are entries of a growing container, such as a replay buffer."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from autofix.diagnose import detaching
from autofix.diagnose.evidence import Evidence
from autofix.diagnose.frontier import Frontier
from autofix.records.diagnosis import Candidate, Diagnosis
from autofix.records.graph import Node, Variable, keys_of

_ASSUMES = "what is stored is data from then on, and no gradient is meant to flow into it"


def is_buffered(evidence: Evidence, carriers: list[Variable]) -> bool:
    """Whether every carrier is an entry of a container that is added to, rather than rebuilt."""
    entries = all(any(kind in ("list", "deque") for kind, _ in each.path) for each in carriers)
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
