"""Walks the autograd graph below some tensors."""

from __future__ import annotations

import functools
import re
from typing import Any, Callable, Collection, Iterable

from .nodes import Origin, origin_of

_VIEW = re.compile(
    r"(T|Transpose|Permute|View|UnsafeView|Slice|Select|Squeeze|Unsqueeze|Expand|AsStrided|Alias|Diagonal|Unfold"
    r"|ReshapeAlias|Split|SplitWithSizes|Unbind|ViewAsReal|ViewAsComplex)Backward\d*$"
)


def name_of(node: Any) -> str:
    return type(node).__name__


def is_view(node: Any) -> bool:
    return _names_a_view(type(node).__name__)


@functools.lru_cache(maxsize=None)
def _names_a_view(name: str) -> bool:
    return bool(_VIEW.match(name))


def node_of(root: Any) -> Any:
    """The node of a tensor or of a `GradientEdge`."""
    return getattr(root, "grad_fn", None) or getattr(root, "node", None)


class Graph:
    """Holds its nodes alive, so it must not outlive the backward call that it describes."""

    def __init__(self, roots: Iterable[Any]) -> None:
        self.roots = [node for node in map(node_of, roots) if node is not None]
        self.origins: dict[Any, Origin] = {}
        self._edges: dict[Any, list[Any]] | None = None
        self.leaves: dict[Any, Any] = {}
        """The tensor of each node that accumulates a gradient."""
        origins, leaves, pending = self.origins, self.leaves, list(self.roots)
        while pending:
            node = pending.pop()
            if node is None or node in origins:
                continue
            edges = node.next_functions
            if not edges and hasattr(node, "variable"):
                leaves[node] = node.variable
                continue
            origins[node] = origin_of(node)
            for child, _ in edges:
                pending.append(child)

    @staticmethod
    def children(node: Any) -> list[Any]:
        return [child for child, _ in node.next_functions if child is not None]

    def bottom_up(self) -> list[Any]:
        """The inner nodes, each after all that it was computed from."""
        return list(self._bottom_up())

    def _bottom_up(self) -> dict[Any, list[Any]]:
        """With their children."""
        if self._edges is None:
            self._edges, seen = {}, set()
            pending: list[tuple[Any, list[Any] | None]] = [(root, None) for root in self.roots]
            while pending:
                node, children = pending.pop()
                if children is not None:
                    self._edges[node] = children
                elif node in self.origins and node not in seen:
                    seen.add(node)
                    children = self.children(node)
                    pending.append((node, children))
                    pending += [(child, None) for child in children]
        return self._edges

    def leading_to(self, targets: Iterable[Any]) -> set[Any]:
        """The inner nodes that were computed from any of these nodes."""
        wanted = set(targets)
        found: set[Any] = set()
        for node, children in self._bottom_up().items():
            if not (found.isdisjoint(children) and wanted.isdisjoint(children)):
                found.add(node)
        return found

    def work_for(self, inputs: Any) -> tuple[dict[Any, Any], Collection[Any]]:
        """The leaves that a backward call with these `inputs` gives a gradient, and the nodes that it runs."""
        if not inputs:
            return self.leaves, self.origins.keys()
        wanted = set(map(id, inputs))
        targets = {node: tensor for node, tensor in self.leaves.items() if id(tensor) in wanted}
        return targets, self.leading_to([*targets, *map(node_of, inputs)])

    def reachable(self, starts: Iterable[Any], blocked: Callable[[Any], bool] = lambda node: False) -> set[Any]:
        seen, pending = set(), list(starts)
        while pending:
            node = pending.pop()
            if node not in seen and not blocked(node):
                seen.add(node)
                pending.extend(self.children(node))
        return seen

    def is_live_view(self, node: Any) -> bool:
        """Whether the node only views a leaf, and so follows it through every update."""
        while node in self.origins:
            children = self.children(node) if is_view(node) else ()
            if len(children) != 1:
                return False
            node = children[0]
        return True
