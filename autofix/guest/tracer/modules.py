"""Knows every live `nn.Module`, and where it was constructed."""

from __future__ import annotations

import itertools
import weakref
from typing import Any, Iterator

from torch import nn

from .patching import wrap
from .sites import Position, Site, here, site_at
from .sketch import sketch

# Plain data in the instance, so that it survives deepcopy and pickle.
_MADE_AT, _LOADED = "_autofix_made_at", "_autofix_loaded"


class Modules:
    def __init__(self) -> None:
        self._live: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self._numbers = itertools.count()
        wrap(nn.Module, "__init__", self._constructed)
        wrap(nn.Module, "__setstate__", self._copied)
        wrap(nn.Module, "_load_from_state_dict", self._loaded)
        self._births: dict[int, tuple[int, Site]] = {}
        """By the id of each parameter. A weak reference would keep `Module.to` from swapping it."""
        self._serials = itertools.count()
        wrap(nn.Parameter, "__new__", self._born)

    def _born(self, new: Any, *args: Any, **kwargs: Any) -> Any:
        parameter = new(*args, **kwargs)
        self._births[id(parameter)] = next(self._serials), here()
        return parameter

    def birth_of(self, tensor: Any) -> tuple[int, Site | None]:
        """A parameter's place among all that the run has made, and where it was made."""
        return self._births.get(id(tensor), (-1, None)) if isinstance(tensor, nn.Parameter) else (-1, None)

    def _loaded(self, load: Any, module: Any, state: Any, prefix: str, *args: Any, **kwargs: Any) -> Any:
        if any(prefix + name in state for name in module._parameters):
            module.__dict__[_LOADED] = True
        return load(module, state, prefix, *args, **kwargs)

    def _constructed(self, init: Any, module: Any, *args: Any, **kwargs: Any) -> None:
        init(module, *args, **kwargs)
        module.__dict__[_MADE_AT] = here().frames
        self._live[next(self._numbers)] = module

    def _copied(self, restore: Any, module: Any, state: Any) -> None:
        restore(module, state)
        self._live[next(self._numbers)] = module

    def live(self) -> list[Any]:
        return list(self._live.values())

    def _tensors(self, *tables: str) -> Iterator[tuple[str, Any]]:
        for module in list(self._live.values()):
            for table in tables:
                for name, tensor in module.__dict__.get(table, {}).items():
                    if tensor is not None:
                        yield f"{type(module).__name__}.{name}", tensor

    def state(self) -> dict[str, Any]:
        return {
            table: [[name, sketch(tensor)] for name, tensor in self._tensors("_" + table)]
            for table in ("parameters", "buffers")
        }

    def homes(self) -> dict[int, tuple[str, Site]]:
        """By the id of each parameter: the class of its module, and where that was constructed."""
        return {
            id(tensor): (type(module).__name__, site_at(made_at(module)))
            for module in list(self._live.values())
            for tensor in module.__dict__.get("_parameters", {}).values()
        }

    def holds(self, tensor: Any) -> bool:
        return any(tensor is held for _, held in self._tensors("_parameters", "_buffers"))


def is_loaded(module: Any) -> bool:
    """From a state dict, or from a pickle that was written elsewhere."""
    return _LOADED in module.__dict__ or _MADE_AT not in module.__dict__


def made_at(module: Any) -> tuple[Position, ...]:
    frames: tuple[Position, ...] = module.__dict__.get(_MADE_AT, ())
    return frames
