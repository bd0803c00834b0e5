"""Carried values that are no recurrent state: a running average, a snapshot, a state that should start afresh."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

import libcst as cst
from autofix_transforms.analysis import names, slices
from autofix_transforms.clone import clone_value
from autofix_transforms.drop_memo import memo_of
from autofix_transforms.reset_accumulator import restart_after

from autofix.diagnose import detaching
from autofix.diagnose.alternatives import either
from autofix.diagnose.code import Place, candidate
from autofix.diagnose.evidence import Evidence
from autofix.records.diagnosis import Candidate, Diagnosis, Standard
from autofix.records.graph import Variable, keys_of

_RESETS = re.compile(r"reset|init_(hidden|state)|zero_state")
_SHUFFLED = re.compile(r"shuffle\s*=\s*True|randperm")


def refine(evidence: Evidence, carried: Diagnosis, carriers: list[Variable]) -> Diagnosis:
    return (
        _snapshot(evidence, carried, carriers)
        or _aliased(evidence, carried, carriers)
        or _average(evidence, carried, carriers)
        or _restarted(evidence, carried, carriers)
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


def _averages(update: Place) -> bool:
    feeding = [update.at(each) for each in slices.feeding(update.source, update.node)[:3]]
    weights = len(update.source.find(update.node, cst.Multiply)) + len(update.calls("mul_", "add_"))
    is_mixture = weights >= 2 or update.calls("lerp", "lerp_")
    reads_itself = names.writes(update.source, update.node) & names.reads(update.source, update.node)
    return bool(is_mixture) and bool(reads_itself) and any(each.calls("mean") for each in [update, *feeding])


def _restarted(evidence: Evidence, carried: Diagnosis, carriers: list[Variable]) -> Diagnosis | None:
    """Shuffled batches have nothing to do with each other, so a reset that runs once per epoch may be misplaced."""
    held = detaching.shapes(carriers)
    for depth in reversed(range(len(evidence.fault.stack))):
        update = detaching.update_statement(evidence, depth)
        loop = next(iter(update.loops), None)
        if not isinstance(loop, cst.For):
            continue
        source = update.source
        earlier = [update.at(each) for each in source.siblings(loop) if update.at(each).precedes(update.at(loop))]
        resets = [each for each in earlier if _RESETS.search(source.code(each.node)) and not each.calls("zero_grad")]
        resets = [each for each in resets if isinstance(each.node, cst.Expr) or set(each.assigned) & held.keys()]
        data = [loop.iter, *slices.feeding(source, loop.iter)]
        if resets and any(_SHUFFLED.search(source.code(each)) for each in data):
            return _with_restart(evidence, carried, update, resets[-1])
    return None


def _with_restart(evidence: Evidence, carried: Diagnosis, update: Place, reset: Place) -> Diagnosis:
    def candidates() -> Iterator[Candidate]:
        rewrite = restart_after(update.source, update.statement, reset.statement)
        yield candidate(
            f"repeat line {reset.line} after every update", [(update, rewrite)], "the batches are independent"
        )

    restart = Diagnosis(carried.finding, Standard(evidence.plan, "open"), candidates)
    return either(
        restart, carried, ("every batch starts from a fresh state", "the state carries over to the next batch")
    )
