"""Reports autograd's errors, wherever they surface."""

from __future__ import annotations

import sys
import threading
import traceback
from types import FrameType
from typing import TYPE_CHECKING, Any

from . import causes
from .boundary import Call, describe
from .errors import classify, fault_behind, hint
from .graph import Graph
from .nodes import origin_of
from .patching import wrap
from .sites import Site, is_third_party, is_users, position, site_of, user_frames
from .snapshot import snapshot

if TYPE_CHECKING:
    from .recorder import Recorder

_AT_ONCE = ("overwritten", "freed", "no-graph", "unmarked", "leaf-write", "view-write", "numpy", "non-scalar")
"""In a backward call these end the run, even if the script would catch them."""


class Faults:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._stale_sites: set[Site] = set()
        self._failing: Site | None = None
        self._in_engine: tuple[int, Call | None, dict[str, Any]] = 0, None, {}
        """The last error of a backward call, by its id, with what the graph showed."""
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
        if recorder.skimmer:
            recorder.skimmer.notice(graph)
        fields = snapshot(graph, frames, recorder, probe)
        recorder.facts.write("graph", {"call": call and describe(call), **fields})

    def write_fault(self, symptom: str, site: Site, **details: Any) -> None:
        recorder = self._recorder
        recorder.facts.release()
        fields = {"symptom": symptom, "site": site, "backward": recorder.updates.backwards}
        if recorder.skimmer:
            fields["blurred_since"] = recorder.skimmer.blurred_since()
        recorder.facts.write("fault", {**fields, "counts": list(recorder.updates.counts.items()), **details})

    def in_backward(self, error: RuntimeError, call: Call, graph: Graph, inputs: Any, nested: bool) -> None:
        symptom, _ = classify(error) or ("", "")
        if symptom in _AT_ONCE:
            self.write_graph(graph, call, probe=True)
            self.write_fault(symptom, call.site, message=str(error), nested=nested)
            self._recorder.stop("fault")
        if symptom and not nested:
            details = causes.unused_inputs(graph, inputs) if symptom == "unused-input" else {}
            self._in_engine = id(error), call, details or {"suspects": causes.failed_node(graph)}

    def surfaced(self, shown: BaseException | None) -> None:
        if found := fault_behind(shown):
            self._report_raised(*found)

    def crashed(self, error: BaseException) -> None:
        """Its text may hold the user's data, so only its place is written."""
        recorder, symptom = self._recorder, hint(error)
        if symptom and error.__traceback__ and recorder.audit:
            site = site_of((frame.f_code, offset) for frame, offset in steps_of(error))
            updates, since = recorder.updates, max(recorder.audit.finite.last_good - 1, 0)
            fields = {"symptom": symptom, "site": site, "backward": updates.backwards, "since": since}
            recorder.facts.write("hint", {**fields, "counts": list(updates.counts.items())})

    def _report_raised(self, error: BaseException, symptom: str, reason: str) -> None:
        steps = steps_of(error)
        frames = [frame for frame, _ in steps if is_users[frame.f_code.co_filename]]
        details, graph = details_of(error, symptom, reason)
        identity, call, seen = self._in_engine
        call, seen = (call, seen) if identity == id(error) else (None, {})
        self.write_graph(graph, call, frames=frames)
        self.write_fault(symptom, site_of((frame.f_code, offset) for frame, offset in steps), **{**details, **seen})
        self._recorder.stop("fault")


def details_of(error: BaseException, symptom: str, reason: str) -> tuple[dict[str, Any], Graph]:
    """What its frames show, and the graph of the tensors that it is about."""
    steps = steps_of(error)
    details: dict[str, Any] = {"message": str(error), "reason": reason}
    for frame, offset in reversed(steps):
        if is_users[frame.f_code.co_filename]:
            break
        if is_third_party(frame.f_code.co_filename):
            details.setdefault("library", position(frame.f_code, offset))
    details["in_forward"] = any(frame.f_code.co_name == "_call_impl" for frame, _ in steps)
    suspects = causes.tensors_behind(symptom, [frame for frame, _ in steps])
    details["suspects"] = [origin_of(tensor.grad_fn).site for tensor in suspects]
    if symptom == "overwritten":  # inside `torch.func`
        details["suspects"] = causes.failed_node(Graph([]))
    return details, Graph(suspects)


def steps_of(error: BaseException) -> list[tuple[FrameType, int]]:
    """The frames that were running when it was raised, outermost first, each with its instruction."""
    trace: Any = error.__traceback__
    steps = [(frame, frame.f_lasti) for frame in user_frames(trace.tb_frame.f_back)]
    while trace is not None:
        steps.append((trace.tb_frame, trace.tb_lasti))
        trace = trace.tb_next
    return steps
