"""Within one iteration, a backward call needs a forward pass that another call has freed or a step has outdated."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from autofix.flow import ledger, sharing
from autofix.flow.conflict import Conflict
from autofix.flow.cuts import at_uses
from autofix.flow.evidence import Evidence
from autofix.flow.frontier import Frontier
from autofix.flow.sharing import Step
from autofix.model.graph import Node, below, lines_of, trainers_below
from autofix.model.reading import Reading
from autofix.model.run import Symptom
from autofix.model.training import MANUAL
from autofix.readings import interventions


def conflict(evidence: Evidence, troubled: Sequence[Node]) -> Conflict:
    call, survey = evidence.call, evidence.survey
    step, freers, behind = sharing.early_step(evidence, troubled), sharing.freers(evidence), trainers_below(troubled)
    found = Conflict("shared", (), stacks=(call.stack,))
    waits = Reading("step-waits", "edit", evidence.plan)
    if step and _precedes_its_backward(evidence, step, troubled):
        return replace(found, readings=(waits,))

    ways = interventions.leaks_from(evidence, [call, *freers], behind)
    outdated = {
        optimizer for late, optimizer in ledger.outdated(survey, call.index, behind) if late.index == call.index
    }
    closed = [way for way in ways if outdated <= {optimizer for late, optimizer in way if late.stack == call.stack}]
    apart = [interventions.apart(evidence, way) for way in closed]
    sees = (step.optimizer, evidence.fault.counts.get(step.optimizer, 0)) if step else None
    # Skipping the steps does not stop a write by hand.
    held = replace(
        evidence.plan, strictly_still=bool(step and step.optimizer == MANUAL and MANUAL not in survey.counts)
    )
    new_weights = [Reading("new-weights", "still", held, call.index, sees=sees)] if step or outdated else []
    if outdated:
        restarts = [Reading("restarts", "edit", evidence.plan, call.index)] if _adds_to_a_loss(evidence) else []
        readings = (*restarts, *apart, *new_weights, *_cut_at_the_step(evidence, troubled, step))
        return replace(found, readings=readings)

    twice = ledger.counted_twice(survey)
    rivals = [*apart, *([] if apart else _weights_and_targets(evidence))]
    if twice and twice[1].stack == call.stack:
        rivals.insert(0, interventions.once(evidence, twice[0]))
    if step and call.accumulates and not survey.consumers(call.index) and survey.consumers(call.index - 1):
        rivals.insert(0, waits)  # as written, no step ever uses this loss
    elif step and not rivals and _is_a_second_head(evidence, step):
        rivals.append(replace(waits, needs_edit=True))
    written = replace(interventions.as_written(evidence), needs_edit=bool(step and _reads_both(evidence, step)))
    derivatives = list(_through_derivatives(evidence))
    readings = (*derivatives, *rivals, written, *([] if rivals or derivatives else new_weights))
    settles = interventions.victims(ways) | frozenset[Symptom](["twice"] if twice else [])
    return replace(found, readings=readings, has_default=not (rivals or derivatives), settles=settles)


def overlapping_windows(evidence: Evidence) -> Conflict:
    readings = (interventions.as_written(evidence), Reading("new-weights", "still", evidence.plan, evidence.call.index))
    return Conflict("shared", readings, stacks=(evidence.call.stack,))


def _is_a_second_head(evidence: Evidence, step: Step) -> bool:
    """Whether the stepped network feeds this loss's own, and its other loss does not pass through that one."""
    survey, graph, call = evidence.survey, evidence.fault.graph, evidence.call
    own = ledger.users(survey, call) - {step.optimizer}
    earlier = [used for update, used in ledger.uses_of(survey) if update.time == step.time]
    if not own or not earlier or any(used.feeds & own for used in earlier):
        return False
    trunk = graph.above(node for node in graph.nodes if step.optimizer in node.trainers)
    weights = {node for node in graph.nodes if (node.is_leaf or node.view) and trainers_below([node]) & own}
    layers = (node for node in trunk if not weights.isdisjoint(node.children))
    return any(
        child.last_backward in {used.index for used in earlier} for node in layers for child in below([node]) & trunk
    )


