"""Notices that a weight is no longer finite, and keeps a few numbers from which to tell where that began.

The numbers stay on their device, and are read only together with the weights, now and then.
"""

from __future__ import annotations

import contextlib
import math
import os
import re
from collections import deque
from typing import TYPE_CHECKING, Any, NamedTuple

import torch

from ..tracer.boundary import Call
from ..tracer.devices import is_capturing
from ..tracer.graph import Graph, name_of, node_of
from ..tracer.nodes import Origin
from ..tracer.sites import Site
from .patching import unseen
from .probing import SHOWS_HOOKS, saved

if TYPE_CHECKING:
    from .watcher import Watcher

_EVERY, _EVERY_IF_READ = 32, 256
"""Backward calls between two looks at the weights. Where each loss is read at once, most NaNs show in that."""
_MOST_RISKS = 8
_MOST_SORTS = 64
_RISKY = re.compile(r"(Sqrt|Log|Log2|Log10|Pow|Div|Acos|Asin|Atanh|Exp)Backward\d")
_STOPS_IT = re.compile(r"(Relu|Threshold|Clamp|ClampMin|Hardtanh|S?Where|MaskedFill)Backward")
_PLAIN = (torch.Tensor, torch.nn.Parameter)
_storage_of = getattr(torch.Tensor, "untyped_storage", torch.Tensor.storage)
_added_device = getattr(torch._C, "_get_privateuse1_backend_name", str)


class _Risk(NamedTuple):
    site: Site
    operation: str
    edge: Any
    """The operand that is nearest to the end of the operation's domain, or furthest beyond it."""
    is_stopped: bool
    """The operation before it lets no gradient through there."""

    def is_met(self, is_backward: bool) -> bool:
        edge = float(self.edge)
        if self.operation in ("acos", "asin", "atanh"):
            return edge > 1 or (edge == 1 and (is_backward or self.operation == "atanh"))
        if self.operation == "exp":
            return edge == math.inf
        if self.operation in ("sqrt", "pow"):
            # Only the result of `sqrt` is saved. Beside a finite loss, a NaN in it is not from the weights.
            return not edge > 0 if is_backward else edge < 0
        return edge <= 0


class _Reading(NamedTuple):
    number: int
    site: Site
    updates: int
    loss: Any
    risks: list[_Risk]


class Spoilage:
    def __init__(self, watcher: Watcher) -> None:
        self._watcher, self._ledger = watcher, watcher.ledger
        self._readings: deque[tuple[Any, ...]] = deque(maxlen=2 * _EVERY)
        """The fields of `_Reading`."""
        self._is_told = False
        self._riskless: set[Call] = set()
        """The sorts of call that have no operation worth reading."""
        if hasattr(os, "register_at_fork"):  # A child that does not train must not compute: it could hang.
            os.register_at_fork(after_in_child=self._readings.clear)

    def before_backward(self, call: Call, roots: Any, graph: Graph | None) -> None:
        number, loss = self._ledger.backwards, roots[0]
        if self._is_told or not call.accumulates:
            return
        risks: list[_Risk]
        every = _EVERY
        try:
            # The usual case, in which every further microsecond would show.
            if graph is None and call in self._riskless and _is_plain_number(loss):
                value, risks, every = loss.item(), [], _EVERY_IF_READ
            elif is_capturing():
                return
            else:
                value, risks = self._read(call, roots, graph)
        except RuntimeError:  # the device is full or has failed, which the job will find out by itself
            return
        self._readings.append((number, call.site, self._ledger.update_count, value, risks))
        is_known_bad = type(value) is float and not math.isfinite(value)
        if is_known_bad or number % every == 0 or number & (number - 1) == 0:
            self.look()

    def _read(self, call: Call, roots: Any, graph: Graph | None) -> tuple[Any, list[_Risk]]:
        loss, value = roots[0], None
        with unseen():
            if _is_readable(loss) and loss.numel() == 1:
                value = loss.item() if loss.device.type == "cpu" else loss.clone()
            if graph is None and call in self._riskless:
                return value, []
            risks = [risk for node in _risky(graph, roots) if (risk := _risk(node))]
        if not risks:
            if len(self._riskless) > _MOST_SORTS:
                self._riskless.clear()
            self._riskless.add(call)
        return value, risks

    def look(self) -> None:
        if self._is_told or not self._readings:
            return
        leaves = (leaf for leaf in self._ledger.leaves.known() if leaf.trainers)
        weights: list[Any] = [getattr(tensor, "_local_tensor", tensor) for tensor in (leaf.tensor() for leaf in leaves)]
        if not _has_nan([each for each in weights if _is_readable(each) and each.numel()]):
            return
        self._is_told = True
        readings = list(map(_Reading._make, self._readings))
        good = [place for place, each in enumerate(readings) if each.loss is None or math.isfinite(each.loss)]
        first_bad = good[-1] + 1 if good else 0
        reading = readings[min(first_bad, len(readings) - 1)]
        self._watcher.reports.spoilt(reading.site, reading.number, _birth(readings[:first_bad], readings[first_bad:]))


