"""Finds summands of a loss that have no graph and are no plain constants, or that reach only some optimizers."""

from __future__ import annotations

import re
import sys
from typing import Any

import torch

from ..boundary import Call, describe
from ..graph import Graph, name_of
from ..leaves import Leaves
from ..nodes import Clock, origin_of
from ..patching import Patches
from ..sites import Site, is_users
from ..sketch import UNREADABLE

_LINEAR = re.compile(
    r"(Add|Sub|Rsub|Neg|Mean|Sum|Stack|Cat|Clone|ToCopy|View|UnsafeView|ReshapeAlias|Squeeze|Unsqueeze|Expand|Alias)Backward"
)
_JOINS = re.compile(r"(Add|Sub|Rsub|Stack|Cat)Backward")
_LISTED = ("Stack", "Cat")
"""No operator shows what these are given."""
_OPERATORS = ("__add__", "__radd__", "__iadd__", "__sub__", "__rsub__", "__isub__")
_LARGEST_TOP = 256
_SIGHTINGS = 3
_MOST_WAITING = 32
"""Backward calls for which the operators stay wrapped, in wait for a place to run again."""


def linear_top(graph: Graph) -> list[Any]:
    """The nodes that the loss is a weighted sum of. A constant that is added there changes no gradient."""
    top = [root for root in graph.roots[:1] if root in graph.origins]
    seen = set(top)
    for node in top:
        if len(top) < _LARGEST_TOP:
            new = [child for child in _linear_in(node) if child in graph.origins and child not in seen]
            seen.update(new)
            top += dict.fromkeys(new)
    return top


def _linear_in(node: Any) -> list[Any]:
    name, children = name_of(node), [child for child, _ in node.next_functions]
    if _LINEAR.match(name):
        return children
    if not name.startswith(("MulBackward", "DivBackward")):
        return []
    found = children[:1] if len(children) == 1 or _is_one_number(node, "other") else []
    return found + (children[1:] if name.startswith("Mul") and children[1:] and _is_one_number(node, "self") else [])


def _is_one_number(node: Any, operand: str) -> bool:
    try:
        # Unpacking it could run a checkpoint again.
        if getattr(getattr(node, "_raw_saved_" + operand), "unpack_hook", None):
            return False
        return bool(getattr(node, "_saved_" + operand).numel() == 1)
    except (AttributeError, RuntimeError):
        return False


def _has_constant(node: Any) -> bool:
    edges = node.next_functions
    return bool(_JOINS.match(name_of(node))) and (
        name_of(node).startswith("Rsub") or any(child is None for child, _ in edges)
    )


class Summands:
    def __init__(self, leaves: Leaves) -> None:
        self._leaves = leaves
        self._found: dict[tuple[Site, Site], dict[str, Any]] = {}
        """By the places of the backward call and of the sum."""
        self._watched: set[tuple[Site, Site]] = set()
        self._values: dict[Site, dict[int, float]] = {}
        """For the places that are being watched: by the clock, the sum of the constants that were added."""
        self._tensors: set[Site] = set()
        self._operators = Patches()
        self._until = 0

    def through(self, call: Call, graph: Graph, top: list[Any]) -> None:
        joins = {graph.origins[node].site: node for node in top if _JOINS.match(name_of(node))}
        new = {site: node for site, node in joins.items() if (call.site, site) not in self._found}
        reaches = self._reaches(graph) if new else {}
        for site, node in new.items():
            feeds = {reaches[child] for child in graph.children(node)} - {reaches[graph.roots[0]]}
            self._found[call.site, site] = {
                "stack": site,
                "call": describe(call),
                "term_stacks": list({graph.origins[each].site for each in top}),
                "feeds": list(map(sorted, feeds)),
                "varies": False,
            }
        for node in filter(_has_constant, top):
            site = graph.origins[node].site
            if (call.site, site) not in self._watched:
                self._watched.add((call.site, site))
                self._values[site], self._until = {}, call.index + _MOST_WAITING
                self._found[call.site, site].update(call=describe(call), varies=name_of(node).startswith(_LISTED))
        for site, values in list(self._values.items()):
            if (call.site, site) in self._found:
                self._found[call.site, site]["varies"] |= len(set(values.values())) > 1 or site in self._tensors
                if len(values) < _SIGHTINGS:  # an update by hand is known only from the second call on
                    self._found[call.site, site]["call"] = describe(call)
            if len(values) >= _SIGHTINGS or call.index > self._until:
                del self._values[site]
        if not self._values:
            self._operators.undo()
        elif not self._operators:
            for name in _OPERATORS:
                self._operators.wrap(torch.Tensor, name, self._operate)

    def _reaches(self, graph: Graph) -> dict[Any, frozenset[int]]:
        """By node: the optimizers whose parameters lie behind it."""
        found = {
            node: frozenset(trainer.number for trainer in self._leaves.of(tensor).trainers)
            for node, tensor in graph.leaves.items()
        }
        for node in graph.bottom_up():
            found[node] = frozenset().union(*(found[child] for child in graph.children(node)))
        return found

    def _operate(self, real: Any, left: Any, right: Any) -> Any:
        """An `Add` node does not keep its operands."""
        is_own = is_users[sys._getframe(2).f_code.co_filename]
        constants = [each for each in (left, right) if not getattr(each, "requires_grad", False)] if is_own else []
        amount = _amount(constants[0]) if len(constants) == 1 else None
        result = real(left, right)
        if amount is not None and getattr(result, "grad_fn", None) is not None:
            values = self._values.get(origin_of(result.grad_fn).site)
            if values is not None:
                values[Clock.now] = values.get(Clock.now, 0.0) + amount
                # A tensor is suspect even if it stands still: the weights behind it may do so for that very reason.
                if amount and isinstance(constants[0], torch.Tensor):
                    self._tensors.add(origin_of(result.grad_fn).site)
        return result

    def describe(self) -> list[dict[str, Any]]:
        return [found for found in self._found.values() if found["varies"] or found["feeds"]]


def _amount(value: Any) -> float | None:
    try:
        return float(value.sum() if isinstance(value, torch.Tensor) else value)
    except UNREADABLE:
        return None
