"""Finds values that may reach a loss with only part of their gradient: samples, and derivatives without a graph."""

from __future__ import annotations

import sys
import weakref
from collections import deque
from typing import Any, Iterator

import torch
from torch.distributions import Distribution

from ..boundary import Call, describe
from ..graph import Graph, name_of
from ..leaves import Leaves
from ..nodes import Clock, origin_of
from ..patching import wrap
from ..sites import Site, here, is_users
from .guard import guarded

_MOST_PENDING = 64
_OLDEST = 8
"""Clock ticks between a draw and the loss that it enters."""


class _Draw:
    def __init__(self, distribution: Any) -> None:
        self.site, self.time, self.distribution = here(), Clock.now, weakref.ref(distribution)
        self.sources = {origin_of(node).serial for node in _nodes_of(distribution)}
        self.scores: set[int] = set()


class Samples:
    def __init__(self, leaves: Leaves) -> None:
        self._leaves = leaves
        self._derivatives: dict[Site, dict[str, Any] | None] = {}
        """None until the next loss."""
        self._by_weights: set[Site] = set()
        self._normals: dict[Site, dict[str, Any]] = {}
        self._pending: deque[_Draw] = deque(maxlen=_MOST_PENDING)
        self._found: dict[Site, dict[str, Any]] = {}
        self._scored: set[Site] = set()
        """Where a score function makes up for the cut."""
        for kind in vars(torch.distributions).values():
            if isinstance(kind, type) and issubclass(kind, Distribution):
                for name in {"sample", "log_prob"} & vars(kind).keys():
                    wrap(kind, name, getattr(self, "_" + name))

    def _sample(self, real: Any, distribution: Any, *args: Any, **kwargs: Any) -> Any:
        if distribution.has_rsample and torch.is_grad_enabled() and is_users[sys._getframe(2).f_code.co_filename]:
            self._drawn(distribution)
        return real(distribution, *args, **kwargs)

    @guarded
    def _drawn(self, distribution: Any) -> None:
        self._pending.append(_Draw(distribution))

    def _log_prob(self, real: Any, distribution: Any, *args: Any, **kwargs: Any) -> Any:
        result = real(distribution, *args, **kwargs)
        self._evaluated(distribution, result)
        return result

    @guarded
    def _evaluated(self, distribution: Any, result: Any) -> None:
        for draw in list(self._pending):
            if draw.distribution() is distribution and result.grad_fn is not None:
                draw.scores.add(origin_of(result.grad_fn).serial)

    def differentiated(self, call: Call, graph: Graph) -> None:
        """An `autograd.grad` without `create_graph`. By the weights, it is an update or a measurement."""
        if call.fed:
            self._by_weights.add(call.site)
        elif call.site not in self._derivatives and any(map(self._is_held, graph.leaves.values())):
            self._derivatives[call.site] = None

    def _is_held(self, tensor: Any) -> bool:
        return bool(self._leaves.of(tensor).trainers)

    def look_for_normals(self, call: Call, graph: Graph) -> None:
        """`torch.normal` keeps the graph, with a slope of zero. That matters if a network reads the draw."""
        for node in (node for node in graph.origins if name_of(node).startswith("NormalBackward")):
            above, site = graph.leading_to([node]), graph.origins[node].site
            beside = graph.reachable((child for each in above for child in graph.children(each)), above.__contains__)
            after = (beside - graph.reachable([node])) & graph.leaves.keys()
            if any(graph.leaves[leaf].dim() > 1 and self._is_held(graph.leaves[leaf]) for leaf in after):
                self._normals.setdefault(site, {"stack": site, "call": describe(call)})

    def through(self, call: Call, graph: Graph, top: list[Any]) -> None:
        for site, found in self._derivatives.items():
            self._derivatives[site] = found or {"stack": site, "call": describe(call)}
        while self._pending and self._pending[0].time < Clock.now - _OLDEST:
            self._pending.popleft()
        draws = [draw for draw in self._pending if draw.sources and draw.site not in self._scored]
        serials = {origin.serial for origin in graph.origins.values()} if draws else set()
        weighted = serials - {graph.origins[node].serial for node in top}
        for draw in draws:
            if draw.scores & weighted:
                self._scored.add(draw.site)
            elif draw.sources & serials and draw.site not in self._found:
                self._found[draw.site] = {"stack": draw.site, "call": describe(call)}

    def describe(self) -> dict[str, Any]:
        return {
            "samples": [found for site, found in self._found.items() if site not in self._scored],
            "derivatives": [
                found for site, found in self._derivatives.items() if found and site not in self._by_weights
            ],
            "normals": list(self._normals.values()),
        }


def _nodes_of(distribution: Any) -> Iterator[Any]:
    for value in vars(distribution).values():
        if isinstance(value, Distribution):
            yield from _nodes_of(value)
        elif isinstance(value, torch.Tensor) and value.grad_fn is not None:
            yield value.grad_fn
            # The distribution may have broadcast what it was given.
            yield from (child for child in Graph.children(value.grad_fn) if value._base is not None)