def _birth(good: list[_Reading], bad: list[_Reading]) -> dict[str, Any] | None:
    """The one operation that met the end of its domain just then, and had not done so before without harm."""
    last = [each for each in good if each.updates == good[-1].updates]
    harmless = {risk.site for each in good[: -len(last) or None] for risk in each.risks if risk.is_met(True)}
    # Had the weights been spoilt before that forward pass, its operands would be NaN, and meet nothing.
    suspects = [(risk, False) for each in bad[:1] for risk in each.risks if risk.is_met(False)]
    suspects = suspects or [(risk, True) for each in last for risk in each.risks if risk.is_met(True) > risk.is_stopped]
    found = {risk.site: (risk, is_backward) for risk, is_backward in suspects if risk.site not in harmless}
    if len(found) != 1:
        return None
    ((risk, is_backward),) = found.values()
    edge = float(risk.edge)
    is_infinite = edge == 0 or risk.operation == "exp" or (edge == 1 and risk.operation in ("acos", "asin", "atanh"))
    fields = {"stack": risk.site, "operation": risk.operation, "is_backward": is_backward, "is_inherited": False}
    operands = [edge] if math.isfinite(edge) else []
    return {**fields, "value": math.inf if is_infinite else math.nan, "count": 1, "total": 1, "operands": operands}


def _risky(graph: Graph | None, roots: Any) -> list[Any]:
    """Nearest to the loss first. Without a walk of the whole graph, those above the first module."""
    nodes = list(graph.origins) if graph else [node for node in map(node_of, roots) if node is not None]
    seen = set(nodes)
    for node in () if graph else nodes:
        for child, _ in node.next_functions:
            if child is not None and child not in seen and _origin(child) is not None:
                seen.add(child)
                nodes.append(child)
    return [node for node in nodes if _RISKY.match(name_of(node))][:_MOST_RISKS]


def _origin(node: Any) -> Origin | None:
    origin = node.metadata.get("traceback_")
    return origin if type(origin) is Origin and origin.serial > 0 else None


def _risk(node: Any) -> _Risk | None:
    operation, origin = name_of(node).partition("Backward")[0].lower(), _origin(node)
    exponent = getattr(node, "_saved_exponent", 1) if name_of(node) == "PowBackward0" else 1
    is_root = isinstance(exponent, float) and 0 < exponent < 1
    if origin is None or not SHOWS_HOOKS or (operation == "pow" and not is_root):
        return None
    try:
        operand = saved(
            node, {"sqrt": "_saved_result", "exp": "_saved_result", "div": "_saved_other"}.get(operation, "_saved_self")
        )
    except (AttributeError, RuntimeError):  # the engine is about to say the same
        return None
    if (
        not _is_readable(operand)
        or not operand.numel()
        or (operation == "div" and node.next_functions[1][0] is None and not operand.dim())
    ):
        return None
    if operation == "div":
        edge = torch.linalg.vector_norm(operand, -math.inf)
    elif operation in ("acos", "asin", "atanh"):
        edge = torch.linalg.vector_norm(operand, math.inf)
    else:
        edge = operand.max() if operation == "exp" else operand.min()
    is_stopped = any(_STOPS_IT.match(name_of(child)) for child in Graph.children(node))
    return _Risk(origin.site, operation, edge, is_stopped)


def _is_plain_number(loss: Any) -> bool:
    return type(loss) is torch.Tensor and loss.is_cpu and not loss.dim() and not torch._C._len_torch_dispatch_stack()


def _is_readable(tensor: Any) -> bool:
    """A subclass may talk to other ranks when it is read, and a lazy device may compile a program for it."""
    is_dense = type(tensor) in _PLAIN and tensor.layout == torch.strided and not tensor.is_nested
    return (
        is_dense
        and tensor.is_floating_point()
        and tensor.element_size() > 1
        and tensor.device.type in ("cpu", "cuda", "mps", "xpu", _added_device())
        and _storage_of(tensor).size() > 0  # sharding frees a weight's storage and leaves its shape
    )


def _has_nan(tensors: list[Any]) -> bool:
    """One transfer for each device. An infinity may be a mask, or a norm's overflow."""
    alike: dict[Any, list[Any]] = {}
    with unseen(), contextlib.suppress(RuntimeError):  # as above
        for tensor in tensors:
            alike.setdefault((tensor.device, tensor.dtype), []).append(tensor)
        return any(bool(torch.stack(torch._foreach_norm(each)).isnan().any()) for each in alike.values())
    return False
