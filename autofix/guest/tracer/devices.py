"""What the tracer has to do differently on an accelerator."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import warnings
from typing import Any, Callable, ContextManager

import torch

from .patching import wrap

_BUILT_IN = ("cuda", "xpu", "mps", "mtia")
_TORCH = vars(torch)
_added_name = getattr(torch._C, "_get_privateuse1_backend_name", str)
_NEEDS_DETACH = " Can't call numpy() on Tensor that requires grad."


def modules() -> list[Any]:
    """Such as `torch.cuda`, also for a device that this machine lacks."""
    return [_TORCH[name] for name in (*_BUILT_IN, _added_name()) if name in _TORCH]


def in_use() -> list[Any]:
    """Asking opens no device."""
    return [module for module, is_open in _probes(_TORCH.get(_added_name())) if is_open()]


@functools.lru_cache(maxsize=None)
def _probes(_added: Any) -> list[tuple[Any, Callable[[], bool]]]:
    """Kept, since they are asked at every step."""
    return [
        (each, getattr(each, "is_initialized", None) or functools.partial(_holds_memory, each)) for each in modules()
    ]


def _holds_memory(module: Any) -> bool:
    return sys.platform == "darwin" and torch.backends.mps.is_available() and module.current_allocated_memory() > 0


def random_states() -> list[Any]:
    return [module.get_rng_state() for module in in_use() if hasattr(module, "get_rng_state")]


def seeder(module: Any) -> Any:
    return getattr(module, "manual_seed_all", None) or module.manual_seed


def is_capturing() -> bool:
    """While a CUDA graph is captured, nothing is computed and no value may be read."""
    devices = in_use()
    return bool(devices) and any(getattr(module, "is_current_stream_capturing", bool)() for module in devices)


def on_this_thread() -> ContextManager[Any]:
    """A device's nodes would run on a thread of the engine, whose stack holds none of the user's frames."""
    switch = getattr(torch.autograd, "set_multithreading_enabled", None)
    return switch(False) if switch and in_use() else contextlib.nullcontext()


def install() -> None:
    _ask_for_deterministic_kernels()
    wrap(torch.Tensor, "numpy", _to_numpy)
    # `set_default_device` lists the constructors at its first use, and would not know them once they are wrapped.
    with contextlib.suppress(ImportError):
        from torch.utils._device import _device_constructors

        _device_constructors()


def _ask_for_deterministic_kernels() -> None:
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    warnings.filterwarnings("ignore", message=".*(not have a deterministic implementation|non-deterministic algorithm)")
    # The mode would also fill `torch.empty` with NaN.
    getattr(torch._C, "_set_deterministic_fill_uninitialized_memory", bool)(False)
    wrap(torch._C, "_set_deterministic_algorithms", _stay_deterministic)
    torch._C._set_deterministic_algorithms(False)
    cudnn = torch.backends.cudnn
    cudnn.benchmark = False
    vars(type(cudnn))["benchmark"].setter = torch._C._set_cudnn_benchmark = lambda wanted: None  # type: ignore[assignment]


def _stay_deterministic(real: Any, mode: bool, warn_only: bool = False) -> None:
    real(True, warn_only=warn_only or not mode)


def _to_numpy(real: Any, tensor: Any, *args: Any, **kwargs: Any) -> Any:
    """Torch objects to the device first, which hides that the tensor also has a graph."""
    try:
        return real(tensor, *args, **kwargs)
    except TypeError as error:
        if tensor.requires_grad and torch.is_grad_enabled() and "Tensor.cpu()" in str(error):
            error.args = (f"{error}{_NEEDS_DETACH}",)
        raise
