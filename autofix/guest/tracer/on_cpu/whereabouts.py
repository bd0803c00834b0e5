"""What a tensor answers when it is asked where it is.

The user's code hears of the GPU, so that it takes the branches that it would take there. Torch and libraries are told
the truth: they would go on to a GPU's own kernels.
"""

from __future__ import annotations

import sys
from types import FrameType
from typing import Any, Callable

import torch

from ..sites import is_third_party, is_users
from .places import GPU, HOST, HOST_DEVICE, PresumedType, Seen, place_of

_FRAMES_OF_A_PROPERTY = 3
_true_device = torch.Tensor.device.__get__


def install() -> None:
    tensor: Any = torch.Tensor
    tensor.device = property(_told(lambda device: device))
    tensor.is_cuda = property(_told(lambda device: device.type == "cuda"))
    tensor.is_mps = property(_told(lambda device: device.type == "mps"))
    tensor.is_cpu = property(_told(lambda device: device.type == "cpu"))
    tensor.get_device = _told(lambda device: -1 if device.index is None else device.index)


def type_name(tensor: Any, name: str, asker: FrameType) -> str:
    """For `tensor.type()`, whose true answer is `name`."""
    device = _device_for(tensor, asker)
    if device is not Seen.device and device is not Seen.presumed:
        return name
    told = name.replace("torch.", f"torch.{device.type}.", 1)
    return PresumedType(told) if device is Seen.presumed else told


def _told(answer: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda tensor: answer(_device_for(tensor, sys._getframe(1)))


def _device_for(tensor: Any, asker: FrameType) -> Any:
    device = _true_device(tensor)
    if not (Seen.gpu and _asks_for_user(asker) and device.type == "cpu"):
        return device
    place = place_of(tensor)
    return HOST_DEVICE if place == HOST else Seen.device if place == GPU else Seen.presumed


def _asks_for_user(frame: Any) -> bool:
    """A library's `model.device` only hands on the answer of a parameter."""
    if is_users[frame.f_code.co_filename]:
        return True
    for _ in range(_FRAMES_OF_A_PROPERTY):
        if not (frame.f_back and is_third_party(frame.f_code.co_filename)):
            break
        if frame.f_code.co_name == "device" and is_users[frame.f_back.f_code.co_filename]:
            return True
        frame = frame.f_back
    return False
