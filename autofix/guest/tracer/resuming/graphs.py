"""A graph cannot be saved. It is kept only if the resumed run has made the same one, and otherwise must not be used."""

from __future__ import annotations

import os
import weakref
from typing import Any, Iterable, Iterator

import torch

from ..nodes import Origin
from ..plan import OPENING

_LATEST_SHARED = 16 * OPENING
"""No node after this clock tick is from a run's opening."""
_lost: weakref.WeakSet[Any] = weakref.WeakSet()


def graph_of(tensor: Any) -> Any:
    """None for a leaf. It is the same in another run only if that has made, and gone through, the same nodes."""
    if not tensor.requires_grad:
        return None
    if tensor._base is not None and tensor._base.requires_grad:  # asking a view for its node can rebuild it
        return "view", graph_of(tensor._base)
    if tensor.grad_fn is None:
        return None
    history = []
    for node in _inner_nodes([tensor.grad_fn]):
        origin = next((each for each in node.metadata.values() if type(each) is Origin), None)
        if origin is None or not origin.serial or origin.time > _LATEST_SHARED:
            return os.urandom(8)
        history.append((origin.serial, origin.visitor))
    return len(history), hash(tuple(history))


def with_lost_graph(tensor: Any) -> Any:
    with torch.enable_grad():
        result = _Lost.apply(torch.zeros((), device="cpu", requires_grad=True), [tensor])  # type: ignore[no-untyped-call]
    _lost.add(result.grad_fn)
    return result


def needs_lost_graph(roots: Iterable[Any]) -> bool:
    """The engine would not tell: asked for certain inputs, it passes over a node that does not lead to them."""
    nodes = (root.grad_fn if isinstance(root, torch.Tensor) else root.node for root in roots)
    return bool(_lost) and any(type(node) is _Lost._backward_cls for node in _inner_nodes(nodes))


class _Lost(torch.autograd.Function):
    @staticmethod
    def forward(_: Any, __: Any, boxed: list[Any]) -> Any:
        return boxed[0]


def _inner_nodes(roots: Iterable[Any]) -> Iterator[Any]:
    pending, seen = list(roots), set()
    while pending:
        node = pending.pop()
        if node is not None and node not in seen and node.next_functions:
            seen.add(node)
            yield node
            pending += [child for child, _ in node.next_functions]
