"""Sums a run's tally up by module, for the page of `check --report`."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from autofix.flow.census import grouped_names, prefixes
from autofix.model.graph import Stack, lines_of
from autofix.model.overview import Link, Loss, Mark, Module, Optimizer, Overview, State
from autofix.model.report import Span
from autofix.model.run import Fault, Run
from autofix.model.tally import Tally, Weight
from autofix.model.text import source_lines
from autofix.model.training import MANUAL

_MOST_MODULES = 12
_DEEPEST = 6


def overview_of(run: Run, faults: Sequence[Fault], read: Callable[[Path], bytes]) -> Overview:
    """`faults` has one entry for each finding."""
    tally, names = run.tally, dict(run.tally.names)
    losses = [number for number, loss in enumerate(tally.losses) if loss.first.stack]
    optimizers = [optimizer.number for optimizer in tally.optimizers]
    groups = _grouped(tally) if losses else []
    links = (
        Link(place, None if loss is None else losses.index(loss), None if user is None else optimizers.index(user))
        for place, (_, weights) in enumerate(groups)
        for loss, user in _links(tally, weights[0])
        if loss in (None, *losses) and user in (None, *optimizers)
    )

    def mark(number: int, fault: Fault) -> Mark:
        concerned = {weight.name for weight in fault.weights}
        stack = (fault.call.stack if fault.call else fault.stack)[-1:]
        is_dated = fault.symptom == "not-finite" and fault.optimizer is not None
        return Mark(
            finding=number,
            modules=tuple(place for place, (_, own) in enumerate(groups) if concerned & {each.name for each in own}),
            losses=tuple(
                place
                for place, loss in enumerate(losses)
                if lines_of(tally.losses[loss].first.stack[-1:]) == lines_of(stack)
            ),
            optimizers=tuple(place for place, each in enumerate(optimizers) if each == fault.optimizer),
            update=fault.counts.get(fault.optimizer or 0) if is_dated else None,
        )

    return Overview(
        losses=tuple(_loss(tally.losses[number].first.stack, tally.losses[number].calls, read) for number in losses),
        optimizers=tuple(
            Optimizer(names.get(each.number, each.kind), each.kind, _span(each.stack), each.steps)
            for each in tally.optimizers
        ),
        modules=tuple(_module(run, name, weights) for name, weights in groups),
        links=tuple(dict.fromkeys(links)),
        marks=tuple(mark(number, fault) for number, fault in enumerate(faults)),
    )


def state_of(tally: Tally, weight: Weight) -> State:
    if MANUAL in weight.optimizers or (weight.is_changed and not weight.is_stepped):
        return "by-hand"
    if weight.is_stepped:
        return "trained"
    if weight.reached and not any(each.steps for each in tally.optimizers if each.number in weight.optimizers):
        return "no-step"
    return "no-gradient" if weight.is_trainable and weight.places else "frozen"


def _span(stack: Stack) -> Span | None:
    return stack[-1].span if stack else None


def _loss(stack: Stack, calls: int, read: Callable[[Path], bytes]) -> Loss:
    span = stack[-1].span
    line = "".join(source_lines(read(span.file), name=str(span.file))[span.line - 1 : span.line])
    return Loss(
        span, line[span.column - 1 : span.end_column - 1 if span.end_line == span.line else None].strip(), calls
    )


def _links(tally: Tally, weight: Weight) -> list[tuple[int | None, int | None]]:
    held = sorted(weight.optimizers - {MANUAL})
    found: list[tuple[int | None, int | None]] = []
    for number in sorted(weight.losses):
        users = [optimizer for optimizer in held if optimizer in tally.losses[number].users]
        found += [(number, user) for user in users] or [(number, None)]
    return found or [(None, optimizer) for optimizer in held]


def weights_of(tally: Tally) -> list[Weight]:
    """Without the inputs that a script moves by hand, as an attack does."""
    has_optimizer = bool(tally.optimizers)
    return [each for each in tally.weights if each.is_parameter or each.optimizers != {MANUAL} or not has_optimizer]


def _part_name(tally: Tally, weights: list[Weight]) -> str:
    first, *others = grouped_names(tally, weights)
    return f"{first} and {len(others)} more" if others else first


def _grouped(tally: Tally) -> list[tuple[str, list[Weight]]]:
    """As finely as fits on a page. Parameters that fare differently are never put together."""

    def at(depth: int) -> list[tuple[str, list[Weight]]]:
        groups: defaultdict[tuple[str, object], list[Weight]] = defaultdict(list)
        for weight in weights_of(tally):
            name = prefixes(weight.module or weight.name)[:depth]
            groups[name[-1] if name else weight.name, (state_of(tally, weight), tuple(_links(tally, weight)))].append(
                weight
            )
        counts = Counter(name for name, _ in groups)
        return [(name if counts[name] == 1 else _part_name(tally, own), own) for (name, _), own in groups.items()]

    return next((groups for depth in range(_DEEPEST, 1, -1) if len(groups := at(depth)) <= _MOST_MODULES), at(1))


def _module(run: Run, name: str, weights: list[Weight]) -> Module:
    optimizer = min(weights[0].optimizers - {MANUAL}, default=None)
    places = [place for weight in weights for holder, place in weight.places if holder == optimizer]
    steps = (norms for number, norms in run.sizes if number == optimizer)
    given = ([norm for place in places for norm in norms[place : place + 1] if norm is not None] for norms in steps)
    return Module(
        name=name,
        span=_span(weights[0].stack),
        elements=sum(math.prod(weight.shape) for weight in weights),
        state=state_of(run.tally, weights[0]),
        sizes=tuple((update, math.hypot(*norms)) for update, norms in enumerate(given, 1) if norms),
    )
