"""Takes a loss apart into the terms that it was added up from."""

from __future__ import annotations

import re
from typing import Any

from .graph import Graph, name_of

_MOST_TERMS = 12
_COMBINES = re.compile(r"(Add|Sub|Mul|Div|Neg|Stack)Backward")
_SCALES = re.compile(r"(Mul|Div|Clone|ToCopy|View|Squeeze|Alias)Backward")


def terms(graph: Graph) -> list[Any]:
    return terms_of(graph.roots[0]) if graph.roots and graph.roots[0] in graph.origins else []


def terms_of(loss: Any) -> list[Any]:
    """Its node, and those that arithmetic made it from."""
    found = [loss]
    for node in found:
        if len(found) < _MOST_TERMS and _COMBINES.match(name_of(node)):
            found += [child for child in Graph.children(node)[:4] if child.next_functions]
    return found


def earlier_losses(graph: Graph, index: int) -> set[int]:
    """The backward calls whose whole loss is a term of this one. Marks this loss as that of call `index`."""
    found: set[int] = set()
    pending = [(root, True) for root in graph.roots[:1]]
    while pending:
        node, is_whole = pending.pop()
        origin, children = graph.origins.get(node), graph.children(node)
        if origin is None:
            continue
        if origin.loss_of not in (-1, index):
            found.add(origin.loss_of)
        elif name_of(node).startswith("Add") and origin.visitor < 0:
            pending += [(child, False) for child in set(children)]
        elif len(children) == 1 and _SCALES.match(name_of(node)):
            pending.append((children[0], is_whole))
        if is_whole:
            origin.loss_of = index
    return found


def divisors(graph: Graph) -> list[tuple[int, bool]]:
    """The whole numbers that terms of the loss are divided by, and whether that term has both old and new parts."""
    found = {node: count for node in terms(graph) if graph.origins[node].visitor < 0 and (count := _divisor(node))}
    if not found:
        return []
    old = {node for node, origin in graph.origins.items() if origin.visitor >= 0 and not graph.is_live_view(node)}
    above_old = graph.leading_to(old) if old else set()
    mixed = [
        each for each in above_old & found.keys() if graph.reachable([each], old.__contains__) & graph.leaves.keys()
    ]
    return [(count, node in mixed) for node, count in found.items()]


def _divisor(node: Any) -> int | None:
    is_quotient = name_of(node).startswith("Div")
    constants = [place for place, (child, _) in enumerate(node.next_functions) if child is None]
    if not name_of(node).startswith(("Div", "Mul")) or (is_quotient and constants == [0]):
        return None
    if not constants and len(node.next_functions) > 1:
        return None
    try:
        value = float(node._saved_self if constants == [0] else node._saved_other)
        count = value if is_quotient else 1 / value
        return round(count) if abs(count - round(count)) < 1e-4 else None
    except (AttributeError, ArithmeticError, RuntimeError, TypeError, ValueError):  # it is no single number
        return None