def _reads_both(evidence: Evidence, step: Step) -> bool:
    """Whether the loss uses the new weights too, and not in order to measure what the step has changed."""
    call = evidence.backward(evidence.call.index)
    if call is None or sum(optimizer == step.optimizer for optimizer, _ in call.reads) < 2:
        return False
    still = evidence.rerun(replace(evidence.plan.bare, still=True, reach=0)).backwards.get(call.index)
    return bool(still and still.loss and call.loss and still.loss[0] > 1e-3 * call.loss[0])


def _precedes_its_backward(evidence: Evidence, step: Step, troubled: Sequence[Node]) -> bool:
    """Whether forward, step and backward of an optimizer's only loss simply stand in that order."""
    made, survey = min(node.time for node in troubled), evidence.survey
    if any(made <= call.time <= step.time and call.accumulates for call in evidence.run.backwards.values()):
        return False
    steps = {update.stack for update in survey.updates if update.optimizer == step.optimizer}
    sources = {call.stack for update, call in ledger.uses_of(survey) if update.optimizer == step.optimizer}
    return steps == {step.stack} and sources <= {evidence.call.stack}


def _adds_to_a_loss(evidence: Evidence) -> bool:
    """Whether the failing loss is an earlier one with more terms added."""
    return bool(evidence.call.repeats) and any(
        root.last_backward < 0 and root.name.startswith("Add") for root in evidence.fault.graph.roots
    )


def _cut_at_the_step(evidence: Evidence, troubled: Sequence[Node], step: Step | None) -> Iterator[Reading]:
    """The later loss may be meant to train only what comes after the old part."""
    graph, call = evidence.fault.graph, evidence.call
    old = {node for node in graph.above(troubled) if node.last_backward >= 0 or (step and node.time <= step.time)}
    fresh = below(graph.roots, blocked=old.__contains__)
    if any(ledger.users(evidence.survey, call).intersection(node.trainers) for node in fresh):
        edges = tuple(graph.edges_into(old.__contains__))
        plan = interventions.cutting(evidence, at_uses(edges, lines_of(call.stack)))
        yield Reading("constant", "reference", plan, edges=edges, call=call)


def _weights_and_targets(evidence: Evidence) -> Iterator[Reading]:
    """A loss with parameters of its own may use the shared value only as a factor or a target, not as their input."""
    for call, other in sharing.pairs(evidence):
        entry, trained = sharing.entry(evidence, call, other), ledger.users(evidence.survey, call)
        edges = tuple(edge for edge in entry.edges if trainers_below(edge[1:]) & trained and _is_beside(entry, edge[0]))
        beside = below(entry.graph.roots, blocked={producer for _, producer in edges}.__contains__)
        if call.accumulates and edges and any(node.trainers for node in beside - entry.region):
            plan = interventions.cutting(evidence, at_uses(edges, lines_of(call.stack)))
            yield Reading("constant", "reference", plan, edges=edges, call=call)


def _is_beside(entry: Frontier, consumer: Node) -> bool:
    """Whether it goes on to meet the output of other parameters, without passing through any."""
    later = entry.graph.above([consumer])
    others = [child for node in later for child in node.children if child not in later and child not in entry.region]
    is_input = any(child.is_leaf or child.view for child in others)
    return not is_input and any(node.trainers for node in below(others) - entry.region)


def _through_derivatives(evidence: Evidence) -> Iterator[Reading]:
    """If no loss depends on the result of `autograd.grad`, this reading learns the same as the script as written."""
    stacks = [lines_of(call.stack) for call in sharing.freers(evidence) if not call.accumulates]
    if stacks and evidence.survey.counts:
        yield Reading("trained", "reference", replace(evidence.plan.bare, differentiable=tuple(dict.fromkeys(stacks))))
