"""The words and the edits for each reading of a graph that is freed or outdated within one iteration."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from autofix_transforms.analysis import forms, names
from autofix_transforms.statements import insert_before, written

from autofix.flow import ledger, sharing
from autofix.flow.carrying import stores_of
from autofix.flow.conflict import Conflict
from autofix.flow.evidence import NoEvidence
from autofix.flow.frontier import Frontier, troubled_nodes
from autofix.model.edit import Candidate, Option
from autofix.model.graph import trainers_below
from autofix.model.reading import Reading
from autofix.model.report import Finding
from autofix.repair import early_step, leak, shared_graph
from autofix.repair.code import Place, candidate
from autofix.repair.context import Context

Maker = Callable[[], Option]


def option(context: Context, conflict: Conflict, reading: Reading) -> Option:
    troubled = troubled_nodes(context.fault)
    keeping = partial(shared_graph.retaining, context)
    if reading.meaning == "as-written":
        delaying = partial(early_step.old_weights, context, troubled, reading)
        found = together([*_needless_paths(context, reading), keeping, delaying])
        return replace(found, answer=as_written(context, conflict) or found.answer)
    if reading.meaning == "apart":
        return apart(context, conflict, reading, _needless_paths(context, reading))
    if reading.meaning == "constant":
        return shared_graph.constant(context, reading)
    if reading.meaning == "once":
        return shared_graph.twice(context, conflict, reading)
    if reading.meaning == "trained":
        return shared_graph.through_derivative(context)
    if reading.meaning == "restarts":
        return _between_two_calls(context)
    if reading.meaning == "step-waits":
        return early_step.waits(context, troubled)
    # Once the graph is kept, the next run shows a write by hand that has changed the weights.
    return together([partial(early_step.new_weights, context, troubled), keeping])


def together(makers: Iterable[Maker]) -> Option:
    """The words of the first option that can be made, and the edits of all."""
    options, reasons = [], []
    for make in makers:
        try:
            options.append(make())
        except NoEvidence as missing:
            reasons.append(missing)
    if not options:
        raise reasons[-1]

    def candidates() -> Iterator[Candidate]:
        for one in options:
            with suppress(NoEvidence):
                yield from (replace(edit, finding=edit.finding or one.finding) for edit in one.candidates())

    return replace(options[0], candidates=candidates)


def as_written(context: Context, conflict: Conflict) -> str:
    meanings = {reading.meaning: reading for reading in conflict.readings}
    if "once" in meanings:
        return shared_graph.TWICE
    if "apart" in meanings:
        return leak.joint_answer(context, meanings["apart"])
    if "trained" in meanings:
        return "No: the derivative is a constant in the loss."
    if "step-waits" in meanings and ledger.users(context.survey, context.call):
        return "No: that loss trains only the parameters of its own optimizer."
    return "No: that loss is not meant for any step." if "step-waits" in meanings else ""


def _needless_paths(context: Context, reading: Reading) -> Iterator[Maker]:
    """A loss whose gradient no step takes from the shared part need not go there."""
    shared = trainers_below(context.fault.graph.broken)
    for call, other in sharing.pairs(context) if shared else ():
        closed = {optimizer for leaking, optimizer in reading.leaks if leaking.stack == call.stack}
        entry, users = sharing.entry(context, call, other), ledger.users(context.survey, call)
        if call.accumulates and entry.edges and users and not shared & (users - closed):
            yield partial(shared_graph.missing_detach, context, entry, reading.plan)


def apart(context: Context, conflict: Conflict, reading: Reading, cuts: Iterable[Maker]) -> Option:
    restricting = partial(leak.restricted, context, reading)
    delaying = partial(early_step.old_weights, context, troubled_nodes(context.fault), reading)
    stepped = [delaying] if context.fault.symptom != "freed" else []
    words = leak.option(context, conflict, reading)
    found = together([*(cuts if len({call.stack for call, _ in reading.leaks}) == 1 else ()), *stepped, restricting])
    return replace(found, answer=words.answer, question=words.question)


def accumulator(
    context: Context, grower: Place, name: str, resets: Callable[[str], Iterable[Candidate]], question: str
) -> Option:
    finding = Finding(
        kind="accumulator",
        message=f"{name} is never reset, so each loss still holds the terms of the updates before it",
        detail=context.consequence(),
        culprit=grower.span,
        culprit_note="only ever grows",
        related=context.fails(),
    )
    edits = partial(resets, f"each update is meant to use only what {name} gathered since the last one")
    return Option(finding, edits, "Start it afresh: each update uses only its own terms.", question)


def _between_two_calls(context: Context) -> Option:
    """A sum that has been one backward call's loss is added to for the next, in the same iteration."""
    earlier = context.backward(max(context.call.repeats))
    graph = context.fault.graph
    edges = [edge for edge in graph.edges_into(lambda node: node.last_backward >= 0) if edge[0].name.startswith("Add")]
    stores = stores_of(context.flow, Frontier(context, graph, edges, (), earlier.time), None) if earlier else []
    if not earlier or not stores or not stores[0].start:
        raise NoEvidence("the sum's first value was not found")
    store, start = stores[0], context.place_of(stores[0].start)
    first, grower = (place.whole for place in context.code.forked(earlier.stack, store.read.event.stack))
    name, anchor = context.place_of(store.read).text, grower.source.member(grower.source.block(first.node), grower.node)
    values = (
        forms.given_to(start.node, target) for target in names.targets(start.node) if names.dotted(target) == name
    )
    rewrites = [
        insert_before(grower.source, anchor or grower.statement, written(f"{name} = {start.at(value).text}"))
        for value in values
        if value
    ]
    assumes = "each backward call is meant to see only its own terms"
    resets = [
        candidate(f"start `{name}` afresh before {grower.where}", [(grower, rewrite)], assumes) for rewrite in rewrites
    ]
    question = f"What should the next backward call make of `{name}` ({grower.where})?"
    return accumulator(context, grower, f"`{name}`", lambda _: resets, question)
