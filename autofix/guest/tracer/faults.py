"""Reports autograd's errors, wherever they surface."""

from __future__ import annotations

import sys
import threading
import traceback
from types import FrameType
from typing import TYPE_CHECKING, Any, Iterator

import torch

from .boundary import Call, describe
from .graph import Graph
from .nodes import origin_of
from .patching import wrap
from .sites import Site, is_third_party, is_users, position, site_of, user_frames
from .snapshot import snapshot

if TYPE_CHECKING:
    from .recorder import Recorder

_SYMPTOMS = (
    ("modified by an inplace operation", "overwritten"),
    ("through the graph a second time", "freed"),
    ("does not require grad and does not have a grad_fn", "no-graph"),
    ("of the differentiated Tensors does not require grad", "unmarked"),
    ("leaf Variable that requires grad is being used in an in-place", "leaf-write"),
    ("leaf Variable that requires grad has been used in an in-place", "leaf-write"),
    ("is a view and is being modified inplace", "view-write"),
    ("is a view and its base or another view of its base has been modified", "view-write"),
    ("A view was created in no_grad mode and is being modified inplace", "view-write"),
    ("out=... arguments don't support automatic differentiation", "out-write"),
    ("can't optimize a non-leaf Tensor", "non-leaf"),
    ("Can't call numpy() on Tensor that requires grad", "numpy"),
    ("implicitly created only for scalar outputs", "non-scalar"),
)


def _symptom(error: BaseException) -> str | None:
    if not isinstance(error, (RuntimeError, ValueError)):
        return None
    return next((symptom for words, symptom in _SYMPTOMS if words in str(error)), None)


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


class Faults:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._stale_sites: set[Site] = set()
        self._failing: Site | None = None
        # Errors raised outside a backward call count once they are shown: a script may catch one on purpose.
        wrap(threading, "excepthook", self._thread_died)
        wrap(sys, "excepthook", self._formatted_by_hook)
        wrap(traceback.TracebackException, "__init__", self._formatted)

    def _thread_died(self, hook: Any, details: Any) -> None:
        self.surfaced(details.exc_value)
        hook(details)

    def _formatted_by_hook(self, hook: Any, kind: Any, error: Any, trace: Any) -> None:
        self.surfaced(error)
        hook(kind, error, trace)

    def _formatted(self, init: Any, summary: Any, *args: Any, **kwargs: Any) -> None:
        self.surfaced(args[1] if len(args) > 1 else kwargs.get("exc_value"))
        init(summary, *args, **kwargs)

    def before_engine(self, call: Call, graph: Graph) -> None:
        plan = self._recorder.plan
        first_stale = call.stale and not plan.lenient and call.site not in self._stale_sites
        if first_stale:
            self._stale_sites.add(call.site)
        if call.index == plan.fault:
            self._failing = call.site
        elif plan.repeats and call.site is self._failing:
            plan.repeats -= 1
            plan.snapshots.add(call.index)
        if first_stale or call.index in plan.snapshots:
            plan.snapshots.discard(call.index)  # a nested call has the same number
            self.write_graph(graph, call)

    def write_graph(self, graph: Graph, call: Call | None = None, frames: Any = None, probe: bool = False) -> None:
        recorder = self._recorder
        frames = user_frames(sys._getframe()) if frames is None else frames
        fields = snapshot(graph, frames, recorder, probe)
        recorder.facts.write("graph", {"call": call and describe(call), **fields})

    def write_fault(self, symptom: str, site: Site, **details: Any) -> None:
        recorder = self._recorder
        recorder.facts.release()
        fields = {"symptom": symptom, "site": site, "backward": recorder.updates.backwards}
        recorder.facts.write("fault", {**fields, "counts": list(recorder.updates.counts.items()), **details})

    def in_backward(self, error: RuntimeError, call: Call, graph: Graph, nested: bool) -> None:
        symptom = _symptom(error)
        if symptom is None:
            return
        self.write_graph(graph, call, probe=True)
        self.write_fault(symptom, call.site, message=str(error), nested=nested)
        self._recorder.stop("fault")

    def surfaced(self, shown: BaseException | None) -> None:
        for error in reversed(list(_chain(shown))):
            symptom = _symptom(error)
            if symptom and error.__traceback__ and "Traceback (most recent" not in str(error):
                self._report_raised(symptom, error)

    def _report_raised(self, symptom: str, error: BaseException) -> None:
        trace: Any = error.__traceback__
        steps = [(frame, frame.f_lasti) for frame in user_frames(trace.tb_frame.f_back)]
        while trace is not None:
            steps.append((trace.tb_frame, trace.tb_lasti))
            trace = trace.tb_next
        frames = [frame for frame, _ in steps if is_users[frame.f_code.co_filename]]
        details: dict[str, Any] = {"message": str(error)}
        for frame, offset in reversed(steps):
            if is_users[frame.f_code.co_filename]:
                break
            if is_third_party(frame.f_code.co_filename):
                details.setdefault("library", position(frame.f_code, offset))
        details["in_forward"] = any(frame.f_code.co_name == "_call_impl" for frame, _ in steps)
        suspects = _non_leaves(steps[-1][0]) if symptom == "non-leaf" else []
        details["suspects"] = [origin_of(tensor.grad_fn).site for tensor in suspects]
        self.write_graph(Graph(suspects), frames=frames)
        self.write_fault(symptom, site_of((frame.f_code, offset) for frame, offset in steps), **details)
        self._recorder.stop("fault")


def _non_leaves(add_param_group: FrameType) -> list[Any]:
    handed = add_param_group.f_locals.get("param_group", {}).get("params", [])
    return [tensor for tensor in handed if isinstance(tensor, torch.Tensor) and tensor.grad_fn is not None]
