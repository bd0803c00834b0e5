"""Follows a loss back through the recorded flow to the expressions at which its gradient ends."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

from autofix.flow.dataflow import Dataflow
from autofix.flow.slices import inputs, members
from autofix.model.flow import Event, Use, Value
from autofix.model.graph import Stack

Cause = Literal["mode", "derivative", "operation"]
Test = Callable[[Use], bool]

_SHAPE_ONLY = re.compile(r"size|dim|numel|nelement|len|new(_\w+)?|\w+_(like|as)")
"""These take a tensor's form and not its values."""


@dataclass(frozen=True)
class End:
    """An expression that takes something with a gradient and gives something without."""

    use: Use
    cause: Cause
    later: tuple[Use, ...]
    """The marked expressions that its value then goes through, on the way to the loss."""

    @property
    def is_a_stop(self) -> bool:
        """It has no other use than to stop a gradient."""
        return self.cause == "mode" or self.use.callee == "detach"


def ends_behind(flow: Dataflow, call: Event, is_marked: Test, stops: Test = lambda _: False) -> list[End]:
    return ends_from(flow, _differentiated(call), is_marked, stops)


def ends_from(flow: Dataflow, starts: Iterable[Use], is_marked: Test, stops: Test = lambda _: False) -> list[End]:
    found: list[End] = []
    seen: set[tuple[Use, Value | None]] = set()
    pending: list[tuple[Use, Value | None, tuple[Use, ...]]] = [(use, None, ()) for use in starts]
    while pending:
        use, wanted, later = pending.pop()
        if (use, wanted) in seen or stops(use):
            continue
        seen.add((use, wanted))
        earlier = members(flow, use, wanted)
        if _SHAPE_ONLY.fullmatch(use.callee) and not use.value.is_live:
            earlier = [(other, member) for other, member in earlier if not other.value.is_live]
        if not _loses_it(use, [other for other, _ in earlier]):
            pending += [(other, member, (*later, use) if is_marked(use) else later) for other, member in earlier]
        elif all(end.use is not use for end in found):
            found.append(End(use, _cause(use), later))
    return sorted(found, key=lambda end: end.use.order)


def _cause(use: Use) -> Cause:
    if use.form != "attribute" and not use.event.records:
        return "mode"
    has_differentiated = use.event.has("backward")
    is_derivative = use.form == "call" and (use.value.kind == "container" or use.callee in ("jacobian", "hessian"))
    return "derivative" if has_differentiated and is_derivative else "operation"


def _differentiated(call: Event) -> list[Use]:
    """Without the tensors that it is differentiated by, if the loss itself has no graph."""
    outermost = [use for use in call.uses if not use.around]
    has_returned = call.has("backward")
    given = [part for use in outermost for part in (use.parts if has_returned else [use])]
    given = [use for use in given if use.value.kind in ("tensor", "container")]
    return given[:1] if given and not given[0].value.nodes else given


def _loses_it(use: Use, earlier: list[Use]) -> bool:
    if use.value.nodes or use.source or use.form not in ("call", "operation", "attribute", "item"):
        return False
    if use.form == "attribute" and use.value.kind != "tensor":  # a shape or a device
        return False
    if use.form == "call" and use.value.kind in ("none", "other", "text", "code"):  # such as `append` and `zip`
        return False
    is_library = all(other.event is use.event for other in earlier)
    is_trained = any(other.value.kind == "module" and other.value.optimizers for other in earlier)
    is_drawn = use.form == "call" and use.value.kind == "tensor" and (use.draws or use.callee == "sample")
    takes_gradient = any(other.value.is_live and (other.value.shape is not None or is_drawn) for other in earlier)
    runs_network = (is_trained or use.event.has("runs")) and not use.event.records
    takes_gradient |= (
        is_trained and use.callee in ("state_dict", "checkpoint", "checkpoint_sequential") and not use.value.is_live
    )
    return is_library and (takes_gradient or (runs_network and use.form == "call" and use.value.kind == "tensor"))


def missing_gradient(flow: Dataflow, stack: Stack, time: int) -> Use | None:
    """The read of `.grad` that gave the failing statement a None."""
    event = flow.running(stack, time) if stack else None
    pending, seen = [use for use in (event.uses if event else ()) if use.value.kind == "none"], set[Use]()
    while pending:
        use = pending.pop()
        if use.form == "attribute" and use.name == "grad" and use.parts and use.parts[0].value.kind == "tensor":
            return use
        seen.add(use)
        pending += [other for other in inputs(flow, use) if other.value.kind == "none" and other not in seen]
    return None
