"""Training on several GPUs: NCCL becomes Gloo, and no wrapper is tied to a device."""

from __future__ import annotations

import inspect
from typing import Any, Callable

import torch
from torch import nn

from ..patching import wrap
from .substitutes import answering

_DEVICE_ARGUMENTS = ("device_id", "device_ids", "output_device")


def install() -> None:
    wrap(nn.DataParallel, "__init__", _data_parallel)
    # Its synchronised form has no kernel for the CPU.
    nn.SyncBatchNorm.convert_sync_batchnorm = _unconverted  # type: ignore[method-assign]
    if torch.distributed.is_available():
        wrap(nn.parallel.DistributedDataParallel, "__init__", _without_devices)
        for name in ("init_process_group", "new_group", "barrier"):
            wrap(torch.distributed, name, _without_devices)
        torch.distributed.is_nccl_available = answering(True)


def _data_parallel(init: Any, wrapper: Any, *args: Any, **kwargs: Any) -> None:
    """Without a GPU it only calls its module. With one, it would move the module there."""
    init(wrapper, *args, **kwargs)
    wrapper.module.cuda()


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
