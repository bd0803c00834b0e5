"""Making, moving and loading tensors."""

from __future__ import annotations

import sys
from functools import partial
from typing import Any, Callable

import torch

from ..patching import wrap
from ..sites import is_users
from .places import (
    GPU,
    HOST,
    HOST_DEVICE,
    PresumedType,
    Seen,
    as_cpu,
    is_gpu,
    make_gpu_the_default,
    mark,
    mark_storage,
    place_named,
    place_of,
    would_copy,
)
from .substitutes import answering, replace_class, replace_function
from .whereabouts import type_name

_FROM_NOTHING = """
    arange bartlett_window blackman_window empty empty_permuted empty_strided eye full hamming_window hann_window
    kaiser_window linspace logspace ones rand randint randn randperm range scalar_tensor tril_indices triu_indices zeros
""".split()  # noqa: SIM905
_FROM_DATA = """
    as_tensor asarray empty_like full_like normal ones_like rand_like randint_like randn_like sparse_bsc_tensor
    sparse_bsr_tensor sparse_compressed_tensor sparse_coo_tensor sparse_csc_tensor sparse_csr_tensor zeros_like
""".split()  # noqa: SIM905
_METHODS = ("new", "new_empty", "new_empty_strided", "new_full", "new_ones", "new_tensor", "new_zeros")
_TYPES = ("BFloat16", "Bool", "Byte", "Char", "Double", "Float", "Half", "Int", "Long", "Short")
_CALLER_OF_FUNCTION = 2
_CPU = torch.device("cpu")


def install() -> None:
    _install_factories()
    _install_moves()
    _install_devices()
    torch.serialization.register_package(0, answering(None), _restored)
    for storage in (getattr(torch, name) for name in ("UntypedStorage", "TypedStorage") if hasattr(torch, name)):
        storage.cuda = lambda self, *args, **kwargs: mark_storage(self, GPU)


def _install_factories() -> None:
    for name in (*_FROM_NOTHING, "tensor"):
        replace_function(torch, name, _made_afresh)
    for owner, names in ((torch, _FROM_DATA), (torch.fft, ("fftfreq", "rfftfreq"))):
        for name in names:
            replace_function(owner, name, _made)
    for name in _METHODS:
        replace_function(torch.Tensor, name, _made)
    for name in (f"{kind}Tensor" for kind in _TYPES):
        replace_class(torch.cuda, name, getattr(torch, name), lambda *args, **kwargs: mark(_made(*args, **kwargs), GPU))


def _made(real: Any, /, *args: Any, **kwargs: Any) -> Any:
    kwargs.pop("pin_memory", None)
    if not is_gpu(kwargs.get("device")):
        return real(*args, **kwargs)
    made = real(*args, **{**kwargs, "device": "cpu"})
    return mark(made, GPU) if place_named(kwargs["device"]) else made


def _made_afresh(real: Any, /, *args: Any, **kwargs: Any) -> Any:
    made = _made(real, *args, **kwargs)
    device = kwargs.get("device")
    if Seen.gpu_default if device is None else place_named(device) != HOST:
        return made
    follows_a_tensor = any(isinstance(each, torch.Tensor) for each in (*args, *kwargs.values()))
    by_user = is_users[sys._getframe(_CALLER_OF_FUNCTION).f_code.co_filename]
    return mark(made, HOST) if by_user and not follows_a_tensor else made


