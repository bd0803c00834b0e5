"""Holds a run's weights and chance still, so that a forward gives one value wherever it stands."""

from __future__ import annotations

from typing import Any

import torch
from torch.nn import functional

from . import devices
from .leaves import Leaves
from .patching import wrap


def switch_dropout_off() -> None:
    for name in ("dropout", "dropout1d", "dropout2d", "dropout3d", "alpha_dropout"):
        if hasattr(functional, name):
            wrap(functional, name, lambda _, input, *args, **kwargs: input)


class StrictlyStill:
    """A random operation gives the same numbers at every call, and no write reaches a weight. This is slow."""

    def __init__(self, leaves: Leaves) -> None:
        from torch.utils._python_dispatch import TorchDispatchMode

        self.draws = 0
        self._leaves = leaves
        self._weights: dict[int, Any] = {}
        run = self._run

        class Mode(TorchDispatchMode):  # type: ignore[no-untyped-call]
            def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
                return run(operation, args, kwargs or {})

        Mode().__enter__()  # type: ignore[no-untyped-call]

    def after_backward(self) -> None:
        tensors = (leaf.tensor for leaf in self._leaves.known())
        self._weights = {_address(tensor()): tensor for tensor in tensors}

    def _run(self, operation: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if operation._schema.is_mutable and args and (address := _address(args[0])):
            weight = self._weights.get(address)
            if weight is not None and _address(weight()) == address:
                return args[0]
        if torch.Tag.nondeterministic_seeded in getattr(operation, "tags", ()):
            self.draws += 1
            (kwargs.get("generator") or torch.default_generator).manual_seed(0)
            for module in devices.in_use():
                devices.seeder(module)(0)
        return operation(*args, **kwargs)


def _address(value: Any) -> int:
    is_plain = type(value) in (torch.Tensor, torch.nn.Parameter) and value.layout == torch.strided
    return int(value.data_ptr()) if is_plain else 0
