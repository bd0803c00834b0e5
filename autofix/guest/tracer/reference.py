"""Runs the unedited program so that autograd does not object: what it then computes is what it meant."""

from __future__ import annotations

import contextlib
import sys
import threading
from typing import TYPE_CHECKING, Any, ContextManager

import torch

from . import devices, interventions, views
from .boundary import Call
from .graph import Graph
from .nodes import Clock
from .patching import wrap
from .saved import Copies, Saved
from .sites import Site, here
from .watch import Watch

if TYPE_CHECKING:
    from .recorder import Recorder


class Reference:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._plan = recorder, recorder.plan
        self._thread = threading.local()
        self._copies = Copies(recorder.leaves, self._plan.audit)
        self._audited: set[Site] = set()
        self._watch = Watch(recorder) if self._plan.watch else None
        wrap(threading.Thread, "start", self._start_thread)
        for name in ("numpy", "__array__"):
            wrap(torch.Tensor, name, self._to_numpy)
        wrap(torch.Tensor, "__deepcopy__", _copy_detached)
        if self._plan.slice_views:
            views.install(recorder.facts)
        for name in self._plan.copy_out:
            if hasattr(torch, name):
                wrap(torch, name, _copy_out)
        if hasattr(torch._C._autograd, "_saved_tensors_hooks_disable"):
            wrap(torch._C._autograd, "_saved_tensors_hooks_disable", self._step_aside)
            wrap(torch._C._autograd, "_saved_tensors_hooks_enable", self._step_back)
        # Compiled code that reuses its saved buffers refuses to retain its graph.
        with contextlib.suppress(KeyError, AttributeError):
            sys.modules["torch._functorch.config"].donated_buffer = False  # type: ignore[attr-defined]
        self.follow_pace()

    def follow_pace(self) -> None:
        self._clone_saved_tensors(Clock.hooked)

    def _clone_saved_tensors(self, wanted: bool) -> None:
        """Saved-tensor hooks belong to a thread, so each thread that trains enters them itself."""
        hooks = getattr(self._thread, "hooks", None)
        if wanted and hooks is None:
            hooks = torch.autograd.graph.saved_tensors_hooks(self._pack, self._unpack)
            hooks.__enter__()
        elif hooks is not None and not wanted:
            hooks.__exit__()
        self._thread.hooks = hooks if wanted else None

    def _start_thread(self, start: Any, thread: Any) -> None:
        def run(real: Any) -> None:
            self.follow_pace()
            real()

        wrap(thread, "run", run)
        start(thread)

    def _step_aside(self, disable: Any, *args: Any) -> None:
        # torch.func refuses to run under saved-tensor hooks.
        self._clone_saved_tensors(False)
        disable(*args)

    def _step_back(self, enable: Any) -> None:
        enable()
        self.follow_pace()

    def _pack(self, tensor: Any) -> Any:
        if devices.is_capturing():
            return tensor.detach()
        saved = self._copies.save(tensor)
        if self._watch:
            self._watch.consider(saved, tensor)
        return saved

    def _unpack(self, saved: Any) -> Any:
        if not isinstance(saved, Saved):
            return saved
        call = self._recorder.boundary.current
        if saved.was_overwritten():
            if call is not None and saved.leaf is not None:
                call.needs.update(trainer.number for trainer in saved.leaf.trainers)
            if self._watch:
                self._watch.needed(saved)
        elif saved.site is not None and saved.site not in self._audited and saved.differs():
            self._audited.add(saved.site)
            self._recorder.facts.write("hidden-write", {"site": saved.site})
        value = saved.value()
        if call is not None and not call.retains:
            self._copies.freed(saved)
        return value

    def applied(self, call: Call, graph: Graph, creates_graph: bool) -> ContextManager[None]:
        return interventions.applied(self._recorder, call, graph, creates_graph)

    def _to_numpy(self, real: Any, tensor: Any, *args: Any, **kwargs: Any) -> Any:
        value = tensor.detach().cpu() if tensor.requires_grad else tensor
        if self._plan.nudged and tensor.requires_grad and here().lines() == self._plan.nudged:
            value = value * 1.125 + 0.125
        return real(value, *args, **kwargs)


def _copy_detached(real: Any, tensor: Any, memo: Any) -> Any:
    return real(tensor, memo) if tensor.is_leaf else tensor.detach().clone()


def _copy_out(real: Any, *args: Any, out: Any = None, **kwargs: Any) -> Any:
    result = real(*args, **kwargs)
    if out is None:
        return result
    return (out if out.shape == result.shape else out.resize_(result.shape)).copy_(result)
