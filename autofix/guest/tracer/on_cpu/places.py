"""Where a tensor would be on a machine with a GPU, as far as that is known.

A move between the host and a GPU is a copy, and a move to where a tensor already is does nothing. Autograd can tell
the two apart. The result of an operation has no known place, since operations are not watched.
"""

from __future__ import annotations

import contextlib
from typing import Any

import torch

HOST, GPU = "host", "gpu"
_GPU_TYPES = ("cuda", "mps")
_Device = torch.device
# On the storage, which views and parameters share.
_MARK = "_autofix_place"


class Seen:
    gpu = False
    """Something has been put on the GPU."""
    gpu_default = False
    """The GPU has been the default device."""


def is_gpu(device: Any) -> bool:
    if isinstance(device, str):
        return device.partition(":")[0] in _GPU_TYPES
    return type(device) is int or (isinstance(device, _Device) and device.type in _GPU_TYPES)


def place_named(device: Any) -> str | None:
    """A CPU device object may be the `.device` of a tensor that stands for one on the GPU."""
    return GPU if is_gpu(device) else HOST if isinstance(device, str) and device == "cpu" else None


def make_gpu_the_default() -> None:
    Seen.gpu = Seen.gpu_default = True


def mark_storage(storage: Any, place: str | None) -> Any:
    Seen.gpu = Seen.gpu or place == GPU
    setattr(storage, _MARK, place)
    return storage


def mark(tensor: Any, place: str | None) -> Any:
    Seen.gpu = Seen.gpu or place == GPU
    with contextlib.suppress(AttributeError, RuntimeError, ValueError):  # sparse, lazy or wrapped by a transform
        mark_storage(tensor.untyped_storage(), place)
    return tensor


def place_of(tensor: Any) -> str | None:
    if not Seen.gpu:
        return HOST
    try:
        return getattr(tensor.untyped_storage(), _MARK, None)
    except (AttributeError, RuntimeError, ValueError):
        return None


def would_copy(tensor: Any, target: str) -> bool:
    """In doubt, data is copied, a leaf stays a leaf, and what the model has computed is on the GPU."""
    if isinstance(tensor, (torch.nn.UninitializedParameter, torch.nn.UninitializedBuffer)):
        return False
    place = place_of(tensor)
    if place is not None:
        return place != target
    return not tensor.requires_grad or (target == HOST and not tensor.is_leaf)
