"""Walks the autograd graph below some tensors."""

from __future__ import annotations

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
    return bool(_VIEW.match(name_of(node)))


def node_of(root: Any) -> Any:
    """The node of a tensor or of a `GradientEdge`."""
    return getattr(root, "grad_fn", None) or getattr(root, "node", None)


class Graph:
    """Holds its nodes alive, so it must not outlive the backward call that it describes."""

    def __init__(self, roots: Iterable[Any]) -> None:
        self.roots = [node for node in map(node_of, roots) if node is not None]
        self.origins: dict[Any, Origin] = {}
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
        order, seen = [], set()
        pending = [(root, False) for root in self.roots]
        while pending:
            node, expanded = pending.pop()
            if expanded:
                order.append(node)
            elif node in self.origins and node not in seen:
                seen.add(node)
                pending.append((node, True))
                pending.extend((child, False) for child in self.children(node))
        return order

    def leading_to(self, targets: Iterable[Any]) -> set[Any]:
        """The inner nodes that were computed from any of these nodes."""
        wanted, found = set(targets), set()
        for node in self.bottom_up():
            if any(child in wanted or child in found for child in self.children(node)):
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
            children = self.children(node)
            if len(children) != 1 or not is_view(node):
                return False
            node = children[0]
        return True
