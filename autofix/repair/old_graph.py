"""Chooses the words and the edits for each reading of a freed, overwritten or outdated graph."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from autofix.flow import ledger, sharing
from autofix.flow.conflict import Conflict
from autofix.flow.evidence import NoEvidence
from autofix.flow.frontier import Frontier, troubled_nodes
from autofix.model.edit import Candidate, Option
from autofix.model.graph import trainers_below
from autofix.model.reading import Reading
from autofix.repair import accumulator, carried, constant, early_step, hoisted, leak, restarting, shared_graph
from autofix.repair.context import Context

Maker = Callable[[], Option]


def within_an_iteration(context: Context, conflict: Conflict, reading: Reading) -> Option:
    troubled = troubled_nodes(context.fault)
    keeping = partial(shared_graph.retaining, context)
    if reading.meaning == "as-written":
        option = _together([*_needless_paths(context), keeping, partial(early_step.old_weights, context, troubled)])
        return replace(option, answer=_as_written(context, conflict) or option.answer)
    if reading.meaning == "apart":
        return _apart(context, conflict, reading, _needless_paths(context, reading))
    if reading.meaning == "constant":
        return shared_graph.cut(context, reading)
    if reading.meaning == "once":
        return shared_graph.twice(context, conflict, reading)
    if reading.meaning == "trained":
        return shared_graph.through_derivative(context)
    if reading.meaning == "restarts":
        return accumulator.between_two_calls(context)
    if reading.meaning == "step-waits":
        return early_step.waits(context, troubled)
    # Once the graph is kept, the next run shows a write by hand that has changed the weights.
    return _together([partial(early_step.new_weights, context, troubled), keeping])


def across_iterations(context: Context, conflict: Conflict, reading: Reading) -> Option:
    frontier = conflict.frontier
    assert frontier is not None
    is_remade = any(map(frontier.is_remade, frontier.producers))
    moving = partial(hoisted.option, context, frontier, reading)
    if reading.meaning == "as-written":
        option = _together(_keeping_the_past(context, frontier, reading, is_remade))
        return replace(option, answer=_as_written(context, conflict) or option.answer)
    if reading.meaning == "apart":
        return _apart(context, conflict, reading, [_cutting(context, frontier, is_remade)])
    if reading.meaning == "restarts":
        return _together(partial(each.option, context, frontier) for each in (accumulator, restarting))
    if reading.meaning in ("follows", "redrawn"):
        redoing = partial(early_step.carried_forward, context, frontier, reading)
        is_early = hoisted.memo_depth(context, frontier) is None and (
            is_remade or early_step.is_gathered(context, frontier)
        )
        return _together([redoing, moving] if is_early else [moving, redoing])
    if is_remade or carried.is_handed_on(context, frontier):
        return carried.option(context, frontier, reading)
    return constant.old_value(context, frontier, reading)


def _together(makers: Iterable[Maker]) -> Option:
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
        for option in options:
            with suppress(NoEvidence):
                yield from (replace(each, finding=each.finding or option.finding) for each in option.candidates())

    return replace(options[0], candidates=candidates)


def _as_written(context: Context, conflict: Conflict) -> str:
    meanings = {reading.meaning: reading for reading in conflict.readings}
    if "once" in meanings:
        return shared_graph.TWICE
    if "apart" in meanings:
        return leak.joint_answer(context, meanings["apart"])
    if "trained" in meanings:
        return "No: the derivative is a constant in the loss."
    return "No: that loss is not meant for any step." if "step-waits" in meanings else ""


def _needless_paths(context: Context, reading: Reading | None = None) -> Iterator[Maker]:
    """A loss whose gradient no step takes from the shared part need not go there."""
    shared = trainers_below(context.fault.graph.broken)
    for call, other in sharing.pairs(context) if shared else ():
        closed = {optimizer for leaking, optimizer in (reading.leaks if reading else ()) if leaking.stack == call.stack}
        entry = sharing.entry(context, call, other)
        users = ledger.users(context.survey, call)
        if call.accumulates and entry.edges and users and not shared & (users - closed):
            yield partial(shared_graph.missing_detach, context, entry)


def _apart(context: Context, conflict: Conflict, reading: Reading, cuts: Iterable[Maker]) -> Option:
    restricting = partial(leak.restricted, context, reading)
    delaying = partial(early_step.old_weights, context, troubled_nodes(context.fault))
    stepped = [delaying] if context.fault.symptom != "freed" else []
    words = leak.option(context, conflict, reading)
    option = _together([*(cuts if len({call.stack for call, _ in reading.leaks}) == 1 else ()), *stepped, restricting])
    return replace(option, answer=words.answer, question=words.question)


def _cutting(context: Context, frontier: Frontier, is_remade: bool) -> Maker:
    if is_remade:
        return partial(carried.option, context, frontier, None)
    if constant.is_anothers_output(context, frontier):
        return partial(shared_graph.missing_detach, context, frontier)
    return partial(constant.frozen, context, frontier)


def _keeping_the_past(context: Context, frontier: Frontier, reading: Reading, is_remade: bool) -> list[Maker]:
    """Many edits can leave every update as it is. The first of these says best what is wrong."""
    call, survey = context.call, context.survey
    keeping = partial(shared_graph.retaining, context)
    moving = partial(hoisted.option, context, frontier, reading)
    delaying = partial(early_step.old_weights, context, frontier.troubled)
    cutting = _cutting(context, frontier, is_remade)
    if not survey.counts:  # the script reads the gradients itself
        return [keeping, moving]
    if not call.accumulates and call.retains:  # a derivative is taken through it
        return [moving, cutting]
    if not trainers_below(frontier.producers) & ledger.users(survey, call):
        return [cutting, delaying, moving]
    return [moving, keeping] if hoisted.is_remembered(context, frontier) else [keeping, delaying, moving]
