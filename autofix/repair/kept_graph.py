"""`kept-graph`: losses are kept for logging with their graphs attached, so memory grows with every step."""

from __future__ import annotations

from collections.abc import Iterator

from autofix.model.edit import Candidate, Option
from autofix.model.report import Finding
from autofix.repair import detaching
from autofix.repair.context import Context

_ASSUMES = "the kept values are only for logging"


def option(context: Context) -> Option:
    tensors = context.variables("tensor")
    entries = [
        each for each in tensors if each.time <= context.call.previous and len(each.path) > 1 and each.node is None
    ]
    totals = [
        each for each in tensors if each.visitor < 0 and each.scalar and each.operation.startswith(("Add", "Cat"))
    ]
    holders = [*totals, *entries] or [each for each in tensors if each.visitor < 0]
    stores = [store for store, _ in detaching.stores(context, holders)]
    stores.sort(key=lambda store: not store.calls("item", "detach", "float"))
    made = [each.stack for each in totals if each.stack]
    culprit = stores[-1] if stores else context.code.place((made[0] if made else context.fault.stack)[-1])
    name = next(iter(detaching.shapes(holders)), "").split("[")[0]
    finding = Finding(
        kind="kept-graph",
        message=f"{f'`{name}`' if name else 'something'} keeps the graph of every step's loss alive",
        detail="Nothing fails at first, but memory grows with every step: the graphs of more than 20 were still there.",
        culprit=culprit.span,
        culprit_note="keeps the loss with its graph" if stores or made else "its graph is never let go",
    )

    def candidates() -> Iterator[Candidate]:
        yield from detaching.at_store(context, holders, _ASSUMES)
        yield from detaching.at_source(context, made, (), _ASSUMES)

    return Option(finding, candidates)
