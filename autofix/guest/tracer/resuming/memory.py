"""The bytes of tensors and arrays, wherever they live."""

from __future__ import annotations

import ctypes
import math
import sys
from typing import Any

import torch

from .heap import Node

KINDS = ("memory", "array")


def size(node: Node) -> int:
    return int(node.label[0] if node.kind == "memory" else math.prod(node.label[0]) * node.label[1].itemsize)


def write(file: Any, value: Any) -> None:
    if type(value) is torch.UntypedStorage:
        flat = _flat(value).cpu()
        file.write(_buffer(flat))
    else:
        file.write(value.tobytes())


def read(file: Any, node: Node) -> Any:
    """A new storage or array."""
    if node.kind == "array":
        return sys.modules["numpy"].ndarray(*node.label, buffer=bytearray(file.read(size(node)))).copy()
    flat = torch.empty(size(node), dtype=torch.uint8, device="cpu")
    file.readinto(_buffer(flat))
    return flat.untyped_storage()


def placed(saved: Any, node: Node) -> Any:
    return _flat(saved).to(node.label[1]).untyped_storage() if node.kind == "memory" else saved


def is_same(live: Any, saved: Any) -> bool:
    if type(live) is torch.UntypedStorage:
        return torch.equal(_flat(live).cpu(), _flat(saved))
    return bool(live.tobytes() == saved.tobytes())


def is_shared(live: Any) -> bool:
    """Whether another storage or array may lie at the same addresses."""
    return not live.resizable() if type(live) is torch.UntypedStorage else True


def overwrite(live: Any, saved: Any) -> None:
    if type(live) is torch.UntypedStorage:
        _flat(live).copy_(_flat(saved))
    elif live.flags.writeable:
        live[...] = saved


def _flat(storage: Any) -> Any:
    """With a version counter of its own, so that autograd sees no write."""
    return torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)


def _buffer(flat: Any) -> Any:
    return (ctypes.c_char * len(flat)).from_address(flat.data_ptr())
