"""Decides why a backward call met a node whose saved tensors were freed, overwritten or out of date."""

from __future__ import annotations

from autofix.diagnose import accumulator, carried, constant, early_step, hoisted, inplace, shared_graph, stored
from autofix.diagnose.alternatives import either, otherwise
from autofix.diagnose.evidence import Evidence, NoEvidence
from autofix.diagnose.frontier import Frontier, troubled_nodes
from autofix.records.diagnosis import Diagnosis
from autofix.records.graph import Node, below, trainers_below


def diagnose(evidence: Evidence) -> Diagnosis:
    troubled = troubled_nodes(evidence.fault)
    if not evidence.run.hooked:
        raise NoEvidence("this build of torch does not show where its operations are made")
    if not troubled:
        raise NoEvidence("it happens where the graph cannot be seen, as inside `torch.func`")
    if (replay := stored.into_replay(evidence, troubled)) and len(replay.producers) > 1:
        return carried.diagnose(evidence, replay, stored.entries_of(replay))
    frontier = Frontier.into_past(evidence, troubled)
    if frontier.edges:
        return _from_the_past(evidence, frontier)
    if evidence.fault.symptom == "freed":
        return shared_graph.diagnose(evidence)
    write = evidence.write
    if write and write.optimizer is None and not (write.trainable and write.time > write.saved_at):
        return inplace.diagnose(evidence, write)
    return early_step.diagnose(evidence, troubled)


def _from_the_past(evidence: Evidence, frontier: Frontier) -> Diagnosis:
    owners = evidence.owners(evidence.call)

    def is_trained(node: Node) -> bool:
        return bool(trainers_below([node]) & owners)

    once = frontier.keeping(frontier.is_made_once)
    if once.edges:
        return _made_once(evidence, once, once.keeping(is_trained))
    if found := accumulator.diagnose(evidence, frontier.keeping(is_trained)):
        return found
    unused = frontier.keeping(lambda node: node.visitor < 0)
    first_hand = below(unused.producers, blocked=lambda node: node.visitor >= 0)
    if any(set(leaf.trainers) & owners for leaf in unused.exclusive_leaves() if leaf in first_hand):
        return early_step.diagnose(evidence, unused.troubled, carried=True)
    if frontier.keeping(is_trained).edges and not shared_graph.spans_an_update(evidence):
        return shared_graph.diagnose_chain(evidence, frontier)
    return carried.diagnose(evidence, frontier)


def _was_read_for_others(evidence: Evidence, frontier: Frontier) -> bool:
    """Whether the backward calls that went through these values so far trained other networks only."""
    earlier = [evidence.backward(node.visitor) for node in frontier.producers]
    own = trainers_below(frontier.producers)
    return all(call and call.stack == evidence.call.stack and not evidence.owners(call) & own for call in earlier)


def _made_once(evidence: Evidence, once: Frontier, trained: Frontier) -> Diagnosis:
    if not evidence.run.counts and not evidence.survey.counts:  # nothing is trained: the script reads the gradients
        return shared_graph.diagnose(evidence)
    if not evidence.call.accumulates and evidence.call.retains:  # a derivative is taken through it
        return hoisted.diagnose(evidence, once)
    if not trained.edges:
        return otherwise(constant.diagnose_frozen(evidence, once), hoisted.diagnose(evidence, once))
    peers = once.keeping(lambda node: node not in trained.producers)
    if peers.edges and evidence.fault.symptom == "freed" and _was_read_for_others(evidence, trained):
        return otherwise(shared_graph.diagnose_peers(evidence, peers), hoisted.diagnose(evidence, trained))
    if shared_graph.spans_an_update(evidence):
        if constant.is_old_value(evidence, trained):
            return constant.diagnose_old_value(evidence, once)
        if early_step.was_collected_for_later(evidence, trained):
            return early_step.diagnose(evidence, trained.troubled)
        if constant.could_be_old_value(trained):
            meanings = ("it follows the parameters, and trains them", "it stays as it was at the start")
            return either(hoisted.diagnose(evidence, trained), constant.diagnose_old_value(evidence, once), meanings)
    elif not any(
        trained.memo(stack) is not None or hoisted.storing_method(evidence, stack) for stack in trained.sources
    ):
        return shared_graph.diagnose(evidence)
    return hoisted.diagnose(evidence, trained)
