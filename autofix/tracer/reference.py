"""Runs the unedited program so that autograd does not object: what it then computes is what it meant."""

from __future__ import annotations

import contextlib
import sys
import threading
from typing import TYPE_CHECKING, Any, Iterator

import torch
from torch.nn import functional

from . import views
from .boundary import Call
from .graph import Graph, name_of
from .nodes import Clock
from .patching import wrap
from .saved import Copies, Saved
from .watch import Watch

if TYPE_CHECKING:
    from .recorder import Recorder


class Reference:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._plan = recorder, recorder.plan
        self._thread = threading.local()
        self._copies = Copies(recorder.leaves)
        self._watch = Watch(recorder) if self._plan.watch else None
        wrap(threading.Thread, "start", self._start_thread)
        for name in ("numpy", "__array__"):
            wrap(torch.Tensor, name, lambda real, tensor, *args, **kwargs: real(tensor.detach(), *args, **kwargs))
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
        saved = self._copies.save(tensor)
        if self._watch:
            self._watch.consider(saved, tensor)
        return saved

    def _unpack(self, saved: Saved) -> Any:
        if saved.was_overwritten():
            call = self._recorder.boundary.current
            if call is not None and saved.leaf is not None:
                call.needs.update(trainer.number for trainer in saved.leaf.trainers)
            if self._watch:
                self._watch.needed(saved)
        return saved.value()

    @contextlib.contextmanager
    def shaping(self, call: Call, graph: Graph, creates_graph: bool) -> Iterator[None]:
        """Keep this call's gradient out of the nodes and the optimizers that the plan names."""
        cut = set() if creates_graph else self._nodes_to_cut(call, graph)
        barred = self._plan.keep_out.get(call.site.lines(), ())
        if not cut and not barred:
            yield
            return
        live = graph.reachable(graph.roots, blocked=cut.__contains__)
        hooks = [_cut_edges(node, cut) for node in live if cut.intersection(graph.children(node))]
        spared = [
            tensor
            for node, tensor in graph.leaves.items()
            if node not in live or any(each.number in barred for each in self._recorder.leaves.of(tensor).trainers)
        ]
        gradients = [tensor.grad for tensor in spared]
        for tensor in spared:
            tensor.grad = None
        yield
        for hook in hooks:
            hook.remove()
        for tensor, gradient in zip(spared, gradients):
            tensor.grad = gradient
        _forget_deliveries(call, spared)

    def _nodes_to_cut(self, call: Call, graph: Graph) -> set[Any]:
        plan, cut = self._plan, set()
        if plan.cut_past:
            # Calls that retain on purpose share one forward until an update ends it.
            past = min(call.previous, self._recorder.updates.last_time) if call.retains else call.previous
            cut = {node for node, origin in graph.origins.items() if origin.time <= past}
        if plan.constants and plan.constants_in in ((), call.site.lines()):
            cut |= {
                node for node, origin in graph.origins.items() if (origin.site.lines(), name_of(node)) in plan.constants
            }
        return {node for node in cut if not graph.is_live_view(node)}


def _copy_out(real: Any, *args: Any, out: Any = None, **kwargs: Any) -> Any:
    result = real(*args, **kwargs)
    if out is None:
        return result
    return (out if out.shape == result.shape else out.resize_(result.shape)).copy_(result)


def _cut_edges(node: Any, cut: set[Any]) -> Any:
    closed = [child in cut for child, _ in node.next_functions]

    def hook(gradients: Any, _: Any) -> Any:
        return tuple(
            torch.zeros_like(each) if shut and each is not None else each for each, shut in zip(gradients, closed)
        )

    return node.register_hook(hook)


def _forget_deliveries(call: Call, spared: list[Any]) -> None:
    ids = {id(tensor) for tensor in spared}
    fed = {trainer: [leaf for leaf in leaves if id(leaf.tensor()) not in ids] for trainer, leaves in call.fed.items()}
    call.fed = {trainer: leaves for trainer, leaves in fed.items() if leaves}


def switch_dropout_off() -> None:
    """With the weights held still and no dropout, a forward gives the same value wherever it stands."""
    for name in ("dropout", "dropout1d", "dropout2d", "dropout3d", "alpha_dropout"):
        if hasattr(functional, name):
            wrap(functional, name, lambda _, input, *args, **kwargs: input)
