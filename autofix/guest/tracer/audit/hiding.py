"""Writes that autograd's check of versions cannot see: through `.data`, by a fused step, or inside a checkpoint."""

from __future__ import annotations

import contextlib
import sys
from collections import deque
from typing import TYPE_CHECKING, Any

import torch
import torch.utils.checkpoint

from ..boundary import Call
from ..graph import Graph
from ..nodes import Clock
from ..patching import Patches, is_compiling, wrap
from ..plan import OPENING
from ..sites import is_called_by_user, is_users

if TYPE_CHECKING:
    from ..recorder import Recorder

_MOST_ALIASES = 256
_CHECKPOINT_OPTIONS = ("use_reentrant", "context_fn", "determinism_check", "debug", "preserve_rng_state", "early_stop")


class Hiding:
    """Notes the first backward call that such a write may have reached."""

    def __init__(self, recorder: Recorder) -> None:
        self.first: int | None = None
        self._aliases: deque[tuple[int, Any]] = deque(maxlen=_MOST_ALIASES)
        """The last node made by then, and a tensor that shares only the version counter. None stands for `.data =`."""
        self._has_checkpoint = False
        self._data = Patches()
        if recorder.plan.exposed:
            return
        plain: Any = torch.Tensor.data

        def read(tensor: Any) -> Any:
            alias = plain.__get__(tensor)
            if _is_in_forward() and type(alias) is torch.Tensor and alias.layout == torch.strided:
                with contextlib.suppress(RuntimeError):
                    counter = alias.detach()
                    plain.__set__(counter, alias.new_empty(0))
                    self._aliases.append((Clock.serial, counter))
            return alias

        def write(tensor: Any, value: Any) -> None:
            if _is_in_forward():
                self._aliases.append((Clock.serial, None))
            plain.__set__(tensor, value)

        self._data.set(torch.Tensor, "data", property(read, write))

    def hooks_made(self) -> None:
        self._has_checkpoint |= is_called_by_user()

    def through(self, call: Call, graph: Graph) -> None:
        written = [serial for serial, counter in self._aliases if counter is None or _was_written(counter)]
        is_late = written and any(origin.serial <= written[-1] for origin in graph.origins.values())
        if self.first is None and (is_late or call.spans_a_step or self._has_checkpoint):
            self.first = call.index
        self._aliases.clear()
        if self.first is not None or call.index >= OPENING:
            self._data.undo()


def _was_written(counter: Any) -> bool:
    return not counter.is_inference() and counter._version > 0


def _is_in_forward() -> bool:
    return not is_compiling() and Clock.serial > Clock.now << 32 and is_users[sys._getframe(2).f_code.co_filename]


def expose() -> None:
    """Let autograd see those writes. `count_write` does it for a step."""
    plain: Any = torch.Tensor.data

    def read(tensor: Any) -> Any:
        return tensor.detach() if is_users[sys._getframe(1).f_code.co_filename] else plain.__get__(tensor)

    def write(tensor: Any, value: Any) -> None:
        if is_users[sys._getframe(1).f_code.co_filename]:
            count_write(tensor)
        plain.__set__(tensor, value)

    torch.Tensor.data = property(read, write)  # type: ignore[assignment]
    wrap(torch.utils.checkpoint, "checkpoint", _without_checkpoint)


def count_write(tensor: Any) -> None:
    with contextlib.suppress(RuntimeError):
        tensor.detach().mul_(1)


def _without_checkpoint(real: Any, function: Any, *args: Any, **kwargs: Any) -> Any:
    if kwargs.get("use_reentrant") is not False or not is_called_by_user():
        return real(function, *args, **kwargs)
    return function(*args, **{name: value for name, value in kwargs.items() if name not in _CHECKPOINT_OPTIONS})
