"""Gives every run the same weights at every step, so that noise in one gradient does not carry over to the next."""

from __future__ import annotations

import zlib
from typing import Any, Callable

import torch

from .leaves import Trainer

_GRADIENT = 0.01
_SWING = 0.15
_FIRST_SIZE = 0.05
_data_of: Any = torch.Tensor.data.__get__  # type: ignore[attr-defined]


def step(real: Callable[..., Any], trainer: Trainer, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
    """The real step runs on fixed gradients, so that the weights still show a change to the optimizer."""
    weights = [leaf.tensor() for leaf in trainer.leaves]
    parked: dict[int, tuple[Any, Any]] = {}

    def park() -> None:
        parked.clear()
        for place, weight in enumerate(weights):
            if weight is not None and weight.grad is not None:
                gradient = _data_of(weight.grad._values() if weight.grad.is_sparse else weight.grad)
                parked[place] = gradient, gradient.to("cpu", copy=True)
                gradient.fill_(_GRADIENT * (-1) ** trainer.steps)

    def parking(*given: Any, **named: Any) -> Any:
        loss = closure(*given, **named)
        park()
        return loss

    closure: Any = args[0] if args else kwargs.get("closure")
    if callable(closure):
        args, kwargs = ((parking, *args[1:]), kwargs) if args else (args, {**kwargs, "closure": parking})
    else:
        park()
    result = real(optimizer, *args, **kwargs)
    for place, (gradient, copy) in parked.items():
        gradient.copy_(copy)
        _move(_data_of(weights[place]), f"{trainer.number} {place}", trainer.steps)
    return result


def _move(weight: Any, name: str, number: int) -> None:
    """Far enough to tell old weights from new, around the first ones, and with every sign kept."""
    if number == 0 and weight.numel() > 1 and weight.norm(float("inf")) < _FIRST_SIZE / 10:
        weight.add_(_FIRST_SIZE)  # a layer of zeros would hide all that lies before it
    for axis in sorted({0, max(weight.dim() - 1, 0)}):
        shape = [size if each == axis else 1 for each, size in enumerate(weight.shape)]
        now, before = (_factors(f"{name} {axis} {each}", shape) for each in (number, number - 1))
        weight.mul_((now / before).to(weight))


def _factors(name: str, shape: list[int]) -> Any:
    generator = torch.Generator("cpu").manual_seed(zlib.crc32(name.encode()))
    return 1 + _SWING * (2 * torch.rand(shape, generator=generator, dtype=torch.float32, device="cpu") - 1)
