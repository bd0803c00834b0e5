"""Applies a reading to the unedited program: keeps a backward call's gradient out of some edges and optimizers."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, Any, Iterator

import torch

from .boundary import Call
from .graph import Graph, name_of
from .plan import Cut

if TYPE_CHECKING:
    from .recorder import Recorder


@contextlib.contextmanager
def applied(recorder: Recorder, call: Call, graph: Graph, creates_graph: bool) -> Iterator[None]:
    plan, calling = recorder.plan, call.site.lines()
    cuts = [] if creates_graph else [cut for cut in plan.cuts if cut.call in ((), calling)]
    barred = plan.keep_out.get(calling, ())
    if not cuts and not barred:
        yield
        return
    # Calls that retain on purpose share one forward until an update ends it.
    past = min(call.previous, recorder.updates.last_time) if call.retains else call.previous
    live, hooks = _close_edges(graph, cuts, past)
    spared = [
        tensor
        for node, tensor in graph.leaves.items()
        if node not in live or any(trainer.number in barred for trainer in recorder.leaves.of(tensor).trainers)
    ]
    gradients = [tensor.grad for tensor in spared]
    for tensor in spared:
        tensor.grad = None
    yield
    for hook in hooks:
        hook.remove()
    for tensor, gradient in zip(spared, gradients):
        tensor.grad = gradient
    _forget_deliveries(call, spared)


def _close_edges(graph: Graph, cuts: list[Cut], past: int) -> tuple[set[Any], list[Any]]:
    """The nodes that a gradient still reaches, and the hooks that stop it elsewhere."""

    def is_cut(consumer: Any, operand: int, producer: Any) -> bool:
        origin = graph.origins.get(producer)
        return origin is not None and any(
            cut.producer == (origin.site.places, name_of(producer))
            and (origin.time <= past or not cut.past)
            and cut.consumer in (None, (graph.origins[consumer].site.places, name_of(consumer)))
            and cut.operand in (None, operand)
            for cut in cuts
        )

    live, hooks, pending = set(), [], list(graph.roots)
    while pending:
        node = pending.pop()
        if node in live:
            continue
        live.add(node)
        edges = [(place, child) for place, (child, _) in enumerate(node.next_functions) if child is not None]
        closed = {place for operand, (place, child) in enumerate(edges) if is_cut(node, operand, child)}
        pending.extend(child for place, child in edges if place not in closed)
        if closed:
            hooks.append(node.register_hook(_zeroing(closed)))
    return live, hooks


def _zeroing(closed: set[int]) -> Any:
    def hook(gradients: Any, _: Any) -> Any:
        return tuple(
            torch.zeros_like(gradient) if place in closed and gradient is not None else gradient
            for place, gradient in enumerate(gradients)
        )

    return hook


def _forget_deliveries(call: Call, spared: list[Any]) -> None:
    ids = {id(tensor) for tensor in spared}
    fed = {trainer: [leaf for leaf in leaves if id(leaf.tensor()) not in ids] for trainer, leaves in call.fed.items()}
    call.fed = {trainer: leaves for trainer, leaves in fed.items() if leaves}
