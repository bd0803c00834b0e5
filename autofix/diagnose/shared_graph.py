"""`shared-graph` and `missing-detach`: two backward calls go through one forward."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

import libcst as cst
from autofix_transforms.pass_to_checkpoint import pass_to_checkpoint
from autofix_transforms.retain_graph import retain_graph

from autofix.diagnose import adversaries, carried, constant, detaching, second_order
from autofix.diagnose.alternatives import either
from autofix.diagnose.code import NoEvidence, candidate, lines
from autofix.diagnose.evidence import Evidence
from autofix.diagnose.frontier import Frontier
from autofix.records.diagnosis import Candidate, Diagnosis, Standard
from autofix.records.graph import Graph, Node, below, fork_depth, keys_of, lines_of, trainers_below
from autofix.records.report import Finding, Related
from autofix.records.run import Backward

_COMPARES = re.compile(r"Loss|Entropy|KlDiv|Softmax|[mM]mBackward|Mv|Dot|Gather|Index|Cdist|Softplus|Sigmoid")
_BOTH = "both losses train the part that they share"
_OWN = "only the other loss trains the part that they share"


def spans_an_update(evidence: Evidence) -> bool:
    """Whether the failing call, now or later, goes through nodes older than a step on their parameters."""
    call = evidence.call
    return bool(call.stale) or any(
        each.stale for each in evidence.survey.backwards.values() if each.stack == call.stack
    )


def diagnose(evidence: Evidence) -> Diagnosis:
    if evidence.fault.nested or any(node.visitor == evidence.call.index for node in evidence.fault.graph.broken):
        return _diagnose_checkpoint(evidence)
    freers = _freers(evidence)
    shared = trainers_below(evidence.fault.graph.broken)
    retaining = _retaining(evidence, freers)
    if len(freers) == 1 and (opposed := adversaries.refine(evidence, retaining, freers[0])):
        return opposed
    for offender in (evidence.call, *freers) if shared else ():
        other = freers[0] if offender is evidence.call else evidence.call
        frontier = _entry(evidence, offender, other)
        owners = evidence.owners(offender)
        if offender.accumulates and _has_discarded_detach(evidence, frontier):
            return _missing_detach(evidence, offender, frontier, shared)
        if offender.accumulates and frontier.edges and not shared & owners:
            detached = _missing_detach(evidence, offender, frontier, shared)
            if not _may_be_wanted(evidence, offender, other, shared) or _advantages(frontier).edges:
                return detached
            is_trunk = evidence.owners(other) - shared - owners or _passes_custom_function(frontier)
            is_trunk = is_trunk or _is_only_a_penalty(evidence, _entry(evidence, other, offender))
            return either(retaining, detached) if is_trunk else either(detached, retaining)
        if offender.accumulates and (advantage := _advantages(frontier)).edges:
            return either(_missing_detach(evidence, offender, advantage, set()), retaining)
    return second_order.refine(evidence, retaining, freers)


def diagnose_chain(evidence: Evidence, frontier: Frontier) -> Diagnosis:
    """A state runs through several backward calls that all feed one update."""
    meanings = ("gradients flow back through the steps of earlier backward calls", "they stop at the previous one")
    return either(_retaining(evidence, _freers(evidence)), carried.diagnose(evidence, frontier), meanings)


def diagnose_peers(evidence: Evidence, peers: Frontier) -> Diagnosis:
    """One loop trains several networks in turn, and each loss also reads the outputs of the others."""
    found = _missing_detach(evidence, evidence.call, peers, trainers_below(peers.producers))
    return replace(found, standard=replace(found.standard, reference=evidence.plan))


def _freers(evidence: Evidence) -> list[Backward]:
    indexes = sorted({node.visitor for node in evidence.fault.graph.broken})
    found = [call for index in indexes if (call := evidence.backward(index)) and call.stack]
    if not found:
        raise NoEvidence("the backward call that freed the graph was not seen")
    return found


def _retaining(evidence: Evidence, freers: list[Backward]) -> Diagnosis:
    finding = Finding(
        kind="shared-graph",
        message="two backward calls go through one forward pass, and the first frees it",
        detail="A backward call drops what the forward pass saved for it, unless it is told that another will follow.",
        culprit=freers[0].stack[-1].span,
        culprit_note="frees the shared graph",
        related=(*evidence.related("made", evidence.fault.graph.broken[-1].stack, "used by both"), *evidence.fails()),
    )

    def candidates() -> Iterator[Candidate]:
        # Every earlier call of this iteration that a later one follows needs it, not only the one before the failure.
        start = freers[0].index
        following = [each for each in evidence.survey.backwards.values() if each.index >= evidence.call.index]
        again = next((each.index for each in following if each.stack == freers[0].stack), start + len(following) + 1)
        followed = {index for each in following if each.index < again for index in each.revisits if index >= start}
        every = [*freers, *(call for index in sorted(followed) if (call := evidence.backward(index)))]
        places = [evidence.code.backward_call(call.stack) for call in every if not call.retains]
        calls = list(dict.fromkeys(place for place in places if place))
        changes = [
            (place, retain_graph(place.source, place.node)) for place in calls if isinstance(place.node, cst.Call)
        ]
        yield candidate(
            f"keep the graph on {lines(calls)}", changes, "both losses are meant to train what they share", _BOTH
        )

    return Diagnosis(finding, Standard(evidence.plan, "equal", may_be_exact=True), candidates)


def _entry(evidence: Evidence, offender: Backward, other: Backward) -> Frontier:
    """The edges by which one loss enters the part of the graph that the other also goes through."""
    failing = evidence.fault.graph
    if offender is evidence.call:
        return _edges(evidence, failing, {node for node in failing.nodes if node.visitor == other.index})
    graph = evidence.survey.graphs.get(offender.index, Graph())
    both = {(node.time, node.stack, node.name) for node in failing.nodes if node.visitor == offender.index}
    return _edges(evidence, graph, {node for node in graph.nodes if (node.time, node.stack, node.name) in both})


def _edges(evidence: Evidence, graph: Graph, shared: set[Node]) -> Frontier:
    return Frontier(evidence, graph, graph.edges_into(lambda node: node in shared and not node.view))


def _may_be_wanted(evidence: Evidence, offender: Backward, other: Backward, shared: set[int]) -> bool:
    """Whether the script, as written, steps the shared network on this loss too, and the two are no adversaries."""
    used = {update.optimizer for update in evidence.survey.consumers(offender.index)}
    return shared <= used and not evidence.owners(offender) & other.feeds


def _is_only_a_penalty(evidence: Evidence, frontier: Frontier) -> bool:
    """Whether a loss has no target, as a KL term or a norm has none, so that it cannot be all that trains a network."""

    def meets_a_target(node: Node) -> bool:
        if not node.name.startswith("Sub") or len(node.children) > 1 or not node.stack:
            return node.is_leaf or bool(_COMPARES.search(node.name))
        code = evidence.code.place(node.stack[-1]).node
        return isinstance(code, cst.BinaryOperation) and not isinstance(code.right, cst.BaseNumber)

    own = below(frontier.graph.roots, blocked=set(frontier.producers).__contains__)
    return bool(frontier.edges) and not any(map(meets_a_target, own))


def _has_discarded_detach(evidence: Evidence, frontier: Frontier) -> bool:
    """`x.detach()` on a line of its own does nothing, but shows that the loss after it should stop at `x`."""
    for consumer, producer in (edge for edge in frontier.edges if edge[0].stack and edge[1].stack):
        use, made = evidence.code.forked(consumer.stack, producer.stack)
        earlier = (use.at(each) for each in use.source.siblings(use.statement) if isinstance(each, cst.Expr))
        between = {use.source.code(each.node) for each in earlier if made.precedes(each) and each.precedes(use)}
        if any(f"{name}.detach()" in between for name in made.assigned):
            return True
    return False


def _passes_custom_function(frontier: Frontier) -> bool:
    """Nobody writes a backward of their own, such as a gradient reversal, for a gradient that should stop there."""
    return any(node.name.endswith("Backward") for node in frontier.consumers)


def _advantages(frontier: Frontier) -> Frontier:
    """The edges at which a shared value weighs a log-probability that only this loss computes."""

    def weighs(node: Node, value: Node) -> bool:
        others = [child for child in node.children if child is not value]
        return constant.weighs_log_probability(node, below(others)) and not constant.has_log_probability(below([value]))

    shared = set(frontier.producers)
    return replace(
        frontier, edges=[(node, value) for node, value in frontier.edges if node not in shared and weighs(node, value)]
    )


def _missing_detach(evidence: Evidence, offender: Backward, frontier: Frontier, shared: set[int]) -> Diagnosis:
    """Keeps the loss out of the `shared` optimizers or, where it has those too, out of the values at the frontier."""
    consumer, producer = min(frontier.edges, key=lambda edge: edge[0].serial)
    depth = fork_depth(consumer.stack, producer.stack)
    made = evidence.code.forked(consumer.stack, producer.stack)[1]
    uses = [evidence.code.place(frame) for frame in consumer.stack[depth:]]
    use = next((each for each in uses if detaching.operands(each)), uses[0])
    network = f"the parameters of {evidence.optimizer_name(min(shared))}" if shared else "the network behind it"
    finding = Finding(
        kind="missing-detach",
        message=f"this loss uses {made.subject} as an input, but its gradient runs on into {network}",
        detail="Another loss trains those through the same graph, and the first backward call frees it.",
        culprit=use.span,
        culprit_note="takes it with its graph attached",
        related=(
            Related("made", made.span, "made here"),
            *evidence.related("freed", _freers(evidence)[0].stack, "frees its graph"),
            *evidence.fails(),
        ),
    )
    assumes, calling = f"this loss is not meant to train {network}", lines_of(offender.stack)
    if shared:
        plan = replace(evidence.plan, keep_out=((calling, tuple(sorted(shared))),))
    else:
        plan = replace(evidence.plan, constants=keys_of(frontier.producers), constants_in=calling)

    def candidates() -> Iterator[Candidate]:
        return (replace(each, meaning=_OWN) for each in detaching.at_use(evidence, frontier, assumes))

    return Diagnosis(finding, Standard(plan, "equal", may_be_exact=True), candidates)


def _diagnose_checkpoint(evidence: Evidence) -> Diagnosis:
    whole = evidence.survey.graphs.get(evidence.call.index, evidence.fault.graph)
    stacks = dict.fromkeys(node.stack for node in whole.nodes if node.name.startswith("Checkpoint"))
    places = [evidence.code.place(stack[-1]) for stack in stacks if stack]
    calls = list(dict.fromkeys(place.at(call) for place in places for call in place.calls("checkpoint")))
    if not calls:
        raise NoEvidence("a backward call inside another one frees the graph")
    finding = Finding(
        kind="shared-graph",
        message="a checkpointed function uses a tensor that is not among its arguments",
        detail="A reentrant checkpoint runs a backward call of its own, which frees that tensor's graph too early.",
        culprit=calls[0].span,
        culprit_note="runs its own backward call",
        related=evidence.fails(),
    )

    def candidates() -> Iterator[Candidate]:
        made = [evidence.code.place(frame) for node in evidence.fault.graph.nodes for frame in node.stack]
        changes = []
        for call in calls:
            tensors = {name for each in made if each.scope is call.scope for name in each.assigned}
            if isinstance(call.node, cst.Call):
                changes.append((call, pass_to_checkpoint(call.source, call.node, tensors)))
        yield candidate(f"pass it to the checkpoint on {lines(calls)}", changes)

    return Diagnosis(finding, Standard(evidence.plan, "equal", may_be_exact=True), candidates)
