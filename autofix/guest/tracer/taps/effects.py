"""Measures what a stretch of the script changes, by looking before and after it."""

from __future__ import annotations

import random
import sys
import weakref
from typing import TYPE_CHECKING, Any

import torch

from .. import devices
from ..leaves import has_gradient
from ..patching import wrap

if TYPE_CHECKING:
    from ..recorder import Recorder

_SAMPLE = 12
_MOST_GENERATORS = 4


def _sample(items: list[Any]) -> list[Any]:
    return items[:: len(items) // _SAMPLE + 1]


class Effects:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._generators: list[Any] = []
        self._tensors: dict[int, list[Any]] = {}
        self._modules: list[Any] = []
        self._state: dict[Any, Any] = {}
        self._chance: list[Any] = []
        self._parameters = 0
        wrap(torch.nn.Module, "register_parameter", self._registered)

    def _registered(self, register: Any, *args: Any, **kwargs: Any) -> None:
        self._parameters += 1
        register(*args, **kwargs)

    def refresh(self) -> None:
        self._tensors = {
            trainer.number: [leaf.tensor for leaf in _sample(trainer.leaves)]
            for trainer in self._recorder.updates.trainers()
        }
        self._modules = [weakref.ref(module) for module in _sample(self._recorder.modules.live())]

    def notice(self, value: Any) -> None:
        """A script may draw from a generator of its own."""
        if type(value).__name__ in ("Generator", "RandomState", "Random") and value not in self._generators:
            self._generators = [*self._generators[1 - _MOST_GENERATORS :], value]
            self.has_drawn()

    def has_drawn(self) -> bool:
        """Since the last look."""
        before, numpy = self._chance, sys.modules.get("numpy.random")
        self._chance = [_state_of(source) for source in (torch.default_generator, random, numpy, *self._generators)]
        self._chance += devices.random_states()
        return not all(map(_is_same, before, self._chance))

    def since_last_look(self) -> list[tuple[str, int]]:
        """Each effect, with the number of its optimizer or backward call."""
        before, now = self._state, self._look()
        self._state = now
        changed = [key for key, value in now.items() if before.get(key, value) != value]
        found = [("backward", index) for index in range(before.get("calls", 0), now["calls"])[-_SAMPLE:]]
        found += [key for key in changed if key != "calls"]
        found += [("cleared", number) for what, number in found if what == "gradients" and self._is_clear(number)]
        return [*found, ("random", 0)] if self.has_drawn() else found

    def _look(self) -> dict[Any, Any]:
        updates = self._recorder.updates
        modules = [module() for module in self._modules]
        state: dict[Any, Any] = {
            "calls": updates.backwards,
            ("builds", 0): (updates.made, self._parameters),
            ("mode", 0): [vars(module).get("training") for module in modules if module is not None],
        }
        for number in self._tensors:
            tensors = self._alive(number)
            state["step", number] = updates.counts.get(number, 0)
            state["weights", number] = [tensor._version for tensor in tensors]
            state["gradients", number] = [tensor.grad is not None and tensor.grad._version + 1 for tensor in tensors]
            state["mode", 0] += [tensor.requires_grad for tensor in tensors]
        return state

    def _alive(self, number: int) -> list[Any]:
        return [tensor for tensor in (weak() for weak in self._tensors[number]) if tensor is not None]

    def _is_clear(self, number: int) -> bool:
        return not any(map(has_gradient, self._alive(number)))


def _state_of(source: Any) -> Any:
    if hasattr(source, "getstate"):
        return source.getstate()
    if not hasattr(source, "get_state"):
        return repr(getattr(getattr(source, "bit_generator", None), "state", None))
    state = source.get_state()
    return (state[1][0], *state[2:]) if isinstance(state, tuple) else state


def _is_same(before: Any, now: Any) -> bool:
    return torch.equal(before, now) if isinstance(before, torch.Tensor) and type(now) is type(before) else before == now
