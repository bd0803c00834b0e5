"""What the value comes from that a statement tries to write into a leaf."""

from __future__ import annotations

from dataclasses import dataclass

from autofix.flow.dataflow import Dataflow
from autofix.flow.slices import inputs
from autofix.model.flow import Use

_MOST_USES = 2000


@dataclass(frozen=True)
class Written:
    carries_gradient: bool = False
    """It has a graph that leads to another leaf than the one written to."""
    is_a_gradient: bool = False
    """It is computed from a gradient, so that the write is an update."""
    is_differentiable: bool = False
    """That gradient has a graph of its own, as in the inner loop of meta-learning."""
    is_from_trained: bool = False
    """It comes from parameters that an optimizer holds, and the leaf itself has none, as in a weight average."""


def written_into(flow: Dataflow, target: Use) -> Written:
    given = [use for use in target.event.uses if not use.around and use.value.storage != target.value.storage]
    sources, live = _behind(flow, given, False), _behind(flow, given, True)
    leaves = [use.value for use in live if use.value.kind in ("tensor", "module") and not use.value.nodes]
    gradients = [use for use in sources if _is_a_gradient(use)]
    return Written(
        carries_gradient=any(leaf.storage != target.value.storage for leaf in leaves),
        is_a_gradient=bool(gradients),
        is_differentiable=any(use.value.nodes for use in gradients),
        is_from_trained=not target.value.optimizers
        and any(part.value.optimizers for use in given for part in use.with_parts()),
    )


def _is_a_gradient(use: Use) -> bool:
    is_returned = use.form == "call" and use.event.has("backward")
    is_read = use.form == "attribute" and use.name == "grad" and any(part.value.kind == "tensor" for part in use.parts)
    return is_returned or is_read


def _behind(flow: Dataflow, starts: list[Use], only_live: bool) -> list[Use]:
    found, seen = list[Use](), set[Use]()
    pending = list(starts)
    while pending and len(seen) < _MOST_USES:
        use = pending.pop()
        if use not in seen and (not only_live or use.value.is_live or use.value.kind == "module"):
            seen.add(use)
            found.append(use)
            is_leaf = use.value.kind == "module" or (
                use.value.is_live and not use.value.nodes and use.value.shape == ()
            )
            pending += [] if is_leaf or _is_a_gradient(use) else inputs(flow, use)
    return found
