"""Training on several GPUs: NCCL becomes Gloo, and only the user's code sees a wrapper's devices."""

from __future__ import annotations

import inspect
import sys
from typing import Any, Callable

import torch
from torch import nn

from ..patching import wrap
from ..sites import is_users
from .places import GPU, Seen, gpu_named, is_gpu, local_gpus, place_of
from .substitutes import answering

_DEVICE_ARGUMENTS = ("device_id", "device_ids", "output_device")
_TOLD = "_autofix_told"


class _Told:
    """An attribute of a wrapper, which the user's code reads as it would be with a GPU."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, wrapper: Any, owner: Any = None) -> Any:
        if wrapper is None:
            return self
        for values in (self._told(wrapper), vars(wrapper)):
            if self._name in values:
                return values[self._name]
        raise AttributeError(self._name)

    def __set__(self, wrapper: Any, value: Any) -> None:
        """Once the wrapper is made, torch keeps what it has: it would use a GPU that is set here."""
        told = vars(wrapper).get(_TOLD, {})
        (told if self._name in told else vars(wrapper))[self._name] = value

    def _told(self, wrapper: Any) -> Any:
        code = sys._getframe(2).f_code
        # A subclass's own `forward` would go on to scatter its input over the GPUs.
        scatters = self._name == "device_ids" and code is getattr(type(wrapper).forward, "__code__", None)
        return vars(wrapper).get(_TOLD, {}) if is_users[code.co_filename] and not scatters else {}


def install() -> None:
    wrap(nn.DataParallel, "__init__", _data_parallel)
    for name in ("device_ids", "output_device", "src_device_obj"):
        setattr(nn.DataParallel, name, _Told(name))
    # Its synchronised form has no kernel for the CPU.
    nn.SyncBatchNorm.convert_sync_batchnorm = _unconverted  # type: ignore[method-assign]
    if torch.distributed.is_available():
        wrap(nn.parallel.DistributedDataParallel, "__init__", _distributed)
        for name in ("device_ids", "output_device", "device", "device_type"):
            setattr(nn.parallel.DistributedDataParallel, name, _Told(name))
        for name in ("init_process_group", "new_group", "barrier"):
            wrap(torch.distributed, name, _without_devices)
        torch.distributed.is_nccl_available = answering(True)


def _data_parallel(init: Any, wrapper: Any, *args: Any, **kwargs: Any) -> None:
    """Without a GPU it only calls its module. With one, it would move the module there."""
    init(wrapper, *args, **kwargs)
    given = inspect.signature(init).bind(wrapper, *args, **kwargs).arguments
    told = _numbered(given.get("device_ids") or range(local_gpus()), given.get("output_device"))
    first = gpu_named(told["device_ids"][0])
    vars(wrapper).update({_TOLD: {**told, "src_device_obj": first}, "dim": given.get("dim", 0)})
    wrapper.module.cuda(first)


def _distributed(init: Any, wrapper: Any, *args: Any, **kwargs: Any) -> None:
    _without_devices(init, wrapper, *args, **kwargs)
    given = inspect.signature(init).bind(wrapper, *args, **kwargs).arguments
    ids = [each for each in given.get("device_ids") or () if is_gpu(each)]
    told = _numbered(ids, given.get("output_device")) if ids else {}
    if ids or any(place_of(each) == GPU for each in wrapper.module.parameters()):
        device = gpu_named(ids[0]) if ids else Seen.device
        vars(wrapper)[_TOLD] = {**told, "device": device, "device_type": device.type}


def _numbered(devices: Any, output: Any) -> dict[str, Any]:
    ids = [gpu_named(each).index for each in devices]
    return {"device_ids": ids, "output_device": ids[0] if output is None else gpu_named(output).index}


def _unconverted(module: Any, process_group: Any = None) -> Any:
    return module


def _without_devices(real: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    call = inspect.signature(real).bind(*args, **kwargs)
    for name, value in call.arguments.items():
        if name in _DEVICE_ARGUMENTS:
            call.arguments[name] = None
        elif name == "backend" and "nccl" in str(value).lower():
            call.arguments[name] = "gloo"
    return real(*call.args, **call.kwargs)
