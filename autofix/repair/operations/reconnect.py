"""Lets a gradient through an expression at which it ends."""

from __future__ import annotations

from collections.abc import Iterable

from autofix_transforms import edits
from autofix_transforms.analysis import names
from autofix_transforms.grad_mode import remove_switch, switches_around
from autofix_transforms.keep_graph import cut_operand, keep_graph
from autofix_transforms.set_argument import create_graph, set_flag

from autofix.flow.losing import End
from autofix.model.flow import Event, Use
from autofix.model.graph import lines_of
from autofix.repair.code import Change, Place
from autofix.repair.context import Context


def is_rewrap(context: Context, use: Use) -> bool:
    return cut_operand(context.place_of(use).node) is not None and not use.value.nodes


def kept(context: Context, cut: Place) -> Change:
    takes_a_list = any(part.value.kind == "container" for use in context.uses_of(cut) for part in use.parts)
    return cut, keep_graph(cut.source, cut.node, takes_a_list)


def switch_of(context: Context, event: Event) -> Place | None:
    """The block or decorator that took the gradients away: its function or statement was entered with them."""
    for inner in reversed(event.ancestry):
        place = context.place_of(inner)
        for switch in map(place.at, switches_around(place.source, place.node)):
            is_block = switch.holds(place)
            own = [event for event in context.flow.events if event.call == inner.call and event.order <= inner.order]
            entering = (
                [member for member in own if context.place_of(member).node is switch.node][-1:] if is_block else []
            )
            before = entering if is_block else [inner.parent] if inner.parent and not own[0].records else []
            if before and before[0].records:
                return switch
    return None


def left_off_by(context: Context, event: Event) -> Place | None:
    """The call that switched gradients off for good, in the last statement that began with them."""
    recording = [earlier for earlier in context.flow.events if earlier.order < event.order and earlier.records]
    last = max(recording, key=lambda earlier: earlier.order, default=None)
    return next(
        (context.place_of(use) for use in (last.uses if last else ()) if use.callee == "set_grad_enabled"), None
    )


def _checkpoint_of(context: Context, end: End) -> Place | None:
    """A reentrant checkpoint runs its function without gradients."""
    running = lines_of(end.use.event.stack) if end.cause == "mode" or end.use.callee.startswith("checkpoint") else ()
    around = (
        stack for stack in context.run.tally.checkpoint_stacks if stack and lines_of(stack) == running[: len(stack)]
    )
    return next((context.place(stack).value for stack in around), None)


def culprit_of(context: Context, end: End) -> Place:
    if checkpoint := _checkpoint_of(context, end):
        return checkpoint
    switch = switch_of(context, end.use.event) if end.cause == "mode" else None
    return switch.header if switch else context.place_of(end.use)


def cause_of(context: Context, end: End) -> str:
    """A sentence about it."""
    value = context.place_of(end.use).quote
    if _checkpoint_of(context, end):
        return "A reentrant checkpoint records nothing unless one of its inputs requires a gradient."
    if end.cause == "mode":
        return f"{value} is computed with gradients switched off."
    if end.cause == "derivative":
        return f"{value} gives a derivative without a graph, since it lacks `create_graph=True`."
    if end.use.callee == "sample":
        return f"{value} draws without a graph. `rsample()` would keep it."
    is_copy = end.use.callee == "state_dict" or cut_operand(context.place_of(end.use).node) is not None
    return f"{value} keeps the value and drops its graph." if is_copy else f"{value} has no slope."


def changes(context: Context, ends: Iterable[End]) -> list[Change]:
    """Nothing for an operation that has no slope."""
    found: dict[Place, Change] = {}
    for end in ends:
        place = context.place_of(end.use)
        if call := _checkpoint_of(context, end):
            found[call] = call, set_flag(call.source, call.node, "use_reentrant", False)
        elif end.cause == "mode" and (switch := switch_of(context, end.use.event)):
            found[switch] = switch, remove_switch(switch.source, switch.node)
        elif end.cause == "derivative":
            found[place] = place, create_graph(place.source, place.node)
        elif end.use.callee == "state_dict":
            found[place] = place, set_flag(place.source, place.node, "keep_vars", True)
        elif end.use.callee == "sample" and names.receiver(place.node):
            found[place] = place, edits.rename(place.source, place.node, "rsample")
        elif end.cause == "operation" and cut_operand(place.node):
            found[place] = kept(context, place)
        else:
            continue
        found.update({rewrap: kept(context, rewrap) for rewrap in map(context.place_of, end.later)})
    return list(found.values())
