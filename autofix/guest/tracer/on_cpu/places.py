"""Where a tensor would be on a machine with a GPU, as far as that is known.

A move between the host and a GPU is a copy, and a move to where a tensor already is does nothing. Autograd can tell
the two apart. The result of an operation has no known place, since operations are not watched.
"""

from __future__ import annotations

import contextlib
import os
from typing import Any

import torch

HOST, GPU = "host", "gpu"
_GPU_TYPES = ("cuda", "mps")
_Device = torch.device
# On the storage, which views and parameters share.
_MARK = "_autofix_place"
HOST_DEVICE = _Device("cpu")
"""What the user's code gets for the CPU. Any other such object may be a library's view of a tensor on the GPU."""


class Seen:
    gpu = False
    """Something has been put on the GPU."""
    gpu_default = False
    """The GPU has been the default device."""
    current = 0
    """The number that `set_device` has chosen."""
    device = _Device("cuda", 0)
    """The process's one GPU, as it was last named."""
    presumed = _Device("cuda", 0)
    """The same, as the `.device` of a tensor with no known place. A move to this object proves nothing."""


class PresumedType(str):
    """The `.type()` of a tensor with no known place."""


def local_gpus() -> int:
    """A launcher's ranks each expect a GPU of their own."""
    return int(os.environ.get("LOCAL_WORLD_SIZE", 1))


def is_gpu(device: Any) -> bool:
    if isinstance(device, str):
        return device.partition(":")[0] in _GPU_TYPES
    return type(device) is int or (isinstance(device, _Device) and device.type in _GPU_TYPES)


def place_named(device: Any) -> str | None:
    """It also keeps the GPU's name, for the tensors that are asked for their device."""
    if not is_gpu(device):
        return HOST if device is HOST_DEVICE or (isinstance(device, str) and device == "cpu") else None
    if device is Seen.presumed:
        return None
    gpu = gpu_named(device)
    if gpu != Seen.device:
        Seen.device, Seen.presumed = gpu, _Device(gpu)
    return GPU


def gpu_named(device: Any) -> Any:
    """With its number, as a tensor on it would give it."""
    named = _Device("cuda", device) if isinstance(device, int) else _Device(device)
    return _Device(named.type, Seen.current) if named.index is None else named


def choose_gpu(device: Any) -> None:
    if is_gpu(device) and not (isinstance(device, int) and device < 0):
        Seen.current = gpu_named(device).index
        place_named(device)


def as_cpu(device: Any) -> Any:
    return _Device("cpu") if isinstance(device, _Device) and is_gpu(device) else device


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
