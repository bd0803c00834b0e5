"""Where a gradient ends in a loss that autograd accepts."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from autofix.flow.dataflow import Dataflow
from autofix.flow.losing import End, Test, ends_behind, ends_from
from autofix.flow.slices import inputs, members
from autofix.model.flow import Event, Use, Value
from autofix.model.graph import Graph, Node, Stack
from autofix.model.run import Fault, Run
from autofix.model.training import MARKED


def silent_ends(flow: Dataflow, run: Run, fault: Fault, is_marked: Test = lambda _: False) -> list[End]:
    """Those that the fault is about. There are none if its sign was harmless."""
    call = fault.call
    event = call and flow.running(call.stack, call.time)
    if not (call and event):
        return []
    ends = ends_behind(flow, event, is_marked)
    if fault.symptom == "sampled":
        drawn = [end for end in ends if any(_is_at(end.use, stack) for stack in fault.suspects)]
        return [end for end in drawn if _feeds_a_network(flow, event, end.use)]
    if fault.symptom == "constant-derivative":
        direct = ends_behind(flow, event, is_marked, stops=_ends_a_formula)
        return [
            end for end in direct if end.cause == "derivative" and any(_is_at(end.use, each) for each in fault.suspects)
        ]
    if fault.symptom == "constant-term":
        return _of_summands(flow, run, fault, event, is_marked)
    wanted = {MARKED} if fault.weights else {fault.optimizer}
    return [end for end in ends if _comes_from(flow, end.use, wanted)]


def _is_at(use: Use, stack: Stack) -> bool:
    span = stack[-1].span
    is_there = (use.span.end_line, use.span.end_column) == (span.end_line, span.end_column)
    return use.span.file == span.file and (is_there or (not stack[-1].precise and use.span.line == span.line))


def _ends_a_formula(use: Use) -> bool:
    """A derivative that goes into a network, or that the script stops, is a direction and no part of an equation."""
    return runs(use) or use.callee in ("sign", "detach") or use.name == "data" or not use.event.records


def _behind(flow: Dataflow, starts: Iterable[Use], passes: Test) -> set[Use]:
    seen: set[tuple[Use, Value | None]] = set()
    pending: list[tuple[Use, Value | None]] = [(use, None) for use in starts]
    while pending:
        if (step := pending.pop()) not in seen and passes(step[0]):
            seen.add(step)
            pending += members(flow, *step)
    return {use for use, _ in seen}


def runs(use: Use, optimizers: Collection[int | None] | None = None) -> bool:
    ran = {number for kind, number in use.event.effects if kind == "runs"}
    return use.form == "call" and bool(ran if optimizers is None else ran.intersection(optimizers))


def _comes_from(flow: Dataflow, end: Use, optimizers: Collection[int | None]) -> bool:
    """Whether a gradient from there would reach parameters of these optimizers."""

    def carries_gradient(use: Use) -> bool:
        is_passage = use.value.kind in ("other", "none")  # such as `zip` and `append`
        return use is end or use.value.is_live or is_passage or not use.event.records

    behind = _behind(flow, [end], carries_gradient)
    handed = (
        part
        for use in behind
        if use.form == "call"
        for part in use.parts[use is not end :]
        if part.value.kind == "module"
    )
    weights = [*handed, *(use for use in behind if use.value.kind == "tensor")]
    return any(runs(use, optimizers) for use in behind) or any(use.value.optimizers & {*optimizers} for use in weights)


def _feeds_a_network(flow: Dataflow, call: Event, sample: Use) -> bool:
    """As a latent code does. An action goes to an environment, or only into a formula for its probability."""

    def is_constant_tensor(use: Use) -> bool:
        return use.value.shape is not None and use.event.time == sample.event.time

    networks = [use for use in _behind(flow, call.uses, lambda use: True) if runs(use) and use.value.is_live]
    return sample in _behind(flow, (part for use in networks for part in use.parts), is_constant_tensor)


def _of_summands(flow: Dataflow, run: Run, fault: Fault, call: Event, is_marked: Test) -> list[End]:
    """Without those that only restore a value, as the maximum in a hand-written `logsumexp` does."""
    graph = flow.graphs.get(fault.backward, Graph())
    users = {user for loss in run.tally.losses if loss.first.stack == fault.stack for user in loss.users}
    training = graph.above(node for node in graph.nodes if users.intersection(node.trainers))
    serials = {node.serial for node in training}

    def trains(use: Use) -> bool:
        return use.value.is_live and bool(use.value.nodes & serials or use.value.optimizers & users)

    def is_trained_tensor(use: Use) -> bool:
        return use.value.kind == "tensor" and trains(use)

    operands = [use for node in graph.nodes if node.stack in fault.suspects for use in _operands(flow, node)]
    # A list of terms holds both sorts.
    terms = {use for use in _behind(flow, operands, lambda use: not is_trained_tensor(use)) if not trains(use)}
    others = ends_behind(flow, call, is_marked, stops=lambda use: use in operands and not is_trained_tensor(use))
    summed = {stack for summand in run.tally.summands for stack in summand.term_stacks}
    needed = {node.serial for node in training if node.stack in summed}
    needed.update(*(_sources(flow, end) for end in others))
    return [
        end
        for end in ends_from(flow, operands, is_marked, stops=is_trained_tensor)
        if end.use in terms
        and len({use.event.time for use in flow.repeats(end.use)}) > 1  # not a snapshot from the set-up
        and all(end.use is not other.use for other in others)
        and needed.isdisjoint(_sources(flow, end))
        and _comes_from(flow, end.use, users)
    ]


def _sources(flow: Dataflow, end: End) -> set[int]:
    return (
        {serial for use in inputs(flow, end.use) for serial in use.value.nodes} if end.cause == "operation" else set()
    )


def _operands(flow: Dataflow, node: Node) -> list[Use]:
    maker = flow.maker(node)
    if maker is None:
        return []
    serial = flow.twin(node).serial
    making = next((use for use in maker.uses if use.serial >= serial), None)
    given = making.parts if making else [use for use in maker.uses if not use.around]
    return [use for use in given if use.value.kind in ("tensor", "number", "container", "other")]
