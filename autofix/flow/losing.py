"""Follows a loss back through the recorded flow to the expressions at which its gradient ends."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from autofix.flow.dataflow import Dataflow
from autofix.flow.slices import inputs
from autofix.model.flow import Event, Use

Cause = Literal["mode", "derivative", "operation"]


@dataclass(frozen=True)
class End:
    """An expression that takes something with a gradient and gives something without."""

    use: Use
    cause: Cause
    later: tuple[Use, ...]
    """The marked expressions that its value then goes through, on the way to the loss."""


def ends_behind(flow: Dataflow, call: Event, is_marked: Callable[[Use], bool]) -> list[End]:
    found: list[End] = []
    seen: set[Use] = set()
    pending = [(use, tuple[Use, ...]()) for use in _differentiated(call)]
    while pending:
        use, later = pending.pop()
        if use in seen:
            continue
        seen.add(use)
        earlier = inputs(flow, use)
        if _loses_it(use, earlier):
            found.append(End(use, _cause(use), later))
        else:
            pending += [(other, (*later, use) if is_marked(use) else later) for other in earlier]
    return sorted(found, key=lambda end: end.use.order)


def _cause(use: Use) -> Cause:
    if use.form != "attribute" and not use.event.records:
        return "mode"
    return (
        "derivative" if use.form == "call" and any(kind == "backward" for kind, _ in use.event.effects) else "operation"
    )


def _differentiated(call: Event) -> list[Use]:
    """Without the tensors that it is differentiated by, if the loss itself has no graph."""
    outermost = [use for use in call.uses if not use.around]
    has_returned = any(kind == "backward" for kind, _ in call.effects)
    given = [part for use in outermost for part in (use.parts if has_returned else [use])]
    given = [use for use in given if use.value.kind in ("tensor", "container")]
    return given[:1] if given and not given[0].value.nodes else given


def _loses_it(use: Use, earlier: list[Use]) -> bool:
    if use.value.nodes or use.source or use.form not in ("call", "operation", "attribute", "item"):
        return False
    if use.form == "attribute" and use.value.kind != "tensor":  # a shape or a device
        return False
    is_library = all(other.event is use.event for other in earlier)
    is_trained = any(other.value.kind == "module" and other.value.optimizers for other in earlier)
    takes_gradient = any(other.value.is_live and other.value.shape is not None for other in earlier)
    runs_network = (is_trained or any(kind == "runs" for kind, _ in use.event.effects)) and not use.event.records
    return is_library and (takes_gradient or (runs_network and use.form == "call" and use.value.kind == "tensor"))
