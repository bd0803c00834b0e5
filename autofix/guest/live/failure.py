"""Writes down a failure as the tracer would have, from the graph and the variables, which are all still alive."""

from __future__ import annotations

from types import FrameType
from typing import TYPE_CHECKING, Any

import torch

from ..tracer import causes, variables
from ..tracer.boundary import Call
from ..tracer.faults import details_of, steps_of
from ..tracer.graph import Graph
from ..tracer.nodes import Clock
from ..tracer.sites import Site, is_users, site_of
from ..tracer.snapshot import describe_graph
from . import probing
from .calls import Failed
from .ledger import Backward

if TYPE_CHECKING:
    from .watcher import Watcher


def of_error(watcher: Watcher, error: BaseException, symptom: str, reason: str) -> list[dict[str, Any]]:
    watcher.ledger.book()
    steps = steps_of(error)
    frames = [frame for frame, _ in steps if is_users[frame.f_code.co_filename]]
    _place_variables(watcher, frames)
    Clock.failed = None
    details, graph = details_of(error, symptom, reason)
    site = site_of((frame.f_code, offset) for frame, offset in steps)
    facts, call, failed = [], None, watcher.calls.failed
    if failed and failed.error == id(error):
        graph = Graph(root() for root in failed.roots)
        call = _failing_call(watcher, failed, graph)
        for trainer in call.like.fed:
            sources = [each[:2] for each in watcher.ledger.unused(trainer)]
            facts.append({"fact": "unused", "optimizer": trainer.number, "sources": sources})
        details["nested"] = failed.is_nested
        latest = watcher.ledger.calls[-1].time if watcher.ledger.calls else Clock.now
        moves = [each for each in list(watcher.writes.log) if each.is_trainable and each.time > latest]
        facts += [{"fact": "moved", "site": each.describe()["writer"]} for each in moves[-1:]]
        if symptom == "unused-input":
            details.update(causes.unused_inputs(graph, [each() for each in failed.inputs]))
        node = probing.failed_node(graph, str(error)) if symptom in ("overwritten", "freed") else None
        Clock.failed = graph.origins.get(node)
        if node is not None and (write := probing.writer(node, str(error), watcher.writes, watcher.ledger)):
            origin = graph.origins[node]
            facts.append({"fact": "write", **write, "saver": origin.site, "saved_at": origin.time})
            call.like.needs.update({write["optimizer"]} - {None})
    watcher.origins.place(graph)
    ledger = watcher.ledger
    shown = describe_graph(graph, frames, ledger.leaves, ledger, None, _is_broken)
    vague = list({origin.site for node, origin in graph.origins.items() if watcher.origins.is_vague(node)})
    facts.append({"fact": "graph", "call": call and call.describe(), **shown})
    return _with_history(
        watcher, [*facts, *({"fact": "vague", "site": each} for each in vague)], symptom, site, details
    )


def of_nan(watcher: Watcher, site: Site, backward: int, birth: dict[str, Any] | None) -> list[dict[str, Any]]:
    watcher.ledger.book()
    graph: dict[str, Any] = {"fact": "graph", "call": None, "roots": [], "nodes": [], "variables": []}
    births = [{"fact": "birth", **birth}] if birth else []
    return _with_history(watcher, [graph, *births], "not-finite", site, {"backward": backward})


def _with_history(
    watcher: Watcher, facts: list[dict[str, Any]], symptom: str, site: Site, details: dict[str, Any]
) -> list[dict[str, Any]]:
    ledger = watcher.ledger
    counts = list(ledger.counts.items())
    return [
        {"fact": "process", "hooked": watcher.origins.has_worked},
        *({"fact": "backward", **each.describe()} for each in ledger.calls),
        *({"fact": "update", **each} for each in ledger.updates),
        *facts,
        {"fact": "fault", "symptom": symptom, "site": site, "backward": ledger.backwards, "counts": counts, **details},
        {"fact": "end", "reason": "fault", "counts": counts, "backwards": ledger.backwards},
    ]


def _failing_call(watcher: Watcher, failed: Failed, graph: Graph) -> Backward:
    backward, like = failed.backward, failed.backward.like
    call = Call(-1, like.site, like.accumulates, like.retains)
    call.is_scalar = like.is_scalar
    if like.index == backward.number and not failed.is_nested:
        return backward
    watcher.calls.inspect(call, graph, [each() for each in failed.inputs])
    call.index = backward.number
    return backward._replace(like=call)


def _place_variables(watcher: Watcher, frames: list[FrameType]) -> None:
    nodes = []
    for value in (value for frame in frames for _, value in variables.walk(frame)):
        try:
            nodes += [value] if issubclass(type(value), torch.Tensor) and value.grad_fn is not None else []
        except RuntimeError:  # a view whose base was overwritten
            continue
    watcher.origins.place(Graph(nodes))


def _is_broken(node: Any, visitor: int) -> bool:
    """The failed call has itself freed the nodes that it got through."""
    objection = probing.objection(node)
    return "inplace operation" in objection or (bool(objection) and visitor >= 0)
