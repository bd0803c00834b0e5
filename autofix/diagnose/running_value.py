"""Carried values that are no recurrent state: a running average, a snapshot, an aliased starting value."""

from __future__ import annotations

from dataclasses import replace

import libcst as cst
from autofix_transforms.analysis import names, slices
from autofix_transforms.clone import clone_value
from autofix_transforms.drop_memo import memo_of

from autofix.diagnose import detaching, restarting
from autofix.diagnose.alternatives import either
from autofix.diagnose.code import Place, candidate
from autofix.diagnose.evidence import Evidence
from autofix.records.diagnosis import Diagnosis, Standard
from autofix.records.graph import Graph, Node, Variable, below, keys_of


def refine(evidence: Evidence, carried: Diagnosis, carriers: list[Variable]) -> Diagnosis:
    return (
        _snapshot(evidence, carried, carriers)
        or _aliased(evidence, carried, carriers)
        or _average(evidence, carried, carriers)
        or restarting.refine(evidence, carried, carriers)
        or carried
    )


def _snapshot(evidence: Evidence, carried: Diagnosis, carriers: list[Variable]) -> Diagnosis | None:
    """`if first is None: first = loss` keeps a value once, and means it as a constant from then on."""
    stores = [store for store, _ in detaching.stores(evidence, carriers)]
    if not stores or not all(isinstance(memo_of(each.source, each.node), cst.If) for each in stores):
        return None
    finding = replace(
        carried.finding,
        kind="old-value",
        message=f"{stores[0].subject} records a value once, but gradients still flow into it",
        culprit=stores[0].span,
        culprit_note="kept with its graph",
    )
    assumes = f"{stores[0].subject} is meant as a constant"
    return Diagnosis(
        finding, Standard(evidence.plan, "open", since=-1), lambda: detaching.at_store(evidence, carriers, assumes)
    )


def _aliased(evidence: Evidence, carried: Diagnosis, carriers: list[Variable]) -> Diagnosis | None:
    """`x = start` looks like a fresh start, but `x += ...` then changes `start` itself."""
    held = detaching.shapes(carriers)
    made = (evidence.code.place(frame) for stack in dict.fromkeys(each.stack for each in carriers) for frame in stack)
    for write in (
        each for each in made if isinstance(each.statement, cst.AugAssign) or names.mutates(each.source, each.statement)
    ):
        for name in names.writes(write.source, write.statement):
            for alias in slices.definitions(write.source, name, write.node):
                origin = names.dotted(alias.value) if isinstance(alias, cst.Assign) else None
                repeated = names.writes(write.source, write.loops[-1] if write.loops else write.scope)
                if isinstance(alias, cst.Assign) and origin not in repeated and detaching.shape_of(origin, held) == ():
                    return _with_copy(evidence, carried, write.at(alias.value))
    return None


def _with_copy(evidence: Evidence, carried: Diagnosis, origin: Place) -> Diagnosis:
    finding = replace(
        carried.finding,
        message=f"{origin.subject} is another name for {origin.quote}, so writing to it changes the starting value too",
        culprit=origin.at(origin.statement).span,
        culprit_note="makes no copy",
    )
    changes = [(origin, clone_value(origin.source, origin.node))]
    title, assumes = (
        f"start from a copy of {origin.quote}",
        f"every iteration is meant to start from the same {origin.quote}",
    )
    copying = Diagnosis(finding, Standard(evidence.plan, "open"), lambda: [candidate(title, changes, assumes)])
    return either(
        copying, carried, ("every iteration starts from the same value", "each goes on where the last one ended")
    )


def _average(evidence: Evidence, carried: Diagnosis, carriers: list[Variable]) -> Diagnosis | None:
    """A running average of batch means that is updated ahead of the loss, so that this batch's share has a gradient."""
    fresh = [each for each in carriers if each.node and each.time > evidence.call.previous and each.stack]
    stacks = list(dict.fromkeys(each.stack for each in fresh))
    places = [evidence.code.place(stack[-1]) for stack in stacks]
    if not stacks or any(each.time > evidence.call.previous and each not in fresh for each in carriers):
        return None
    if not all(_averages(place.at(place.statement)) for place in places):
        return None
    if not all(Place.precedes(*evidence.code.forked(stack, evidence.fault.stack)) for stack in stacks):
        return None
    if _is_a_whole_term(evidence.fault.graph, {each.node for each in fresh if each.node}):
        return None
    plan = replace(carried.standard.reference, constants=keys_of(each.node for each in fresh if each.node))
    assumes = "the running average is a statistic, not something to train through"
    whole = Diagnosis(
        carried.finding, Standard(plan, "equal"), lambda: detaching.at_source(evidence, stacks, carriers, assumes)
    )
    return either(
        whole,
        carried,
        ("no gradient flows through the average", "the current batch's share of the average is trained through"),
    )


def _is_a_whole_term(graph: Graph, averages: set[Node]) -> bool:
    """Whether a term of the loss would train nothing without the averages' gradient."""
    terms = list(graph.roots)
    for node in terms:
        if node.name.startswith("Add") or (len(node.children) == 1 and node.name.startswith(("Mul", "Div", "Neg"))):
            terms += [child for child in node.children if child not in terms and node not in averages]
    return any(not any(each.is_leaf for each in below([term], blocked=averages.__contains__)) for term in terms)


def _averages(update: Place) -> bool:
    feeding = [update.at(each) for each in slices.feeding(update.source, update.node)[:3]]
    weights = len(update.source.find(update.node, cst.Multiply)) + len(update.calls("mul_", "add_"))
    is_mixture = weights >= 2 or update.calls("lerp", "lerp_")
    reads_itself = names.writes(update.source, update.node) & names.reads(update.source, update.node)
    return bool(is_mixture) and bool(reads_itself) and any(each.calls("mean") for each in [update, *feeding])
