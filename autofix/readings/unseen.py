"""Conflicts that raise no error, and that lie between the losses of one update."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator

from autofix.flow import ledger
from autofix.flow.conflict import Conflict
from autofix.flow.evidence import Evidence
from autofix.flow.frontier import Frontier
from autofix.flow.signs import fault_at
from autofix.model.reading import Reading
from autofix.model.run import Fault, Run, Symptom
from autofix.model.training import Backward
from autofix.readings import interventions


def unseen_faults(run: Run, settled: Collection[object], is_repaired: bool) -> Iterator[Fault]:
    """`settled` holds the optimizers, and the symptoms, about which the user has been asked already."""
    ways = ledger.leaks(run)
    leaking = [call for way in ways[:1] for call, optimizer in way if optimizer not in settled]
    twice = ledger.counted_twice(run)
    astray = (call for call in run.backwards.values() if call.misses_input and not run.consumers(call.index))
    found: dict[Symptom, Backward | None] = {
        "twice": twice[1] if twice and twice[0].stack != twice[1].stack else None,
        "leak": min(leaking, key=lambda call: call.index, default=None),
        "old-input": next(astray, None),
    }
    # In a script that has shown no fault, a sum of losses is taken as meant, unless an earlier step left one behind.
    if not is_repaired and not any(call.stale and call.accumulates for call in run.backwards.values()):
        found = {"leak": found["leak"]} if ledger.lingers(run, ways) else {}
    for symptom, call in found.items():
        if call and call.stack and symptom not in settled:
            yield fault_at(run, symptom, call)


def leak(evidence: Evidence) -> Conflict:
    ways = ledger.leaks(evidence.run)
    readings = (*(interventions.apart(evidence, way) for way in ways), interventions.as_written(evidence))
    return Conflict("leak", readings, settles=interventions.victims(ways))


def twice(evidence: Evidence) -> Conflict:
    once = [interventions.once(evidence, pair[0]) for pair in [ledger.counted_twice(evidence.run)] if pair]
    return Conflict("twice", (*once, interventions.as_written(evidence)))


def old_input(evidence: Evidence) -> Conflict:
    """The script reads gradients, and this one would go to the input that an earlier call was given."""
    graph = evidence.fault.graph
    frontier = Frontier(evidence, graph, graph.edges_into(lambda node: node.last_backward >= 0 and not node.view))
    follows = Reading("follows", "edit", evidence.plan, evidence.call.index)
    written = interventions.as_written(evidence)
    return Conflict("old-input", (follows, written), stacks=tuple(frontier.sources), frontier=frontier)


CONFLICTS: dict[Symptom, Callable[[Evidence], Conflict]] = {"leak": leak, "twice": twice, "old-input": old_input}
