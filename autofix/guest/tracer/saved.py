"""Copies of the tensors that are saved for backward, from before anyone could overwrite them."""

from __future__ import annotations

import weakref
from typing import Any

import torch

from .leaves import Leaves
from .nodes import Clock
from .sites import here
from .sketch import sketch


def base_of(tensor: Any) -> Any:
    return tensor if tensor._base is None else tensor._base


def storage_of(tensor: Any) -> int:
    try:
        base = base_of(tensor)
        return int(base.data_ptr() - base.storage_offset() * base.element_size())
    except (AttributeError, RuntimeError):  # sparse, lazy and wrapped tensors
        return 0


class Saved:
    __slots__ = ("__weakref__", "alias", "base", "copy", "leaf", "site", "version", "write")

    def __init__(self, tensor: Any, leaves: Leaves, audit: bool) -> None:
        base = base_of(tensor)
        self.base = weakref.ref(base)
        self.leaf = leaves.find(base)
        # Holding the tensor itself would keep its graph alive for ever.
        self.alias = tensor.detach()
        self.copy = self.alias.clone()
        self.version = self.alias._version
        self.write: dict[str, Any] | None = None
        self.site = here() if audit else None
        if not audit and base.grad_fn is not None and type(tensor) is torch.Tensor:
            # Only its version counter is needed, so an activation does not take memory twice.
            self.alias.data = self.copy

    def was_overwritten(self) -> bool:
        return bool(self.alias._version != self.version)

    def differs(self) -> bool:
        """Versions do not show a write through `.data`, NumPy or a fused kernel."""
        return bool(sketch(self.alias) != sketch(self.copy) and not self.copy.isnan().any())

    def value(self) -> Any:
        """The original while autograd would accept it: a script may change a weight through `.data` on purpose."""
        return self.copy if self.was_overwritten() else self.alias


class Copies:
    """A tensor that several nodes save, such as a recurrent weight, is copied once."""

    def __init__(self, leaves: Leaves, audit: bool) -> None:
        self._leaves, self._audit = leaves, audit
        self._recent: weakref.WeakValueDictionary[tuple[Any, ...], Saved] = weakref.WeakValueDictionary()

    def save(self, tensor: Any) -> Saved:
        if type(tensor) not in (torch.Tensor, torch.nn.Parameter) or tensor.layout != torch.strided or tensor.is_nested:
            return Saved(tensor, self._leaves, audit=False)
        base = base_of(tensor)
        key = (id(base), tensor._version, Clock.now, tensor.data_ptr(), tensor.shape, tensor.stride(), tensor.dtype)
        saved = self._recent.get(key)
        if saved is None or saved.base() is not base or tensor.is_complex() or self._audit:
            saved = self._recent[key] = Saved(tensor, self._leaves, self._audit)
        return saved
