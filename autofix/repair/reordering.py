"""The rewrites for a step that comes too early: delay it, detach from it, or redo the forward behind it."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

import libcst as cst
from autofix_transforms import statements
from autofix_transforms.analysis import names
from autofix_transforms.analysis.source import Declined, Statement
from autofix_transforms.delay_step import delay_step, step_after_loop
from autofix_transforms.redo_forward import redo_forward
from autofix_transforms.restrict_backward import restrict_backward

from autofix.flow import ledger
from autofix.flow.frontier import Frontier
from autofix.flow.sharing import Step
from autofix.model.edit import Candidate
from autofix.model.graph import Node, Stack, below, fork_depth, trainers_below
from autofix.model.run import Backward
from autofix.repair import detaching
from autofix.repair.code import Change, Place, candidate, lines
from autofix.repair.context import Context
from autofix.repair.escorts import escort_choices

_SAME_WEIGHTS = "the losses are all meant to see the same weights"
_PREPARES_GRADIENTS = ("backward", "clip_grad_norm_", "clip_grad_value_", "unscale_")


def after_backward(context: Context, step: Step) -> Iterator[Candidate]:
    found = beside(context, step, context.fault.stack)
    if found is None:
        return
    stepping, _, anchor = found
    moved = escort_choices(context, step.optimizer, fork_depth(step.stack, context.fault.stack), *found)[0]
    moved = [each for each in moved if not stepping.at(each).calls("zero_grad")]
    later = (anchor.at(each) for each in anchor.source.siblings(anchor.node) if anchor.precedes(anchor.at(each)))
    anchor = [anchor, *itertools.takewhile(lambda each: each.calls(*_PREPARES_GRADIENTS), later)][-1]
    rewrite = delay_step(stepping.source, moved, anchor.statement)
    title = f"step after the backward call, not on {stepping.where}"
    yield candidate(title, [(stepping, rewrite)], "each step is meant to use its own iteration's gradient")


def detached(context: Context, step: Step, troubled: Sequence[Node]) -> Iterator[Candidate]:
    """Where the later loss has nothing to train behind the stepped weights, it need not go there."""
    graph, owners = context.fault.graph, ledger.users(context.survey, context.call)
    if trainers_below(troubled) & owners:
        return
    useful = graph.above(node for node in graph.nodes if set(node.trainers) & owners)
    leading = graph.above(troubled)
    edges = graph.edges_into(lambda node: node not in useful and not node.is_leaf and node.time <= step.time)
    frontier = Frontier(context, graph, [edge for edge in edges if edge[1] in leading])
    yield from detaching.at_use(context, frontier, "the later loss is not meant to train the stepped network")


def _following(context: Context, step: Step) -> list[Backward]:
    """The backward calls from the step to the last one that needs the weights as they were."""
    survey = context.survey
    calls = sorted((each for each in survey.backwards.values() if each.time >= step.time), key=lambda each: each.index)
    first_round = [call for place, call in enumerate(calls) if not _starts_over(context, step, calls[: place + 1])]
    needing = [call.index for call in first_round if step.optimizer in call.needs | call.stale]
    return [call for call in first_round if call.index <= max([context.call.index, *needing])] or [context.call]


def _starts_over(context: Context, step: Step, calls: list[Backward]) -> bool:
    again = (each.time for each in context.survey.updates if each.stack == step.stack and each.time > step.time)
    return calls[-1].time > next(again, calls[-1].time) or len(calls) > 16


def beside(context: Context, step: Step, later: Stack) -> tuple[Place, Place, Place] | None:
    """The step, and the two statements of one block that hold the step and a later call."""
    stepping, needing = context.code.forked(step.stack, later)
    if stepping.scope is not needing.scope or not stepping.precedes(needing):
        return None
    block = stepping.source.common_block(stepping.node, needing.node)
    first, second = (stepping.source.member(block, each.node) for each in (stepping, needing))
    if first is None or second is None or first is second or isinstance(second, cst.Return):
        return None
    return stepping, stepping.at(first), stepping.at(second)


def delayed(context: Context, step: Step) -> Iterator[Candidate]:
    following = _following(context, step)
    found = beside(context, step, following[-1].stack)
    if found is None:
        return
    stepping, holder, anchor = found
    depth = fork_depth(step.stack, following[-1].stack)
    if _steps_with_backward(context, step, depth):
        return
    restrictions = [_kept_out(context, call, step) for call in following if step.optimizer in call.feeds]
    for moved in escort_choices(context, step.optimizer, depth, stepping, holder, anchor):
        title = f"delay the step on {stepping.where} until after {anchor.where}"
        title += ", and keep later losses out of it with `inputs=`" if restrictions else ""
        changes = [(stepping, delay_step(stepping.source, moved, anchor.statement)), *restrictions]
        yield candidate(title, changes, _SAME_WEIGHTS)


def after_loop(context: Context, step: Step) -> Iterator[Candidate]:
    """One loop goes through several optimizers and their losses: let a second loop do the steps."""
    stepping, call = context.code.place(step.stack[-1]), context.code.backward_call(context.fault.stack)
    method = next((each.func for each in stepping.calls("step")), None)
    loop = next(iter(stepping.loops), None)
    if not isinstance(loop, cst.For) or not isinstance(method, cst.Attribute):
        return
    if names.reads(stepping.source, method.value).isdisjoint(map(names.dotted, names.targets(loop))):
        return
    optimizer = stepping.source.code(method.value)
    if call and isinstance(call.node, cst.Call) and stepping.at(loop).holds(call):
        own = restrict_backward(call.source, call.node, _as_list([_held_by(optimizer)]))
        changes = [(stepping, step_after_loop(stepping.source, stepping.statement, loop)), (call, own)]
        yield candidate(f"do the steps of {stepping.where} in a second loop", changes, _SAME_WEIGHTS)


def _held_by(optimizer: str) -> str:
    return f'(p for group in {optimizer}.param_groups for p in group["params"])'


def _steps_with_backward(context: Context, step: Step, depth: int) -> bool:
    """Whether the call that leads to the step at this depth also runs a backward call."""
    return any(call.stack[: depth + 1] == step.stack[: depth + 1] for call in context.run.backwards.values())


def _kept_out(context: Context, call: Backward, step: Step) -> Change:
    users = {update.optimizer for update in context.survey.consumers(call.index)}
    return restricted_to(context, call, users - {step.optimizer})


def restricted_to(context: Context, call: Backward, wanted: set[int], retain: bool = False) -> Change:
    """Keep a loss out of all other optimizers, whose steps would otherwise use its gradient too."""
    place = context.code.backward_call(call.stack)
    if place is None or not isinstance(place.node, cst.Call):
        return context.code.place(call.stack[-1]), Declined("the later backward call is not in your own files")
    if not call.accumulates:
        return place, []
    depth = len(call.stack) - 1
    graph = context.fault.graph if call.stack[:-1] == context.fault.stack[:depth] else None
    variables = context.variables("network", "optimizer", "leaf", depth=depth) if graph else []
    groups = []
    for optimizer in sorted(wanted):
        own = sorted((each for each in variables if each.optimizer == optimizer), key=lambda each: len(each.path))
        network = next((f"{each.text}.parameters()" for each in own if each.role == "network"), None)
        holder = next((each.text for each in own if each.role == "optimizer"), None)
        groups.append(network or (holder and _held_by(holder)))
    spelled = [group for group in groups if group]
    if not spelled or len(spelled) < len(groups):
        return place, Declined("the parameters that the later loss is for have no name there")
    return place, restrict_backward(place.source, place.node, _as_list(spelled), retain)


def _as_list(groups: list[str]) -> str:
    if len(groups) > 1:
        return "[" + ", ".join(f"*{group}" for group in groups) + "]"
    return f"[{groups[0][1:-1]}]" if groups[0].startswith("(") else f"list({groups[0]})"


def redone(context: Context, step: Step, troubled: Sequence[Node]) -> Iterator[Candidate]:
    graph = context.fault.graph
    weights = {node for node in graph.nodes if step.optimizer in node.trainers}
    direct = [
        node for node in graph.nodes if not node.view and any(_is_or_views(child, weights) for child in node.children)
    ]
    # Frozen weights have no node. Other broken nodes belong to another fault.
    failed = {node.name for node in troubled if node.failed}
    direct += [node for node in troubled if node.failed or (not weights and node.name in failed)]
    outdated = [node for node in graph.above(direct) if node.time <= step.time and node.stack]
    outdated = [node for node in outdated if not node.view]
    if not outdated:
        return
    depth = min(fork_depth(node.stack, step.stack) for node in outdated)
    stepping = context.code.place(step.stack[depth])
    forward = [context.code.place(frame) for frame in dict.fromkeys(node.stack[depth] for node in outdated)]
    failing = context.code.place(context.fault.stack[min(depth, len(context.fault.stack) - 1)])
    if any(place.scope is not stepping.scope for place in forward):
        return
    ends: list[cst.CSTNode] = [stepping.statement]
    if stepping.precedes(failing) and (found := beside(context, step, context.fault.stack)):
        ends = [escort_choices(context, step.optimizer, depth, *found)[0][-1]]
        ends += _ahead_of_first_use(context, set(outdated), depth, found[1])
    for end in ends:
        rewrite = redo_forward(stepping.source, [place.node for place in forward], end, failing.node)
        title = f"compute {lines(forward)} after the step on {stepping.where}"
        yield candidate(title, [(stepping, rewrite)], "the later loss is meant to see the updated weights")


def _ahead_of_first_use(context: Context, outdated: set[Node], depth: int, step: Place) -> list[Statement]:
    """The statement before the one that first needs the forward's graph. Lines until then keep the old values."""
    users = (node for node in context.fault.graph.nodes if node not in outdated and outdated & set(node.children))
    first = min((node for node in users if len(node.stack) > depth), key=lambda node: node.serial, default=None)
    use = context.code.place(first.stack[depth]) if first else step
    between = (step.at(each) for each in step.source.siblings(step.node))
    return [each.statement for each in between if step.precedes(each) and each.precedes(use)][-1:]


