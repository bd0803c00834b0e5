"""Finds the names by which the user's frames reach tensors, optimizers and modules."""

from __future__ import annotations

import inspect
import types
from collections import deque
from itertools import islice
from typing import Any, Iterator, Tuple

import torch
from torch import nn

from .sites import is_users

Step = Tuple[str, str]
"""How a value holds the next (`name`, `attribute`, `module` or a kind of container), and the key as source."""

_MOST_OBJECTS = 20_000
_MOST_ITEMS = 48
_DEEPEST = 7
_OPAQUE = (types.ModuleType, types.FunctionType, types.MethodType, type, str, bytes, int, float, type(None))
_MODULE_TABLES = ("_parameters", "_buffers", "_modules")
_MODULE_PLUMBING = frozenset(vars(nn.Module()))


def walk(frame: types.FrameType, every_global: bool = False) -> Iterator[tuple[tuple[Step, ...], Any]]:
    """Every object that the frame can name, shortest path first. A tensor comes once for each of its names."""
    known = list(frame.f_globals) if every_global else frame.f_code.co_names
    names = {name: frame.f_globals[name] for name in known if name in frame.f_globals}
    return _walk({**names, **frame.f_locals})


def inside(value: Any) -> Iterator[Any]:
    return (member for _, member in _walk({"value": value}))


def _walk(names: dict[str, Any]) -> Iterator[tuple[tuple[Step, ...], Any]]:
    pending: deque[tuple[tuple[Step, ...], Any]]
    pending = deque(((("name", name),), value) for name, value in names.items() if name.isidentifier())
    seen: set[int] = set()
    while pending and len(seen) < _MOST_OBJECTS:
        path, value = pending.popleft()
        if issubclass(type(value), _OPAQUE) or path[0][1].startswith("__"):
            continue
        yield path, value
        if id(value) not in seen and len(path) < _DEEPEST and not issubclass(type(value), torch.Tensor):
            seen.add(id(value))
            pending.extend(((*path, step), member) for step, member in _members(value))


def _members(value: Any) -> Iterator[tuple[Step, Any]]:
    kind = type(value)
    if (container := container_kind(value)) == "dict":
        yield from ((("dict", repr(key)), item) for key, item in ends(dict.items(value)))
    elif container:
        yield from (((container, str(index)), item) for index, item in zip(ends(range(len(value))), ends(value)))
    elif issubclass(kind, nn.Module):
        yield from _module_members(value)
    elif _is_users_object(kind) or kind.__module__.startswith(("types", "argparse", "torch.distributions")):
        yield from ((("attribute", name), item) for name, item in list(getattr(value, "__dict__", {}).items()))


def plain_fields(module: Any) -> dict[str, Any]:
    return {name: item for name, item in vars(module).items() if name not in _MODULE_PLUMBING}


def _module_members(module: Any) -> Iterator[tuple[Step, Any]]:
    fields = plain_fields(module)
    for table in _MODULE_TABLES:
        fields.update(vars(module).get(table, {}))
    for name, item in fields.items():
        if name.isidentifier():
            yield ("attribute", name), item
        else:
            yield ("module", name if name.isdigit() else repr(name)), item


def container_kind(value: Any) -> str:
    kind = type(value)
    if issubclass(kind, tuple) and hasattr(kind, "_make"):
        return "namedtuple"
    return next((base.__name__ for base in (tuple, list, deque, dict) if issubclass(kind, base)), "")


def ends(items: Any) -> list[Any]:
    if len(items) <= 2 * _MOST_ITEMS:
        return list(items)
    return [*islice(items, _MOST_ITEMS), *reversed(list(islice(reversed(items), _MOST_ITEMS)))]


def _is_users_object(kind: type) -> bool:
    try:
        return bool(is_users[inspect.getfile(kind)])
    except (TypeError, OSError):
        return False
