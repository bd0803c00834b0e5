"""A short log of in-place writes, from which the one that spoilt a saved tensor can be picked after the failure."""

from __future__ import annotations

import contextlib
import dis
import os
import sys
import time
import weakref
from collections import deque
from types import CodeType, FrameType
from typing import Any, NamedTuple

import torch
from torch import nn

from ..tracer.nodes import Clock
from ..tracer.patching import Patches, is_compiling
from ..tracer.sites import Site, callers, here, is_foreign_to_torch, is_third_party, is_users, position, site_at
from .guard import Guard, guarded
from .patching import after

_OPERATORS = "setitem iadd isub imul itruediv ifloordiv imod ipow iand ior ixor ilshift irshift"
_KEEP_THE_VERSION = ("requires_grad_", "detach_", "share_memory_", "rename_", "apply_", "map_", "map2_")
_KEPT = 4096
_BURST = 20_000
_PER_SECOND = 1000
"""An entry costs some ten microseconds. A job that writes more often has the log switched off for a while."""
_PLAIN = (torch.Tensor, nn.Parameter)
_NOTHING = torch.empty(0, device="cpu")


class Write(NamedTuple):
    counter: Any
    """An empty tensor that shares the written one's version counter."""
    version: int
    """Before the write."""
    time: int
    site: Site
    code: CodeType
    offset: int
    is_trainable: bool
    is_lasting: bool
    module: dict[str, Any] | None

    def describe(self) -> dict[str, Any]:
        file, site = self.code.co_filename, self.site
        if is_users[file]:
            site = site_at((*site.frames[:-1], position(self.code, _call_at(self.code, self.offset))))
        fields = {"writer": site, "time": self.time, "trainable": self.is_trainable, "lasting": self.is_lasting}
        if is_third_party(file) and not is_users[file]:
            fields["library"] = position(self.code, self.offset)
        return {**fields, "optimizer": None, **({"flagged": self.module} if self.module else {})}


def _call_at(code: CodeType, offset: int) -> int:
    """A method is noticed where it is looked up, and the write is the call that starts at the same place."""
    later: Any = [each for each in dis.get_instructions(code) if each.offset >= offset]
    if not (later and later[0].opname.startswith("LOAD_") and hasattr(later[0], "positions")):
        return offset
    calls = (each for each in later if each.opname.startswith("CALL"))
    return next((call.offset for call in calls if call.positions[::2] == later[0].positions[::2]), offset)


class _Method:
    """Notices the look-up and hands out torch's own method, so the call itself is exactly as it was."""

    def __init__(self, method: Any, writes: Writes) -> None:
        self._bind, self._writes = method.__get__, writes

    def __get__(self, tensor: Any, owner: Any = None) -> Any:
        if not self._writes.is_paused and type(tensor) in _PLAIN and not is_compiling():
            self._writes.note(tensor, sys._getframe(1), None)
        return self._bind(tensor, owner)


class Writes:
    def __init__(self) -> None:
        self.is_paused = False
        """During a step, which is logged as a whole."""
        self.log: deque[Write] = deque(maxlen=_KEPT)
        self._patches = Patches()
        self._left, self._filled = float(_BURST), time.perf_counter()
        self._built: weakref.WeakKeyDictionary[Any, Site] = weakref.WeakKeyDictionary()
        self._names = [name for name in dir(torch.Tensor) if name[-1] == "_" != name[0]]
        self._names += [f"__{name}__" for name in _OPERATORS.split()]
        for kind in {each for each in vars(nn).values() if "inplace" in getattr(each, "__constants__", ())}:
            if "__init__" in vars(kind):
                after(kind, "__init__", self._note_module)
                after(kind, "__setstate__", self._note_copy)
        Guard.undo.append(self._patches.undo)
        if hasattr(os, "register_at_fork"):  # a loader's worker writes a lot, and trains nothing
            os.register_at_fork(after_in_child=self._patches.undo)
        self.tick()

    def tick(self) -> None:
        now = time.perf_counter()
        self._left, self._filled = min(_BURST, self._left + (now - self._filled) * _PER_SECOND), now
        if not self._patches and self._left > _BURST / 2:
            for name in self._names:
                method = getattr(torch.Tensor, name, None)
                if hasattr(method, "__get__") and name not in _KEEP_THE_VERSION:
                    self._patches.set(torch.Tensor, name, _Method(method, self))

    @guarded
    def _note_module(self, module: Any) -> None:
        if getattr(module, "inplace", False) is True:
            self._built[module] = here()

    @guarded
    def _note_copy(self, module: Any) -> None:
        copying = next((frame for frame in callers(sys._getframe()) if frame.f_code.co_name == "_reconstruct"), None)
        original = copying and copying.f_locals.get("x")
        if type(original) is type(module) and original in self._built:
            self._built[module] = self._built[original]

    def before_flagged(self, frame: FrameType) -> None:
        if not is_foreign_to_torch(frame.f_code.co_filename):
            given = frame.f_locals
            if given.get("inplace") is True and type(given.get("input")) in _PLAIN:
                self.note(given["input"], frame, self._flagged_module(frame))

    def _flagged_module(self, frame: Any) -> dict[str, Any] | None:
        while frame is not None and not is_foreign_to_torch(frame.f_code.co_filename):
            module = frame.f_locals.get("self") if frame.f_code.co_name == "forward" else None
            if isinstance(module, nn.Module) and module in self._built:
                return {"name": type(module).__name__, "frames": self._built[module].frames}
            frame = frame.f_back
        return None

    @guarded
    def note(self, tensor: Any, frame: FrameType, module: dict[str, Any] | None) -> None:
        self._left -= 1
        if self._left < 0:
            self._patches.undo()
        elif is_foreign_to_torch(frame.f_code.co_filename) or tensor.is_floating_point():
            with contextlib.suppress(RuntimeError):  # inference, sparse and wrapped tensors have no such counter
                base = tensor if tensor._base is None else tensor._base
                traits = base.requires_grad and base.is_leaf, type(base) is nn.Parameter
                place = here(), frame.f_code, frame.f_lasti
                self.log.append(Write(_counter_of(tensor), tensor._version, Clock.now, *place, *traits, module))


def _counter_of(tensor: Any) -> Any:
    counter = tensor.detach()
    counter.data = _NOTHING
    return counter