def _is_or_views(node: Node, leaves: set[Node]) -> bool:
    return node in leaves or (node.view and bool(below([node]) & leaves))


def swapped(context: Context, step: Step) -> Iterator[Candidate]:
    """Where a helper does backward and step together, let the other update go first."""
    later = context.survey.consumers(context.call.index)
    found = beside(context, step, later[0].stack) if later and later[0].stack else None
    if found is None or not _steps_with_backward(context, step, fork_depth(step.stack, later[0].stack)):
        return
    stepping, holder, anchor = found
    rewrite = delay_step(holder.source, [holder.statement], anchor.statement)
    title = f"do the update on {stepping.where} after the one on {anchor.where}"
    yield candidate(title, [(holder, rewrite)], _SAME_WEIGHTS)


def update_first(context: Context, step: Step) -> Iterator[Candidate]:
    """Do the later update, with the statements that clear and step for it, ahead of this one's backward call."""
    later = context.survey.consumers(context.call.index)
    own = [update for update in context.survey.updates if update.time == step.time and update.sources]
    first = context.backward(min(own[0].sources)) if own else None
    if not later or not first or not later[0].stack:
        return
    ahead, call, stepping = context.code.forked(first.stack, context.fault.stack, later[0].stack)
    source = ahead.source
    siblings = source.siblings(ahead.statement)
    if call.statement not in siblings or stepping.statement not in siblings or not ahead.precedes(call):
        return
    depth = fork_depth(first.stack, context.fault.stack, later[0].stack)

    def start(place: Place, optimizer: int) -> int:
        named = [each.text for each in context.variables("optimizer", depth=depth) if each.optimizer == optimizer]
        index = siblings.index(place.statement)
        while (
            index
            and names.touches(names.reads(source, siblings[index - 1]), named)
            and not place.at(siblings[index - 1]).calls("step")
        ):
            index -= 1
        return index

    moved = siblings[start(call, later[0].optimizer) : siblings.index(stepping.statement) + 1]
    rewrite = statements.move_before(source, moved, siblings[start(ahead, step.optimizer)])
    yield candidate(f"do the update on {stepping.where} before {ahead.where}", [(ahead, rewrite)], _SAME_WEIGHTS)
