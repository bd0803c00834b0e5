"""Leaves the GPU to the replay, while the kernel keeps every variable, graph and traceback."""

from __future__ import annotations

import gc
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from autofix.run.runner import free_memory

_RETRY_SECONDS = 1.0
_HEADROOM = 2
"""The kernel's peak is short of a whole run's if it failed in its first update."""
_SHARING_LIBRARIES = ("cupy", "jax", "numba.cuda", "pycuda", "tensorrt", "warp")
"""Their arrays can point into a tensor's memory."""


@contextmanager
def device_released(namespace: dict[str, Any], progress: Callable[[str], None]) -> Iterator[None]:
    """Torch's cache is given back. If that is too little, the tensors' bytes wait on the host meanwhile."""
    torch: Any = sys.modules.get("torch")
    modules = _device_modules(torch) if torch else {}
    if modules:
        gc.collect()
    _empty_caches(modules)
    # MPS shares the host's memory.
    crowded = {kind for kind, module in modules.items() if kind != "mps" and _is_crowded(module)}
    storages = _storages_on(torch, crowded) if crowded and _can_move(torch, namespace) else []
    is_host_full = 0 < free_memory() < 2 * sum(storage.nbytes() for storage in storages)
    moved: list[tuple[Any, Any]] = []
    try:
        if storages and not is_host_full:
            progress("Making room on the GPU")
            _move_out(storages, moved)
            _empty_caches(modules)
        yield
    finally:
        _bring_back(torch, moved, progress)


def _device_modules(torch: Any) -> dict[str, Any]:
    """Those in use. Asking any other would start its driver, which takes memory itself."""
    kinds = ("cuda", "xpu", torch._C._get_privateuse1_backend_name())
    modules = {kind: getattr(torch, kind) for kind in kinds if hasattr(getattr(torch, kind, None), "is_initialized")}
    used = {kind: module for kind, module in modules.items() if module.is_initialized()}
    return used | ({"mps": torch.mps} if torch.backends.mps.is_available() else {})


def _empty_caches(modules: dict[str, Any]) -> None:
    for module in modules.values():
        with suppress(AttributeError, RuntimeError):  # a failed assertion on the device leaves it unusable
            module.empty_cache()


def _is_crowded(module: Any) -> bool:
    if not hasattr(module, "mem_get_info"):
        return True
    try:
        peaks = {index: module.max_memory_allocated(index) for index in range(module.device_count())}
        return any(peak and module.mem_get_info(index)[0] < _HEADROOM * peak for index, peak in peaks.items())
    except RuntimeError:
        return False


def _can_move(torch: Any, namespace: dict[str, Any]) -> bool:
    """The bytes come back at other addresses, and nothing may read them in between."""
    if any(name in sys.modules for name in _SHARING_LIBRARIES):
        return False
    if any(issubclass(type(each), torch.cuda.CUDAGraph) for each in gc.get_objects()):
        return False
    others = (frame for thread, frame in sys._current_frames().items() if thread != threading.get_ident())
    frames = (frame for top in others for frame, _ in traceback.walk_stack(top))
    return not any(frame.f_globals is namespace or "torch" in frame.f_globals for frame in frames)


def _storages_on(torch: Any, kinds: set[str]) -> list[Any]:
    """But for those that another process shares."""
    sent = {reference.cdata for reference in torch.multiprocessing.reductions.shared_cache.values()}
    found = {}
    for tensor in _tensors(torch):
        with suppress(RuntimeError):  # sparse, or wrapped by a transform
            if tensor.device.type in kinds and (storage := tensor.untyped_storage()).resizable():
                found[storage._cdata] = storage
    return [storage for key, storage in found.items() if key not in sent and storage.nbytes()]


def _tensors(torch: Any) -> Iterator[Any]:
    """Those that Python holds, their gradients, and what their graphs have saved."""
    plain = (torch.Tensor, torch.nn.Parameter)
    nodes = []
    for tensor in [each for each in gc.get_objects() if type(each) in plain]:
        yield tensor
        with suppress(RuntimeError):  # a view whose base was overwritten
            nodes.append(tensor.grad_fn)
            if tensor.is_leaf and type(tensor.grad) in plain:
                yield tensor.grad
    seen = {None}
    while nodes:
        if (node := nodes.pop()) not in seen:
            seen.add(node)
            with suppress(RuntimeError):
                nodes += (following for following, _ in node.next_functions)
            yield from (tensor for tensor in _saved_by(node) if type(tensor) in plain)


def _saved_by(node: Any) -> Iterator[Any]:
    """Read raw, since unpacking would run a checkpoint's recomputation."""
    for name in (name for name in dir(node) if name.startswith("_raw_saved_")):
        with suppress(AttributeError, RuntimeError):  # freed by a backward call
            saved = getattr(node, name)
            yield from [each.data for each in (saved if isinstance(saved, tuple) else (saved,))]


def _move_out(storages: list[Any], moved: list[tuple[Any, Any]]) -> None:
    """Each storage stays the same object, so views, versions and optimizers notice nothing."""
    for storage in storages:
        with suppress(RuntimeError):  # then it stays
            moved.append((storage, storage.cpu()))
            storage.resize_(0)


def _bring_back(torch: Any, moved: list[tuple[Any, Any]], progress: Callable[[str], None]) -> None:
    """Nothing cuts this short: a tensor without its bytes would crash the kernel."""
    while moved:
        with suppress(KeyboardInterrupt):
            storage, copy = moved[-1]
            try:
                if storage.nbytes() != copy.nbytes():
                    storage.resize_(copy.nbytes())
                storage.copy_(copy)
            except torch.cuda.OutOfMemoryError:
                progress("Another program has taken the GPU's memory. Your tensors are safe, and wait for it to end")
                time.sleep(_RETRY_SECONDS)
            else:
                moved.pop()
