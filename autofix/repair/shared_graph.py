"""`shared-graph` and `missing-detach`: two backward calls go through one forward."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from autofix_transforms import statements
from autofix_transforms.analysis import forms
from autofix_transforms.pass_to_checkpoint import pass_to_checkpoint
from autofix_transforms.set_argument import create_graph

from autofix.flow import sharing
from autofix.flow.conflict import Conflict
from autofix.flow.evidence import NoEvidence
from autofix.flow.frontier import Frontier
from autofix.model.edit import Candidate, Option
from autofix.model.graph import fork_depth, trainers_below
from autofix.model.plan import Plan
from autofix.model.reading import Reading
from autofix.model.report import Finding, Related
from autofix.repair.code import candidate, lines
from autofix.repair.context import Context
from autofix.repair.operations.cut import cut
from autofix.repair.operations.set_argument import retained

TWICE = "Twice: its gradient is added a second time, as written."


def retaining(context: Context) -> Option:
    if context.fault.nested or any(node.last_backward == context.call.index for node in context.fault.graph.broken):
        return _checkpoint(context)
    freers = sharing.freers(context)
    if not freers:
        raise NoEvidence("the backward call that freed the graph was not seen")
    finding = Finding(
        kind="shared-graph",
        message="two backward calls go through one forward pass, and the first frees it",
        detail="A backward call drops what the forward pass saved for it, unless it is told that another will follow.",
        culprit=freers[0].stack[-1].span,
        culprit_note="frees the shared graph",
        related=(*context.related("made", context.fault.graph.broken[-1].stack, "used by both"), *context.fails()),
    )

    def candidates() -> Iterator[Candidate]:
        # Every earlier call of this iteration that a later one follows needs it, not only the one before the failure.
        start = freers[0].index
        following = [backward for backward in context.survey.backwards.values() if backward.index >= context.call.index]
        again = next(
            (follower.index for follower in following if follower.stack == freers[0].stack), start + len(following) + 1
        )
        followed = {
            index for follower in following if follower.index < again for index in follower.revisits if index >= start
        }
        every = [*freers, *(call for index in sorted(followed) if (call := context.backward(index)))]
        changes = retained(context, (call.stack for call in every if not call.retains))
        yield candidate(
            f"keep the graph on {lines(call for call, _ in changes)}",
            changes,
            "both losses are meant to train what they share",
        )

    return Option(finding, candidates, "Yes: both losses train the part that they share, as written.")


def twice(context: Context, conflict: Conflict, reading: Reading) -> Option:
    earlier = next((reading.call for reading in conflict.readings if reading.meaning == "once"), None)
    if earlier is None or not earlier.stack:
        raise NoEvidence("a loss is differentiated twice, outside your own files")
    call = context.code.backward_call(earlier.stack) or context.code.place(earlier.stack[-1])
    finding = Finding(
        kind="shared-graph",
        message="one loss goes through two backward calls for the same step",
        detail="With the graph kept, that step would count its gradient twice.",
        culprit=call.span,
        culprit_note="the first backward call",
        related=context.fails("differentiates it again"),
    )
    if reading.meaning != "once":
        return Option(finding, lambda: [Candidate("leave it as it is", {}, "the loss is meant to count twice")], TWICE)

    def candidates() -> Iterator[Candidate]:
        for place in map(context.code.place, reversed(earlier.stack)):
            if forms.is_bare(place.statement):
                changes = [(place, statements.remove(place.source, [place.statement]))]
                yield candidate(f"delete {place.where}", changes, "the loss is meant to count once")

    question = f"How often should the loss on {call.where} count in its step?"
    return Option(finding, candidates, "Once: the later backward call covers it.", question)


def through_derivative(context: Context) -> Option:
    places = (context.code.backward_call(call.stack) for call in sharing.freers(context) if not call.accumulates)
    calls = [place for place in places if place]
    if not calls:
        raise NoEvidence("the derivative is taken outside your own files")
    finding = replace(
        retaining(context).finding,
        message="this derivative is used in a loss, but is computed without `create_graph=True`",
        detail="It is then a constant that trains nothing, and computing it frees the graph that the loss needs.",
        culprit=calls[0].span,
    )
    changes = [(call, create_graph(call.source, call.node)) for call in calls]
    title, assumes = f"add `create_graph=True` on {lines(calls)}", "the loss is meant to train through the derivative"
    question = f"Should the loss train through the derivative on {lines(calls)}?"
    return Option(finding, lambda: [candidate(title, changes, assumes)], "Yes: it is part of the loss.", question)


def constant(context: Context, reading: Reading) -> Option:
    call = reading.call or context.call
    graph = context.fault.graph if call.index == context.call.index else context.survey.graphs[call.index]
    return missing_detach(context, Frontier(context, graph, reading.edges), reading.plan)


def missing_detach(context: Context, frontier: Frontier, plan: Plan) -> Option:
    consumer, producer = min(frontier.edges, key=lambda edge: edge[0].serial)
    depth = fork_depth(consumer.stack, producer.stack)
    made = context.code.forked(consumer.stack, producer.stack)[1]
    uses = [context.code.place(frame) for frame in consumer.stack[depth:]]
    use = next((use for use in uses if forms.values_read(use.source, use.node)), uses[0])
    shared = trainers_below(frontier.producers)
    is_whole = len(shared) == 1 and len(context.survey.counts) > 1
    network = f"the parameters of {context.optimizer_name(min(shared))}" if is_whole else "the network behind it"
    freed = [call.stack for call in sharing.freers(context)]
    finding = Finding(
        kind="missing-detach",
        message=f"this loss uses {made.subject} as an input, but its gradient runs on into {network}",
        detail="Another loss trains those through the same graph, and the first backward call frees it.",
        culprit=use.span,
        culprit_note="takes it with its graph attached",
        related=(
            Related("made", made.span, "made here"),
            *context.related("freed", next(iter(freed), ()), "frees its graph"),
            *context.fails(),
        ),
    )
    assumes = f"this loss is not meant to train {network}"
    question = f"Should the loss on {use.where} train {network}, through {made.subject}?"
    answer = f"No: on {use.where}, {made.subject} is a constant."
    return Option(finding, lambda: cut(context, frontier, plan, ("used", "stored", "made"), assumes), answer, question)


def _checkpoint(context: Context) -> Option:
    whole = context.survey.graphs.get(context.call.index, context.fault.graph)
    stacks = dict.fromkeys(node.stack for node in whole.nodes if node.name.startswith("Checkpoint"))
    places = [context.code.place(stack[-1]) for stack in stacks if stack]
    calls = list(dict.fromkeys(call for place in places for call in place.calls("checkpoint")))
    if not calls:
        raise NoEvidence("a backward call inside another one frees the graph")
    finding = Finding(
        kind="shared-graph",
        message="a checkpointed function uses a tensor that is not among its arguments",
        detail="A reentrant checkpoint runs a backward call of its own, which frees that tensor's graph too early.",
        culprit=calls[0].span,
        culprit_note="runs its own backward call",
        related=context.fails(),
    )

    def candidates() -> Iterator[Candidate]:
        made = [context.code.place(frame) for node in context.fault.graph.nodes for frame in node.stack]
        changes = []
        for call in calls:
            tensors = {name for place in made if place.scope is call.scope for name in place.assigned}
            if forms.is_call(call.node):
                changes.append((call, pass_to_checkpoint(call.source, call.node, tensors)))
        yield candidate(f"pass it to the checkpoint on {lines(calls)}", changes)

    return Option(finding, candidates)
