"""Autocast, the gradient scaler and the choice of kernels. The first two stay on, so that their faults show."""

from __future__ import annotations

import contextlib
import functools
from typing import Any

import torch

from ..patching import wrap
from .places import is_gpu
from .substitutes import replace_function

_IN_FLOAT32 = """
    acos asin cosh cosine_similarity cumprod cumsum dist erfinv exp expm1 group_norm layer_norm linalg_vector_norm log
    log10 log1p log2 log_softmax logsumexp norm pdist pow reciprocal renorm rsqrt sinh softmax softplus sum tan
""".split()  # noqa: SIM905
"""CUDA's autocast widens these, and the CPU's would let them overflow."""
_libraries: list[Any] = []  # a kernel is registered for as long as its library lives


def install() -> None:
    wrap(torch.autocast, "__init__", _autocast)
    if hasattr(torch.amp, "GradScaler"):
        wrap(torch.amp.GradScaler, "__init__", _scaler)
    if hasattr(torch, "get_autocast_dtype"):
        for name in ("is_autocast_enabled", "get_autocast_dtype"):
            replace_function(torch, name, _of_the_cpu)
        for name in ("custom_fwd", "custom_bwd"):
            wrap(torch.amp, name, lambda real, *args, device_type, **kwargs: real(*args, device_type="cpu", **kwargs))
    wrap(torch.optim.Optimizer, "__init__", _uncaptured)
    # The one attention kernel that takes every input.
    replace_function(torch._C, "_set_sdp_use_math", lambda real, enabled: real(True))


def _autocast(init: Any, context: Any, device_type: Any, dtype: Any = None, *args: Any, **kwargs: Any) -> None:
    if is_gpu(device_type):
        device_type, dtype = "cpu", dtype or torch.float16
    if device_type == "cpu" and not _libraries and hasattr(torch._C, "_ExcludeDispatchKeyGuard"):
        _widen_as_on_cuda()
    init(context, device_type, dtype, *args, **kwargs)


def _widen_as_on_cuda() -> None:
    core: Any = torch._C
    _libraries.append(torch.library.Library("aten", "IMPL", "AutocastCPU"))  # type: ignore[no-untyped-call]
    autocast = core.DispatchKeySet(core.DispatchKey.AutocastCPU)

    def in_float32(operator: Any, *args: Any, **kwargs: Any) -> Any:
        with core._ExcludeDispatchKeyGuard(autocast):
            return operator(*map(_widened, args), **kwargs)

    for packet in (getattr(torch.ops.aten, name) for name in _IN_FLOAT32):
        for operator in (getattr(packet, overload) for overload in packet.overloads()):
            with contextlib.suppress(RuntimeError):  # an overload that only TorchScript has
                has_kernel = functools.partial(core._dispatch_has_kernel_for_dispatch_key, operator.name())
                if has_kernel("AutocastCUDA") and not has_kernel("AutocastCPU"):
                    _libraries[0].impl(operator, functools.partial(in_float32, operator))


def _widened(value: Any) -> Any:
    is_narrow = isinstance(value, torch.Tensor) and value.dtype in (torch.float16, torch.bfloat16)
    return value.float() if is_narrow else value


def _scaler(init: Any, scaler: Any, device: Any = None, *args: Any, **kwargs: Any) -> None:
    init(scaler, "cpu", *args, **kwargs)


def _of_the_cpu(real: Any, device_type: str = "cuda") -> Any:
    return real("cpu" if is_gpu(device_type) else device_type)


def _uncaptured(init: Any, optimizer: Any, params: Any, defaults: dict[str, Any]) -> None:
    """Only a CUDA graph needs a capturable step, which the CPU refuses."""
    init(optimizer, params, {**defaults, "capturable": False} if defaults.get("capturable") else defaults)
