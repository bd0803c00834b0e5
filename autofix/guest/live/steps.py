"""Sees every optimizer's step."""

from __future__ import annotations

import functools
import gc
import threading
import weakref
from types import CodeType
from typing import TYPE_CHECKING, Any, cast

import torch
from torch.optim import Optimizer

from ..tracer.leaves import Trainer
from ..tracer.nodes import Clock
from ..tracer.patching import is_compiling, wrap
from ..tracer.sites import Site, here
from .guard import guarded
from .patching import after, is_under_way, leave_traceback

if TYPE_CHECKING:
    from .watcher import Watcher

_WRAPPED = "_autofix_wrapped"


class Steps:
    def __init__(self, watcher: Watcher) -> None:
        self._watcher, self._ledger = watcher, watcher.ledger
        self.current: tuple[Trainer, Site] | None = None
        self._thread = 0
        after(Optimizer, "__init__", self._adopt)
        if hasattr(torch.utils, "swap_tensors"):
            wrap(torch.utils, "swap_tensors", self._swap)
        # Making an optimizer marks its class, so a job that has none yet is spared the search.
        if any(getattr(kind.step, "hooked", False) for kind in _subclasses(Optimizer)):
            for optimizer in [each for each in gc.get_objects() if issubclass(type(each), Optimizer)]:
                self._adopt(optimizer)
                if "step" in vars(optimizer):  # a scheduler has put the class's earlier method there
                    optimizer.step = self._watched(optimizer.step, optimizer)

    @guarded
    def _adopt(self, optimizer: Any) -> None:
        self._ledger.trainer_of(optimizer)
        kind = type(optimizer)
        if not getattr(kind.step, _WRAPPED, False):
            kind.step = self._watched(kind.step)

    def _swap(self, swap: Any, *tensors: Any) -> Any:
        """torch refuses to swap a tensor that has a weak reference."""
        for tensor in tensors:
            self._ledger.forget(tensor)
        return swap(*tensors)

    def _watched(self, method: Any, *bound: Any) -> Any:
        begin, end, resuming = self._begin, self._end, self._resuming
        owner = [weakref.ref(each) for each in bound]

        @functools.wraps(method)
        def step(*args: Any, **kwargs: Any) -> Any:
            is_outermost = not is_compiling() and begin(owner[0]() if owner else args[0], code)
            if is_outermost and (len(args) + len(owner) > 1 or kwargs):
                args, kwargs = resuming(args, kwargs, 1 - len(owner))
            try:
                return method(*args, **kwargs)
            except BaseException as error:
                leave_traceback(error)
                raise
            finally:
                if is_outermost:
                    end()

        code = cast(Any, step).__code__
        setattr(step, _WRAPPED, True)
        return step

    @guarded
    def _begin(self, optimizer: Any, code: CodeType) -> bool:
        trainer = None if self.current and is_under_way(code, self._thread) else self._ledger.stepping(optimizer)
        if trainer is None:
            return False
        self._thread = threading.get_ident()
        self.current = trainer, here()
        self._watcher.writes.is_paused = True
        self._ledger.before_step(*self.current)
        return True

    @guarded
    def _suspend(self) -> tuple[Trainer, Site] | None:
        current, self.current = self.current, None
        self._watcher.writes.is_paused = False
        return current

    @guarded
    def _go_on(self, current: tuple[Trainer, Site] | None) -> None:
        if current:
            self.current, self._watcher.writes.is_paused = current, True
            self._ledger.before_step(*current)

    def _resuming(self, args: Any, kwargs: Any, place: int) -> Any:
        """A closure is the job's own code, and may step another optimizer."""
        closure = args[place] if len(args) > place else kwargs.get("closure")
        if not callable(closure):
            return args, kwargs
        watched = _Closure(closure, self._suspend, self._go_on)
        if len(args) > place:
            return (*args[:place], watched, *args[place + 1 :]), kwargs
        return args, {**kwargs, "closure": watched}

    @guarded
    def _end(self) -> None:
        current, self.current = self.current, None
        if current:  # two threads may have begun at once
            self._ledger.record_update(*current, Clock.now)
        self._watcher.writes.is_paused = False
        self._watcher.origins.tick()


class _Closure:
    def __init__(self, closure: Any, suspend: Any, go_on: Any) -> None:
        self.__wrapped__, self._suspend, self._go_on = closure, suspend, go_on

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        step = self._suspend()
        try:
            return self.__wrapped__(*args, **kwargs)
        except BaseException as error:
            leave_traceback(error)
            raise
        finally:
            self._go_on(step)


def _subclasses(kind: Any) -> list[Any]:
    return [each for child in kind.__subclasses__() for each in (child, *_subclasses(child))]
