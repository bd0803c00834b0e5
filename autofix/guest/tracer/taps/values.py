"""Describes a value by identity, without keeping it alive and without running any of the script's code."""

from __future__ import annotations

import itertools
import sys
import types
import weakref
from collections import deque
from typing import TYPE_CHECKING, Any

import torch
from torch import nn

from ..leaves import Leaf
from ..nodes import origin_of
from ..saved import storage_of
from ..variables import container_kind, ends

if TYPE_CHECKING:
    from ..recorder import Recorder

MARKED = -2
"""The number of a stand-in optimizer for the parameters that the plan marks."""
MUTABLE = (list, dict, deque, set)
_PLAIN = {type(None): "none", bool: "number", int: "number", float: "number", str: "text", bytes: "text"}
_CODE = (types.FunctionType, types.BuiltinFunctionType, types.MethodType, types.ModuleType, type)
_DEEPEST = 3
_MOST_MEMBERS = 400


class Values:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._numbers: dict[int, tuple[int, Any]] = {}
        self._counter = itertools.count(1)
        self._networks: dict[int, list[int]] = {}
        self._weights: dict[int, list[int]] = {}

    def refresh(self) -> None:
        """Optimizers may have come and gone."""
        self._networks, self._weights = {}, {}
        self._recorder.updates.trainers()  # enters any parameter group that is new
        for leaf in (leaf for leaf in self._recorder.leaves.known() if leaf.trainers):
            self._weights.setdefault(storage_of(leaf.tensor()), []).extend(self._numbers_of(leaf))
        self._weights.pop(0, None)

    def known(self, value: Any) -> int:
        return self._numbers.get(id(value), (0, None))[0]

    def number(self, value: Any, is_new: bool) -> int:
        """A list cannot be watched weakly, so only `is_new` tells it from a dead one at the same address."""
        key = id(value)
        number, watch = self._numbers.get(key, (0, None))
        if not number or (is_new and watch is None):
            try:
                watch = weakref.ref(value, lambda _: self._numbers.pop(key, None))
            except TypeError:
                watch = None
            number = next(self._counter)
            self._numbers[key] = number, watch
        return number

    def describe(self, value: Any, is_new: bool) -> dict[str, Any]:
        kind = type(value)
        if kind in _PLAIN:
            return {"kind": _PLAIN[kind]}
        found: dict[str, Any] = {"kind": "other", "identity": self.number(value, is_new)}
        if issubclass(kind, _CODE):
            return {**found, "kind": "code"}
        if issubclass(kind, nn.Module):
            return {**found, "kind": "module", "optimizers": self._of_module(value, found["identity"])}
        if optimizer := self._optimizer_of(value):
            return {**found, "optimizers": [self._recorder.updates.trainer_of(optimizer).number]}
        tensors: list[Any] = []
        shape = _gather(value, tensors, _DEEPEST)
        if issubclass(kind, torch.Tensor):
            found.update(kind="tensor", storage=storage_of(value))
            found["optimizers"] = self._weights.get(found["storage"], [])
        elif container_kind(value):
            found.update(kind="container", length=len(value))
        found["shape"] = shape
        found["is_live"] = any(tensor.requires_grad for tensor in tensors)
        found["nodes"] = [serial for tensor in tensors if (serial := _serial(tensor))]
        return found

    def _optimizer_of(self, value: Any) -> Any:
        """Itself, or the one that a scheduler or a wrapper holds."""
        return next(filter(self._recorder.updates.knows, (value, _fields(value).get("optimizer"))), None)

    def _of_module(self, module: Any, number: int) -> list[int]:
        if number not in self._networks:
            inside, tensors = [module], []
            for part in inside:
                inside += [child for child in _fields(part).get("_modules", {}).values() if child not in inside[:8]]
                tensors += _fields(part).get("_parameters", {}).values()
            self._networks[number] = self.optimizers_of(tensors)
        return self._networks[number]

    def optimizers_of(self, tensors: Any) -> list[int]:
        leaves = (self._recorder.leaves.find(tensor) for tensor in tensors)
        return sorted({number for leaf in leaves if leaf for number in self._numbers_of(leaf)})

    def _numbers_of(self, leaf: Leaf) -> list[int]:
        is_marked = any(
            (trainer.number, place) in self._recorder.plan.marked for trainer, place in leaf.trainers.items()
        )
        return [*(trainer.number for trainer in leaf.trainers), *[MARKED] * is_marked]


def is_unshared(value: Any, references: int) -> bool:
    return sys.getrefcount(value) <= references


def _serial(tensor: Any) -> int:
    try:
        node = tensor.grad_fn
    except RuntimeError:  # a view whose base was overwritten
        return 0
    return origin_of(node).serial if node is not None else 0


def _fields(value: Any) -> dict[str, Any]:
    try:
        fields = object.__getattribute__(value, "__dict__")
    except AttributeError:
        return {}
    return fields if type(fields) is dict else {}


def _gather(value: Any, tensors: list[Any], depth: int) -> list[str] | None:
    """Collects the tensors inside. The result is the containers around them, if it holds tensors alone, all alike."""
    kind = type(value)
    if issubclass(kind, torch.Tensor):
        tensors.append(value)
        return []
    if not depth or kind in _PLAIN or issubclass(kind, (*_CODE, nn.Module)) or len(tensors) > _MOST_MEMBERS:
        return None
    container = container_kind(value)
    members = dict.values(value) if container == "dict" else value if container else _fields(value).values()
    shapes = [_gather(member, tensors, depth - 1) for member in ends(members)]
    is_regular = container and shapes and shapes[0] is not None and shapes.count(shapes[0]) == len(shapes)
    return [container, *shapes[0]] if is_regular else None  # type: ignore[misc]