def _install_moves() -> None:
    tensor: Any = torch.Tensor
    convert = tensor.to

    def moved(source: Any, target: str, call: Callable[[], Any]) -> Any:
        is_a_copy, result = would_copy(source, target), call()
        return mark(convert(source, copy=True) if is_a_copy and result is source else result, target)

    def to(real: Any, source: Any, /, *args: Any, **kwargs: Any) -> Any:
        device = args[0] if args else kwargs.get("device")
        if device is None or isinstance(device, torch.dtype):
            return real(source, *args, **kwargs)
        target = place_named(device)
        # Not by name: a `__torch_function__` calls this again, and that must not count as a move.
        if target or is_gpu(device):
            args, kwargs = ((_CPU, *args[1:]), kwargs) if args else (args, {**kwargs, "device": _CPU})
        if target is None:
            result = real(source, *args, **kwargs)
            return mark(result, None) if place_of(source) == HOST else result
        return moved(source, target, partial(real, source, *args, **kwargs))

    def cuda(source: Any, device: Any = None, non_blocking: bool = False, **kwargs: Any) -> Any:
        return source.to("cuda" if device is None else device, **kwargs)

    def typed(real: Any, source: Any, dtype: Any = None, *args: Any, **kwargs: Any) -> Any:
        on_host = _host_type(dtype)
        call = partial(real, source, on_host, *args, **kwargs)
        if dtype is None:
            return type_name(source, call(), sys._getframe(_CALLER_OF_FUNCTION))
        if isinstance(dtype, PresumedType):
            return to(lambda *_: call(), source, Seen.presumed)
        return call() if on_host is dtype else moved(source, GPU, call)

    replace_function(tensor, "to", to)
    replace_function(tensor, "type", typed)
    replace_function(tensor, "type_as", lambda real, source, other: source.to(other))
    replace_function(tensor, "cpu", lambda real, source, **kwargs: source.to("cpu", **kwargs))
    tensor.cuda = cuda
    tensor.pin_memory = lambda source, device=None: convert(source, copy=True)
    tensor.record_stream = answering(None)


def _host_type(kind: Any) -> Any:
    """For `torch.cuda.FloatTensor` and the like, as a class or by name. Anything else is given back."""
    if isinstance(kind, str) and kind.startswith(("torch.cuda.", "torch.mps.")):
        return getattr(torch, kind.rpartition(".")[2])
    return getattr(torch, kind.__name__) if getattr(kind, "__module__", "") == "torch.cuda" else kind


def _install_devices() -> None:
    """A device keeps its name, so that the script takes the branches that it would take on a GPU."""

    def numbered(real: Any, /, *args: Any, **kwargs: Any) -> Any:
        return real(f"cuda:{args[0]}", *args[1:], **kwargs) if args and type(args[0]) is int else real(*args, **kwargs)

    def parsed(real: Any, /, *args: Any, **kwargs: Any) -> Any:
        if type(kwargs.get("device")) is int:
            kwargs["device"] = "cuda"
        device, *rest = numbered(real, *args, **kwargs)
        given = args[0] if args else kwargs.get("device")
        is_host = place_named(given) == HOST
        return (HOST_DEVICE if is_host else given if given is Seen.presumed else device, *rest)

    def made(real: Any, /, *args: Any, **kwargs: Any) -> Any:
        device = numbered(real, *args, **kwargs)
        by_user = is_users[sys._getframe(_CALLER_OF_FUNCTION).f_code.co_filename]
        return HOST_DEVICE if by_user and device == HOST_DEVICE else device

    def default_type(real: Any, t: Any) -> None:
        if _host_type(t) is not t:
            make_gpu_the_default()
        real(_host_type(t))

    def default_device(init: Any, context: Any, device: Any) -> None:
        if place_named(device) == GPU:
            make_gpu_the_default()
        init(context, "cpu" if is_gpu(device) else device)

    def scripted(call: Any, /, *args: Any, **kwargs: Any) -> Any:
        return call(*map(as_cpu, args), **{name: as_cpu(value) for name, value in kwargs.items()})

    for compiled in (torch._C.ScriptFunction, torch._C.ScriptMethod):
        wrap(compiled, "__call__", scripted)
    replace_class(torch, "device", torch.device, made)
    replace_class(torch, "Generator", torch.Generator, lambda real, device="cpu": real())
    wrap(torch._C._nn, "_parse_to", parsed)
    wrap(torch, "set_default_tensor_type", default_type)
    if hasattr(torch, "set_default_device"):
        from torch.utils._device import DeviceContext

        wrap(DeviceContext, "__init__", default_device)


def _restored(storage: Any, location: str) -> Any:
    return mark_storage(storage, GPU) if is_gpu(location) else None
