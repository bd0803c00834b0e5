"""Points in the training loop at which an edit can go."""

from __future__ import annotations

from autofix_transforms.analysis import forms

from autofix.model.graph import Stack, fork_depth
from autofix.repair.code import Place
from autofix.repair.context import Context


def update_statement(context: Context, depth: int) -> Place:
    """In one frame: the statement that steps for the failing call, if it stands beside it, else the call's own."""
    stack, anchor = context.fault.stack, context.failing(depth).whole
    for update in context.survey.consumers(context.call.index)[:1]:
        if update.stack[:depth] == stack[:depth] and len(update.stack) > depth:
            step = context.code.place(update.stack[depth])
            member = anchor.source.member(anchor.source.block(anchor.node), step.node)
            if member is not None and anchor.precedes(step) and not forms.is_return(member):
                return anchor.at(member)
    return anchor


def beside(context: Context, first: Stack, later: Stack) -> tuple[Place, Place, Place] | None:
    """Where the first stack is in the function that both share, and the two statements of one block that hold them."""
    early, late = context.code.forked(first, later)
    if early.scope is not late.scope or not early.precedes(late):
        return None
    block = early.source.common_block(early.node, late.node)
    holder, anchor = (early.source.member(block, place.node) for place in (early, late))
    if holder is None or anchor is None or holder is anchor or forms.is_return(anchor):
        return None
    return early, early.at(holder), early.at(anchor)


def training_places(context: Context, steps: bool = True) -> list[Place]:
    """The calls, at every depth, that lead to a backward call that accumulates, or to a step."""
    runs = (context.run, context.survey)
    stacks = {call.stack for run in runs for call in run.backwards.values() if call.accumulates}
    stacks |= {update.stack for run in runs for update in run.updates if steps}
    return [context.code.place(frame) for frame in {frame for stack in stacks for frame in stack}]


def trains(context: Context, statement: Place) -> bool:
    return any(map(statement.holds, training_places(context)))


def maker_of(context: Context, made: Stack, beside: Stack) -> Place:
    """The call that builds or copies a whole network, rather than the line of one of its layers."""
    depth = len(made) - 1
    while depth > (fork_depth(made, beside) if beside else 0) and made[depth].function in ("__init__", "<listcomp>"):
        depth -= 1
    return context.code.place(made[depth])


def trains_between(context: Context, first: Place, last: Place) -> bool:
    """Whether a statement from the one up to the other, in their block, makes a backward call or a step."""
    return any(trains(context, each) for each in first.siblings if first.precedes(each) and not last.precedes(each))
