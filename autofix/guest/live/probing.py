"""Asks nodes whether their saved tensors are still good, and finds out who has overwritten one."""

from __future__ import annotations

import contextlib
import re
from typing import Any

import torch

from ..tracer.graph import Graph, name_of
from ..tracer.snapshot import saved_names
from .ledger import Ledger
from .origins import number_of
from .writes import Writes

SHOWS_HOOKS = hasattr(torch._C._autograd.SavedTensor, "unpack_hook")
"""Where torch does not, no saved tensor of a healthy job is read."""
_VERSIONS = re.compile(r"\[[^\n]*?is at version (\d+); expected version (\d+)")


def saved(node: Any, name: str) -> Any:
    """None where reading it has effects: a hook's code would run, as a checkpoint's forward, or it would be let go."""
    raw = getattr(node, "_raw_saved_tensors" if name == "saved_tensors" else f"_raw{name}")
    slots = raw if isinstance(raw, (tuple, list)) else [raw]
    is_read_once = getattr(getattr(node, "_forward_cls", None), "clear_saved_tensors_on_access", False)
    return None if is_read_once or any(getattr(slot, "unpack_hook", None) for slot in slots) else getattr(node, name)


def objection(node: Any) -> str:
    """The error that the node would raise for its saved tensors."""
    try:
        for name in saved_names(type(node)):  # type: ignore[arg-type]
            saved(node, name)
    except RuntimeError as error:
        return str(error)
    return ""


def is_freed(node: Any) -> bool:
    return SHOWS_HOOKS and "second time" in objection(node)


def last_objection(node: Any) -> str:
    """A write to a view hides what it has saved, so it is run on zeros. That suits only a last look."""
    if name_of(node) != "CopySlices" or not hasattr(node, "_input_metadata"):
        return objection(node)
    try:
        with torch.no_grad():
            node(*(torch.zeros(each.shape, dtype=each.dtype) for each in node._input_metadata))
    except RuntimeError as error:
        return str(error)
    return ""


def failed_node(graph: Graph, message: str) -> Any:
    """Of those with this objection, the one that the engine comes to first."""
    wanted = _VERSIONS.search(message)
    for node in sorted(graph.origins, key=number_of, reverse=True):
        said = last_objection(node)
        if wanted and wanted[0] in said:
            return node
        if not wanted and "second time" in said and graph.origins[node].visitor >= 0:
            return node
    return None


def writer(node: Any, message: str, writes: Writes, ledger: Ledger) -> dict[str, Any] | None:
    """The write that took the node's tensor from the version that it expects to the next."""
    found = _VERSIONS.search(message)
    expected = int(found[2]) if found else -1
    actual = _VERSIONS.search(last_objection(node))
    if not (found and actual):
        return None

    def is_victim(tensor: Any) -> bool:
        return tensor is not None and tensor._version == int(actual[1]) and _shares_counter(tensor, node)

    for write in reversed(list(writes.log)):
        if write.version == expected and is_victim(write.counter):
            return dict(write.describe())
    for trainer, site, time, versions in reversed(ledger.steps):
        pairs = zip(trainer.leaves, versions)
        if any(version == expected and is_victim(leaf.tensor()) for leaf, version in pairs):
            return {"writer": site, "time": time, "optimizer": trainer.number, "lasting": True, "trainable": True}
    return None


def _shares_counter(tensor: Any, node: Any) -> bool:
    """Counts one more write on the tensor, sees whether the node's objection moves with it, and takes it back."""
    before, counter = last_objection(node), tensor.detach()
    counter.data = torch.empty(0, device="cpu")
    keeping = getattr(torch.autograd, "_unsafe_preserve_version_counter", contextlib.nullcontext)
    with keeping(counter):
        torch.Tensor.zero_(counter)  # looked up on the class, it is not logged
        return last_objection(node) != before
