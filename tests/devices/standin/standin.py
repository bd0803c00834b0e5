"""Importing this adds the device "standin", and makes this module `torch.standin`. standin.cpp says what it is."""

import atexit
import contextlib
import ctypes
import sys
from pathlib import Path

import torch

_library = ctypes.CDLL(str(Path(__file__).with_name("libstandin.so")))
_used, _peak, _limit = (ctypes.c_long.in_dll(_library, f"standin_{name}") for name in ("used", "peak", "limit"))
_capturing = ctypes.c_bool.in_dll(_library, "standin_capturing")
atomics, noise = (ctypes.c_double.in_dll(_library, f"standin_{name}") for name in ("atomics", "noise"))
tf32 = ctypes.c_bool.in_dll(_library, "standin_tf32")
_initialized = True


def is_available():
    return True


def is_initialized():
    return True


def device_count():
    return 1


def current_device():
    return 0


def device(*_):
    return contextlib.nullcontext()


def _is_in_bad_fork():
    return False


def get_amp_supported_dtype():
    return [torch.float16, torch.bfloat16]


def manual_seed_all(seed):
    _library.standin_seed(ctypes.c_ulong(seed))


def get_rng_state(device=None):
    state = torch.get_rng_state()
    _library.standin_get_state(ctypes.c_void_p(state.data_ptr()))
    return state


def set_rng_state(state, device=None):
    _library.standin_set_state(ctypes.c_void_p(state.data_ptr()))


def memory_allocated():
    return _used.value


def max_memory_allocated():
    return _peak.value


def empty_cache():
    """Nothing is cached."""


def limit_memory(size):
    _limit.value = size


def is_current_stream_capturing():
    return _capturing.value


@contextlib.contextmanager
def capturing():
    """Kernels run at once, but as in a CUDA graph's capture, the host may not read their results."""
    _capturing.value = True
    try:
        yield
    finally:
        _capturing.value = False


def _lstm_cell(inner, outer, cell, inner_bias=None, outer_bias=None):
    enter, forget, new, leave = (inner + outer + (0 if inner_bias is None else inner_bias + outer_bias)).chunk(4, 1)
    cell = forget.sigmoid() * cell + enter.sigmoid() * new.tanh()
    return leave.sigmoid() * cell.tanh(), cell, cell


def _gru_cell(inner, outer, state, inner_bias=None, outer_bias=None):
    if inner_bias is not None:
        inner, outer = inner + inner_bias, outer + outer_bias
    resets, updates, news = zip(inner.chunk(3, 1), outer.chunk(3, 1))  # noqa: B905
    new = (news[0] + (resets[0] + resets[1]).sigmoid() * news[1]).tanh()
    return (state - new) * (updates[0] + updates[1]).sigmoid() + new, new


def _autocast(operation):
    def lowered(*args):
        kind = torch.get_autocast_dtype("standin")
        with torch.autocast("standin", enabled=False):
            return operation(*(each.to(kind) if getattr(each, "dtype", 0) == torch.float32 else each for each in args))

    return lowered


torch.utils.rename_privateuse1_backend("standin")
_library.standin_start()
atexit.register(_library.standin_drain)
torch._register_device_module("standin", sys.modules[__name__])
manual_seed_all(torch.initial_seed())

# On any device but the CPU, recurrent cells call these fused kernels.
_kernels = torch.library.Library("aten", "IMPL")
_kernels.impl("_thnn_fused_lstm_cell", _lstm_cell, "AutogradPrivateUse1")
_kernels.impl("_thnn_fused_gru_cell", _gru_cell, "AutogradPrivateUse1")
_fallback = torch.library.Library("_", "IMPL")
_fallback.fallback(torch.library.fallthrough_kernel, "AutocastPrivateUse1")
for _name in ("linear", "matmul", "conv2d"):
    _kernels.impl(_name, _autocast(getattr(torch.ops.aten, _name).default), "AutocastPrivateUse1")
