"""Who holds each parameter, and what the script calls it."""

from __future__ import annotations

import itertools
import sys
from typing import Any, Iterator

import torch
from torch import nn

from .. import variables
from ..sites import user_frames

_MOST_NAMED = 4000


def names_of(modules: list[Any]) -> dict[int, str]:
    """By id, for modules, tensors and optimizers: as the running functions reach them, or by their root's class."""
    reached: dict[int, str] = {}
    for frame in user_frames(sys._getframe()):
        for path, value in itertools.islice(variables.walk(frame), _MOST_NAMED):
            if issubclass(type(value), (nn.Module, torch.Tensor, torch.optim.Optimizer)):
                reached.setdefault(id(value), _spelled(path))
    inner = {id(child) for module in modules for child in vars(module).get("_modules", {}).values()}
    named: dict[int, str] = {}
    for root in (module for module in modules if id(module) not in inner):
        for path, module in nn.Module.named_modules(root, prefix=reached.get(id(root), type(root).__name__)):
            named.setdefault(id(module), path)
            for name, tensor in vars(module).get("_parameters", {}).items():
                if tensor is not None:
                    named.setdefault(id(tensor), f"{path}.{name}")
    return {**reached, **named}


def own_parameters(module: Any) -> list[Any]:
    return [tensor for tensor in vars(module).get("_parameters", {}).values() if tensor is not None]


def unregistered(module: Any) -> Iterator[tuple[str, str, Any]]:
    """The leaves that it holds and `parameters()` does not give, each with the attribute and the container."""
    found = [
        (name, variables.container_kind(value) or "attribute", tensor)
        for name, value in variables.plain_fields(module).items()
        for tensor in _leaves_in(value, 2)
    ]
    registered = set(map(id, nn.Module.parameters(module))) if found else set()
    return (entry for entry in found if id(entry[2]) not in registered)


def _leaves_in(value: Any, depth: int) -> Iterator[Any]:
    if issubclass(type(value), nn.Module):
        yield from nn.Module.parameters(value)
    elif issubclass(type(value), torch.Tensor) and value.requires_grad and value.is_leaf:
        yield value
    elif depth and (container := variables.container_kind(value)):
        for member in variables.ends(dict.values(value) if container == "dict" else value):
            yield from _leaves_in(member, depth - 1)


def _spelled(path: tuple[variables.Step, ...]) -> str:
    return "".join({"name": "{}", "attribute": ".{}"}.get(kind, "[{}]").format(key) for kind, key in path)
