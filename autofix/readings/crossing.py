"""A value that is made in one iteration, or before them all, reaches the loss of a later one."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from autofix.flow import ledger
from autofix.flow.carrying import is_advanced_in_runs, stores_of, with_their_tail
from autofix.flow.conflict import Conflict
from autofix.flow.cuts import at_uses
from autofix.flow.evidence import Evidence
from autofix.flow.frontier import Frontier
from autofix.flow.history import History, history_of, is_a_term, is_read_again, is_read_otherwise
from autofix.model.graph import Node, below, trainers_below
from autofix.model.plan import Cut
from autofix.model.reading import Reading
from autofix.readings import interventions

_COMPARES = re.compile(r"(Sub|Div|MseLoss|SmoothL1Loss|HuberLoss|KlDiv)Backward")


def conflict(evidence: Evidence, whole: Frontier) -> Conflict:
    frontier, history = _first_value(evidence, whole)
    if history.remade:
        frontier = with_their_tail(evidence.flow, frontier, evidence.failing_event)
    behind = trainers_below(frontier.producers)
    stacks = tuple(node.stack for node in (frontier.producers if history.remade else frontier.region) if node.stack)
    found = Conflict("crossing", (), stacks=stacks, frontier=frontier)
    ways = interventions.leaks_from(evidence, [evidence.call], behind)
    if not _is_outdated(evidence, behind) and not _counts_twice(evidence):
        readings = (*(interventions.apart(evidence, way) for way in ways), interventions.as_written(evidence))
        return replace(found, readings=readings, has_default=not ways, settles=interventions.victims(ways))
    return replace(found, readings=tuple(_readings(evidence, frontier, history)))


def _first_value(evidence: Evidence, whole: Frontier) -> tuple[Frontier, History]:
    """Values that behave alike share one reading. The others are the next conflict."""
    trained, exclusive = ledger.users(evidence.survey, evidence.call), set(whole.exclusive_leaves())
    histories = {key: history_of(whole, node) for key, node in {node.key: node for node in whole.producers}.items()}

    def kind(node: Node) -> tuple[bool, ...]:
        history, behind = histories[node.key], below([node])
        is_trained = any(trained.intersection(leaf.trainers) for leaf in behind)
        is_only_way = not history.remade and not exclusive.isdisjoint(behind)
        return is_trained, history.remade, not history.accumulates, history.recurrent, not is_only_way

    kinds = {node: kind(node) for node in whole.producers}
    first = min(kinds.values())
    frontier = whole.keeping(lambda node: kinds[node] == first)
    alike = [histories[node.key] for node in frontier.producers]
    return frontier, replace(alike[0], windowed=any(history.windowed for history in alike))


def _is_outdated(evidence: Evidence, behind: set[int]) -> bool:
    """Whether the script as written would train through old weights, now or once they join an optimizer."""
    survey, call = evidence.survey, evidence.call
    if behind:
        return bool(ledger.outdated(survey, call.index, behind))
    return not call.stale and any(later.stack == call.stack for later, _ in ledger.outdated(survey, 0, survey.counts))


def _counts_twice(evidence: Evidence) -> bool:
    twice = ledger.counted_twice(evidence.survey)
    return twice is not None and twice[1].stack == evidence.call.stack


def _readings(evidence: Evidence, frontier: Frontier, history: History) -> Iterator[Reading]:
    constants = list(_constants(evidence, frontier, history))
    # Other calls of the failing iteration may have read the old value already, without failing.
    earlier = [call.index for call in evidence.survey.backwards.values() if call.time == evidence.call.previous]
    restarts = Reading("restarts", "edit", evidence.plan, earlier[0] + 1 if earlier else evidence.call.index)
    if history.accumulates and history.trimmed:
        yield from (*constants, restarts)
    elif history.accumulates:
        # A loss that has had its update adds nothing as a constant, so nobody means that.
        yield from (restarts, *([] if evidence.call.repeats else constants))
    elif history.recurrent:
        yield from constants
        if history.windowed or _needs_its_start(evidence, frontier):
            yield restarts
        stores = stores_of(evidence.flow, frontier, evidence.failing_event)
        if any(is_advanced_in_runs(evidence.flow, store, frontier.boundary) for store in stores):
            yield Reading("restarts-each-call", "edit", evidence.plan, needs_edit=True)
    else:
        follows = Reading("follows", "still", evidence.plan, _first_step(evidence, frontier))
        recomputed = [follows, replace(follows, meaning="redrawn", needs_edit=True)]
        is_record = any(_COMPARES.match(node.name) for node in frontier.consumers)
        is_record = is_record or any(node.last_backward >= 0 and history.remade for node in frontier.producers)
        yield from (*constants, *recomputed) if is_record else (*recomputed, *constants)


def _constants(evidence: Evidence, frontier: Frontier, history: History) -> Iterator[Reading]:
    if any(consumer is producer for consumer, producer in frontier.edges):
        return  # the loss itself is old, and would train nothing
    keys = list(dict.fromkeys(node.key for node in frontier.producers))
    earlier_calls = {call.stack for node in frontier.producers if (call := evidence.backward(node.last_backward))}
    from_birth, from_crossing = [Cut(key) for key in keys], [Cut(key, past=True) for key in keys]
    # One expression cannot train through a tensor the first time that it reads it, and never again.
    if not history.remade or (not history.recurrent and is_read_again(frontier)):
        from_crossing += at_uses(frontier.edges)
    from_crossing += at_uses(edge for edge in frontier.edges if edge[1].time > frontier.boundary)
    is_used_fresh = bool(earlier_calls) or any(
        node.key in keys and node.time > frontier.boundary for node in frontier.graph.nodes
    )
    has_other_readers = bool(earlier_calls - {evidence.call.stack}) or is_read_otherwise(frontier)
    if (history.remade or has_other_readers) and not _starves(evidence, frontier, from_crossing):
        yield Reading("constant", "reference", interventions.cutting(evidence, from_crossing))
    is_state = history.windowed or history.accumulates or is_a_term(frontier)
    if (not history.remade or (is_used_fresh and not is_state)) and not _starves(evidence, frontier, from_birth):
        yield Reading("constant-from-birth", "reference", interventions.cutting(evidence, from_birth))


def _starves(evidence: Evidence, frontier: Frontier, cuts: list[Cut]) -> bool:
    """Whether the graph already shows a parameter that these cuts leave no way to. That saves a run."""
    closed = {(cut.consumer, cut.operand, cut.producer) for cut in cuts if not cut.past}
    reached, pending = set[Node](), list(frontier.graph.roots)
    while pending:
        node = pending.pop()
        if node not in reached:
            reached.add(node)
            pending += [
                child
                for operand, child in enumerate(node.children)
                if closed.isdisjoint([(None, None, child.key), (node.key, node.operand(operand), child.key)])
            ]
    sources: dict[int, set[object]] = {}
    for update, call in ledger.uses_of(evidence.survey):
        sources.setdefault(update.optimizer, set()).add(call.stack)
    return any(
        leaf.trainers and all(sources.get(trainer) == {evidence.call.stack} for trainer in leaf.trainers)
        for leaf in frontier.region - reached
    )


def _needs_its_start(evidence: Evidence, frontier: Frontier) -> bool:
    """Whether a trained parameter is reached only through the state's past, as a learned first state is."""
    trained = ledger.users(evidence.survey, evidence.call)
    return any(trained.intersection(leaf.trainers) for leaf in frontier.exclusive_leaves())


def _first_step(evidence: Evidence, frontier: Frontier) -> int:
    """A reader that detaches the value sees it go stale before any backward call does."""
    made, behind = frontier.producers[0].time, trainers_below(frontier.producers)
    steps = (update.backwards for update in evidence.run.updates if update.time >= made and update.optimizer in behind)
    return min(evidence.fault.backward, next(steps, evidence.fault.backward))
