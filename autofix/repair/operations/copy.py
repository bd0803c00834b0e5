"""Gives the operation that saves a tensor, or the one that overwrites it, a copy of its own."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from autofix_transforms.analysis import forms, names
from autofix_transforms.copy import clone_before, clone_value

from autofix.model.edit import Candidate
from autofix.model.flow import Event, Use
from autofix.model.graph import Stack, fork_depth
from autofix.model.run import Write
from autofix.repair.code import Place, candidate
from autofix.repair.context import Context

_MOST_SITES = 5


def _overwritten(context: Context, write: Write) -> tuple[Event | None, set[int]]:
    """The statement that writes, and the storages that it changes."""
    flow = context.flow
    latest = flow.running(write.writer, write.time)
    same = [event for event in flow.executions(latest) if event.time == latest.time] if latest else []
    return latest, {storage for event in same for outer in event.ancestry[-2:] for storage in outer.writes}


def for_reader(context: Context, write: Write, assumes: str) -> Iterator[Candidate]:
    storages = _overwritten(context, write)[1]
    for value in _sites(context, write.saver, write.saved_at, fork_depth(write.saver, write.writer), storages):
        title = f"let {value.where} keep its own copy of {value.quote}"
        yield replace(candidate(title, [(value, clone_value(value.source, value.node))], assumes), keeps_aliases=True)


def for_writer(context: Context, writer: Stack, write: Write | None, assumes: str) -> Iterator[Candidate]:
    """Before the write, or before the call that leads to it, so that the caller still sees the result."""
    first = fork_depth(writer, write.saver) if write and write.saver else max(0, len(writer) - 2)
    storages = _overwritten(context, write)[1] if write else set()
    time = write.time if write else context.now
    for value in _sites(context, writer, time, first, storages, is_written=True):
        if value.text.isidentifier():
            rewrite = clone_before(value.source, value.node, value.text)
            yield candidate(f"copy {value.quote} before {value.where} writes to it", [(value, rewrite)], assumes)
        call = value.source.parent(value.source.parent(value.node) or value.node)
        if forms.is_call(call) and value.node in forms.operands(call):
            yield candidate(
                f"hand {value.where} a copy of {value.quote}", [(value, clone_value(value.source, value.node))], assumes
            )


def _sites(
    context: Context, stack: Stack, time: int, first: int, storages: set[int], is_written: bool = False
) -> list[Place]:
    """The expressions along a stack that evaluate to those storages. Routines that others call too come last."""
    found: dict[Place, bool] = {}
    for depth in reversed(range(first, len(stack))):
        place, event = context.code.place(stack[depth]), context.flow.running(stack[: depth + 1], time)
        if event is None:
            found.update(dict.fromkeys(_from_the_source(place, is_written), False))
            continue
        executions = context.flow.executions(event)
        uses = [use for other in executions if other.time == event.time for use in other.uses if _is_it(use, storages)]
        is_shared = len({other.stack for other in executions if other.made or other.writes}) > 1 and depth > first
        within = place.whole if is_written or not forms.is_expression(place.node) else place
        values = [
            value for value in map(context.place_of, uses) if within.holds(value) and _can_copy(value, is_written)
        ]
        found.update({value: is_shared for value in values if is_written or not _is_indexed(value, values)})
    return sorted(found, key=found.__getitem__)[:_MOST_SITES]


def _is_it(use: Use, storages: set[int]) -> bool:
    return use.value.kind == "tensor" and (not storages or use.value.storage in storages)


def _can_copy(value: Place, is_written: bool) -> bool:
    is_target = any(value.at(target).holds(value) for target in names.targets(value.statement))
    return is_written or not (is_target or forms.is_bare(value.source.parent(value.node)))


def _is_indexed(value: Place, others: list[Place]) -> bool:
    """Copying the piece that is read is cheaper than copying the whole."""
    outer = value.source.parent(value.node)
    return forms.is_item(outer) and value.at(outer) in others


def _from_the_source(place: Place, is_written: bool) -> list[Place]:
    """Without taps: every variable that the expression reads, and its result."""
    values = [*map(place.at, forms.values_read(place.source, place.node)), *([] if is_written else [place.value])]
    return [value for value in values if forms.is_expression(value.node) and _can_copy(value, is_written)]
