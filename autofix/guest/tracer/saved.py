"""Copies of the tensors that are saved for backward, from before anyone could overwrite them. They lie on the host."""

from __future__ import annotations

import os
import weakref
from collections import OrderedDict
from typing import Any

import torch

from .leaves import Leaves
from .nodes import Clock
from .sites import here
from .sketch import sketch

_set_data: Any = torch.Tensor.data.__set__  # type: ignore[attr-defined]


def base_of(tensor: Any) -> Any:
    return tensor if tensor._base is None else tensor._base


def storage_of(tensor: Any) -> int:
    try:
        base = base_of(tensor)
        return int(base.data_ptr() - base.storage_offset() * base.element_size())
    except (AttributeError, RuntimeError):  # sparse, lazy and wrapped tensors
        return 0


def _is_plain(tensor: Any) -> bool:
    is_dense = tensor.layout == torch.strided and not (tensor.is_nested or tensor.is_meta or tensor.is_quantized)
    return type(tensor) in (torch.Tensor, torch.nn.Parameter) and is_dense


def _counter_of(tensor: Any) -> Any:
    """A tensor that shares the version counter, and holds no memory."""
    counter = tensor.detach()
    _set_data(counter, counter.new_empty(0))
    return counter


def _unexpanded(tensor: Any) -> Any:
    sizes = [min(size, 1) if stride == 0 else size for size, stride in zip(tensor.shape, tensor.stride())]
    return tensor.as_strided(sizes, tensor.stride())


class _Writers:
    """The version counters of the saved tensors on one storage. cuDNN saves an RNN's weights under a second one."""

    def __init__(self) -> None:
        self._counters: dict[int, tuple[Any, int]] = {}

    def add(self, tensor: Any) -> None:
        if id(base_of(tensor)) not in self._counters:
            self._counters[id(base_of(tensor))] = _counter_of(tensor), tensor._version

    def have_written(self) -> bool:
        return any(counter._version != version for counter, version in self._counters.values())


class Saved:
    __slots__ = (
        *("__weakref__", "base", "leaf", "site", "version", "write", "writers", "readers", "last_call"),
        *("_alias", "_copy", "_layout", "_is_whole"),
    )

    def __init__(self, tensor: Any, leaves: Leaves, audit: bool) -> None:
        base = base_of(tensor)
        self.base = weakref.ref(base)
        self.leaf = leaves.find(base)
        self.version = tensor._version
        self.write: dict[str, Any] | None = None
        self.writers: _Writers | None = None
        self.site = here() if audit else None
        self.readers = 0
        """The nodes that saved it, and have not freed it."""
        self.last_call = -1
        # Holding the tensor itself would keep its graph alive for ever.
        self._alias, self._is_whole = tensor.detach(), True
        self._layout = (tensor.shape, tensor.stride(), tensor.device) if _is_plain(tensor) else None
        self._copy = _unexpanded(self._alias).to("cpu", copy=True) if self._layout else self._alias.clone()
        if not audit and base.grad_fn is not None:
            self.let_go()

    @property
    def size(self) -> int:
        return int(self._copy.numel() * self._copy.element_size()) if self._layout else 0

    def let_go(self) -> None:
        """Keep only the copy, and the original's version counter."""
        if self._layout and self._is_whole:
            self._alias, self._is_whole, self.site = _counter_of(self._alias), False, None

    def drop_copy(self) -> None:
        self._copy = None

    def was_overwritten(self) -> bool:
        return bool(self._alias._version != self.version)

    def differs(self) -> bool:
        """Versions do not show a write through `.data`, NumPy or a fused kernel."""
        copy = self._restored()
        return bool(sketch(self._alias) != sketch(copy) and not copy.isnan().any())

    def value(self) -> Any:
        """The original while autograd would accept it: a script may change a weight through `.data` on purpose."""
        is_outdated = self.was_overwritten() or (self.writers and self.writers.have_written())
        return self._alias if self._is_whole and not is_outdated else self._restored()

    def _restored(self) -> Any:
        """With the original's strides: kernels are chosen by them, and some accept no others."""
        if self._copy is None:
            raise MemoryError("The host ran out of memory for the graphs that the script keeps.")
        if self._layout is None:
            return self._copy
        shape, strides, device = self._layout
        if self._copy.stride() == strides:
            return self._copy.to(device).expand(shape)
        restored = torch.empty_strided(shape, strides, dtype=self._copy.dtype, device=device)
        _unexpanded(restored).copy_(self._copy)
        return restored


class Copies:
    """A tensor that several nodes save, such as a recurrent weight, is copied once."""

    def __init__(self, leaves: Leaves, audit: bool, room: int | None = None) -> None:
        """`room` is for the copies that autograd would have freed, and that no later call has asked for."""
        self._leaves, self._audit, self._room = leaves, audit, _host_memory() // 4 if room is None else room
        self._recent: weakref.WeakValueDictionary[tuple[Any, ...], Saved] = weakref.WeakValueDictionary()
        self._writers: weakref.WeakValueDictionary[int, _Writers] = weakref.WeakValueDictionary()
        self._spent: OrderedDict[int, tuple[weakref.ref[Saved], int]] = OrderedDict()
        self._spent_size = 0

    def save(self, tensor: Any) -> Saved:
        if not _is_plain(tensor):
            return Saved(tensor, self._leaves, audit=False)
        base = base_of(tensor)
        key = (id(base), tensor._version, Clock.now, tensor.data_ptr(), tensor.shape, tensor.stride(), tensor.dtype)
        saved = self._recent.get(key)
        if saved is None or saved.base() is not base or tensor.is_complex() or self._audit:
            saved = self._recent[key] = Saved(tensor, self._leaves, self._audit)
            if base.grad_fn is None:
                saved.writers = self._writers_of(tensor)
        saved.readers += 1
        return saved

    def _writers_of(self, tensor: Any) -> _Writers:
        writers = self._writers.get(storage_of(tensor))
        if writers is None or writers.have_written():
            writers = self._writers[storage_of(tensor)] = _Writers()
        writers.add(tensor)
        return writers

    def freed(self, saved: Saved) -> None:
        """Autograd would now free it for one node, had we not retained the graph."""
        saved.readers -= 1
        if saved.readers < 0 and saved.last_call != Clock.now:
            self._unlist(id(saved))
        if saved.readers:
            return
        saved.last_call, base, key = Clock.now, saved.base(), id(saved)
        if base is None or not (isinstance(base, torch.nn.Parameter) or base.is_leaf & base.requires_grad):
            saved.let_go()
        self._spent[key] = weakref.ref(saved, lambda _: self._unlist(key)), saved.size
        self._spent_size += saved.size
        while self._spent_size > self._room and (oldest := next(iter(self._spent.values()))[0]()):
            if oldest.last_call == Clock.now:
                break
            self._unlist(id(oldest))
            oldest.drop_copy()

    def _unlist(self, key: int) -> None:
        self._spent_size -= self._spent.pop(key, (None, 0))[1]


def _host_memory() -> int:
    """Windows does not tell through the standard library."""
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else 16 << 30
