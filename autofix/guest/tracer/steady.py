"""Gives every run the same weights at every step, so that noise in one gradient does not carry over to the next."""

from __future__ import annotations

import zlib
from typing import Any, Callable, Iterator

import torch

from .leaves import Trainer

_GRADIENT = 0.01
_SWING = 0.15
_data_of: Any = torch.Tensor.data.__get__  # type: ignore[attr-defined]
twins: dict[str, str] = {}
"""By "OPTIMIZER PLACE": those of the same weight in another version of the script, which it is to move like."""


def step(real: Callable[..., Any], trainer: Trainer, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
    """The real step runs on fixed gradients, so that the weights still show a change to the optimizer."""
    names = (f"{trainer.number} {place}" for place in range(len(trainer.leaves)))
    weights = {twins.get(name, name): leaf.tensor() for name, leaf in zip(names, trainer.leaves)}
    parked: dict[str, tuple[Any, Any]] = {}

    def park() -> None:
        parked.clear()
        for name, weight in weights.items():
            if weight is not None and weight.grad is not None:
                gradient = _data_of(weight.grad._values() if weight.grad.is_sparse else weight.grad)
                parked[name] = gradient, gradient.to("cpu", copy=True)
                _fill(gradient, name, _GRADIENT * (-1) ** trainer.steps)  # to and fro, so that they stay in bounds

    def parking(*given: Any, **named: Any) -> Any:
        loss = closure(*given, **named)
        park()
        return loss

    closure: Any = args[0] if args else kwargs.get("closure")
    if callable(closure):
        args, kwargs = ((parking, *args[1:]), kwargs) if args else (args, {**kwargs, "closure": parking})
    else:
        park()
    # A layer of zeros would hide all that lies before it.
    zeros = [name for name, weight in weights.items() if not trainer.steps and weight is not None and not weight.any()]
    result = real(optimizer, *args, **kwargs)
    for name, (gradient, copy) in parked.items():
        gradient.copy_(copy)
        weight = _data_of(weights[name])
        if name in zeros:
            _fill(weight, name, _SWING * weight.numel() ** -0.25)
        _move(weight, name, trainer.steps)
    return result


def _fill(tensor: Any, name: str, size: float) -> None:
    tensor.fill_(size)
    for draws in _draws(tensor, name):
        tensor.mul_(draws.sign().to(tensor))


def _move(weight: Any, name: str, number: int) -> None:
    """Far enough to tell old weights from new, around the first ones, and with every sign kept."""
    for now, before in zip(_draws(weight, f"{name} {number}"), _draws(weight, f"{name} {number - 1}")):
        weight.mul_(((1 + _SWING * now) / (1 + _SWING * before)).to(weight))


def _draws(tensor: Any, name: str) -> Iterator[Any]:
    """From -1 to 1, along its first axis and along its last. These take no memory to speak of."""
    generator = torch.Generator("cpu").manual_seed(zlib.crc32(name.encode()))
    for axis in sorted({0, max(tensor.dim() - 1, 0)}):
        shape = [size if each == axis else 1 for each, size in enumerate(tensor.shape)]
        yield 2 * torch.rand(shape, generator=generator, dtype=torch.float32, device="cpu") - 1
