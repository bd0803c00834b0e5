"""`kept-graph`: losses are kept for logging with their graphs attached, so memory grows with every step."""

from __future__ import annotations

from collections.abc import Iterator

from autofix_transforms.cut import detach_value

from autofix.flow.cuts import Prediction
from autofix.flow.keeping import keeping_routes
from autofix.model.edit import Candidate, Option
from autofix.model.report import Finding
from autofix.repair.code import candidate
from autofix.repair.context import Context
from autofix.repair.holders import shapes
from autofix.repair.operations.cut import cut_at, sites_along

_ASSUMES = "the kept values are only for logging"


def option(context: Context) -> Option:
    tensors = context.variables("tensor")
    entries = [
        tensor
        for tensor in tensors
        if tensor.time <= context.call.previous and len(tensor.path) > 1 and tensor.node is None
    ]
    totals = [
        tensor
        for tensor in tensors
        if tensor.last_backward < 0 and tensor.scalar and tensor.operation.startswith(("Add", "Cat"))
    ]
    holders = [*totals, *entries] or [tensor for tensor in tensors if tensor.last_backward < 0]
    found = keeping_routes(context.flow, context.call, holders)
    made = [context.code.place(total.stack[-1]) for total in totals if total.stack]
    keepers = [context.place_of(route[-1].event) for route in found] or made
    name = next(iter(shapes(holders)), "").split("[")[0]
    finding = Finding(
        kind="kept-graph",
        message=f"{f'`{name}`' if name else 'something'} keeps the graph of every step's loss alive",
        detail="Nothing fails at first, but memory grows with every step: the graphs of more than 20 were still there.",
        culprit=(keepers[0] if keepers else context.failing(-1)).span,
        culprit_note="keeps the loss with its graph" if keepers else "its graph is never let go",
    )

    def candidates() -> Iterator[Candidate]:
        ways = sites_along(context, found, Prediction(context, context.plan).is_needed)
        yield from cut_at(context, ways, ("used", "stored", "made"), _ASSUMES)
        changes = [(total, detach_value(total.source, total.value.node, context.style)) for total in made]
        yield from [candidate(f"detach {made[0].subject} on {made[0].where}", changes, _ASSUMES)] if made else []

    return Option(finding, candidates)
