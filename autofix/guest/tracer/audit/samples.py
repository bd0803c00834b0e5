"""Finds draws by `sample()` from a distribution that a loss trains, where no score function makes up for the cut."""

from __future__ import annotations

import sys
from collections import deque
from typing import Any, Iterator

import torch
from torch.distributions import Distribution

from ..boundary import Call, describe
from ..graph import Graph
from ..nodes import origin_of
from ..patching import wrap
from ..sites import Site, here, is_users

_MOST_PENDING = 64


class _Draw:
    def __init__(self, distribution: Any) -> None:
        self.site, self.identity = here(), id(distribution)
        self.sources = {origin_of(node).serial for node in _nodes_of(distribution)}
        self.scores: set[int] = set()


class Samples:
    def __init__(self) -> None:
        self._pending: deque[_Draw] = deque(maxlen=_MOST_PENDING)
        self._found: dict[Site, dict[str, Any]] = {}
        self._scored: set[Site] = set()
        for kind in vars(torch.distributions).values():
            if isinstance(kind, type) and issubclass(kind, Distribution):
                for name in {"sample", "log_prob"} & vars(kind).keys():
                    wrap(kind, name, getattr(self, "_" + name))

    def _sample(self, real: Any, distribution: Any, *args: Any, **kwargs: Any) -> Any:
        if distribution.has_rsample and torch.is_grad_enabled() and is_users[sys._getframe(2).f_code.co_filename]:
            self._pending.append(_Draw(distribution))
        return real(distribution, *args, **kwargs)

    def _log_prob(self, real: Any, distribution: Any, *args: Any, **kwargs: Any) -> Any:
        result = real(distribution, *args, **kwargs)
        for draw in self._pending:
            if draw.identity == id(distribution) and result.grad_fn is not None:
                draw.scores.add(origin_of(result.grad_fn).serial)
        return result

    def through(self, call: Call, graph: Graph, top: list[Any]) -> None:
        draws = [draw for draw in self._pending if draw.sources and draw.site not in self._scored]
        serials = {origin.serial for origin in graph.origins.values()} if draws else set()
        weighted = serials - {graph.origins[node].serial for node in top}
        for draw in draws:
            if draw.scores & weighted:
                self._scored.add(draw.site)
            elif draw.sources & serials and draw.site not in self._found:
                self._found[draw.site] = {"stack": draw.site, "call": describe(call)}

    def describe(self) -> list[dict[str, Any]]:
        return [found for site, found in self._found.items() if site not in self._scored]


def _nodes_of(distribution: Any) -> Iterator[Any]:
    for value in vars(distribution).values():
        if isinstance(value, Distribution):
            yield from _nodes_of(value)
        elif isinstance(value, torch.Tensor) and value.grad_fn is not None:
            yield value.grad_fn
            # The distribution may have broadcast what it was given.
            yield from (child for child in Graph.children(value.grad_fn) if value._base is not None)
