"""`carried-state`: made again each iteration, and read by the next with its graph still attached."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from autofix_transforms.analysis import names

from autofix.diagnose import detaching, running_value, stored
from autofix.diagnose.code import Place
from autofix.diagnose.evidence import Evidence
from autofix.diagnose.frontier import Frontier
from autofix.records.diagnosis import Candidate, Diagnosis, Standard
from autofix.records.graph import Node, Variable, below
from autofix.records.report import Finding

_ASSUMES = "the value should carry over to the next iteration, but its gradient history should not"


def diagnose(evidence: Evidence, frontier: Frontier, known: list[Variable] | None = None) -> Diagnosis:
    carriers = known or _carriers(evidence, frontier)
    culprit, name = _keeper(evidence, frontier, carriers)
    finding = Finding(
        kind="carried-state",
        message=f"{name} carries the graph of one iteration into the next",
        detail=consequence(evidence),
        culprit=culprit.span,
        culprit_note="keeps this iteration's graph",
        related=(*evidence.related("used", frontier.consumers[0].stack, "read again here"), *evidence.fails()),
    )
    plain = Diagnosis(finding, standard(evidence), lambda: candidates(evidence, frontier))
    if _is_next_prediction(frontier):
        detail = (
            "It is the next iteration's prediction, and detaching it would leave only the target to be trained:"
            " carry the input instead, and compute the value again."
        )
        return Diagnosis(replace(finding, detail=detail), plain.standard)
    if stored.is_buffered(evidence, carriers):
        return stored.refine(evidence, plain, frontier, carriers)
    return running_value.refine(evidence, plain, carriers)


def _is_next_prediction(frontier: Frontier) -> bool:
    """`reward + gamma * new - old`: the old value is held against a target bootstrapped from its successor."""

    def bootstraps(target: Node, old: Node) -> bool:
        scaled = (
            [node for node in target.children if node.name.startswith("Mul")] if target.name.startswith("Add") else []
        )
        successors = below(scaled, blocked=lambda node: not node.name.startswith("Mul") and node.stack != old.stack)
        return any(node.stack == old.stack and old not in below([node]) for node in successors)

    compared = [edge for edge in frontier.edges if edge[0].name.startswith(("Sub", "MseLoss", "SmoothL1Loss"))]
    return any(bootstraps(side, old) for node, old in compared for side in node.children if side is not old)


def standard(evidence: Evidence) -> Standard:
    return Standard(replace(evidence.plan, cut_past=True, watch=None, snapshots=()), "equal", may_be_exact=True)


def consequence(evidence: Evidence) -> str:
    return {
        "freed": "An earlier backward call has freed that graph, and this one needs it again.",
        "overwritten": "A step has since changed the weights that this old graph was computed with.",
    }.get(evidence.fault.symptom, "Nothing fails, but the gradient flows through values computed from old weights.")


def candidates(evidence: Evidence, frontier: Frontier) -> Iterator[Candidate]:
    carriers = _carriers(evidence, frontier)
    local = [each for each in carriers if all(kind in ("name", "tuple", "list") for kind, _ in each.path)]
    stores = detaching.stores(evidence, carriers)
    if stores and all(_only_hands_on(store, frontier) for store, _ in stores):
        yield from detaching.at_store(evidence, carriers, _ASSUMES)
    yield from detaching.at_update(evidence, local, _ASSUMES)
    made = list(dict.fromkeys(each.stack for each in carriers if each.stack)) or frontier.sources
    yield from detaching.at_source(evidence, made, carriers, _ASSUMES)
    yield from detaching.at_update(evidence, carriers, _ASSUMES)
    yield from detaching.at_store(evidence, carriers, _ASSUMES)
    yield from detaching.at_source(evidence, frontier.sources, frontier.holders(), _ASSUMES)
    yield from detaching.at_use(evidence, frontier, _ASSUMES)


def _only_hands_on(store: Place, frontier: Frontier) -> bool:
    """Whether a statement only puts a result away, and is no part of the forward that made it."""
    lines = {(frame.span.file, frame.span.line) for stack in frontier.sources for frame in stack}
    return not any((store.path, line) in lines for line in range(store.span.line, store.span.end_line + 1))


def _carriers(evidence: Evidence, frontier: Frontier) -> list[Variable]:
    def carries(variable: Variable) -> bool:
        running = evidence.code.place(evidence.fault.stack[variable.depth])
        return any(detaching.is_carried(running, name) for name in detaching.shapes([variable]))

    if found := [each for each in frontier.holders() if carries(each)]:
        return found
    # Computed after the last backward call from that call's graph, as a running average is.
    later = frontier.graph.above(frontier.producers)
    return [each for each in evidence.variables("tensor") if each.node in later and carries(each)]


def _keeper(evidence: Evidence, frontier: Frontier, carriers: list[Variable]) -> tuple[Place, str]:
    """The statement that keeps the graph, and the name that it keeps it under."""
    held = list(detaching.shapes(sorted(carriers, key=lambda each: len(each.path))))
    endings = {name.rsplit(".", 1)[-1] for name in held}
    stacks = [*(each.stack for each in carriers), *frontier.sources, *(node.stack for node in frontier.consumers)]
    for stack in dict.fromkeys(stacks):
        for place in map(evidence.code.place, stack):
            for name in sorted(names.writes(place.source, place.statement)):
                if name in held or ("." in name and name.rsplit(".", 1)[-1] in endings):
                    return place.at(place.statement), f"`{name}`"
    for store, depth in detaching.stores(evidence, carriers):
        if detaching.shapes(evidence.variables("tensor", depth=depth)).keys() & names.reads(store.source, store.node):
            return store, f"`{held[0].split('[')[0]}`"
    consumer = frontier.consumers[0]
    place = evidence.code.forked(consumer.stack, frontier.producers[0].stack)[0]
    return place.at(place.statement), f"`{held[0]}`" if held else place.subject
