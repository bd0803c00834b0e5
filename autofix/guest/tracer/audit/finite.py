"""Notices the first NaN or infinity that reaches a weight or stays in the loss."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import torch

from ..boundary import Call
from ..graph import Graph
from ..leaves import Trainer
from ..sites import Site
from ..sketch import UNREADABLE

if TYPE_CHECKING:
    from ..recorder import Recorder

_BAD_LOSSES = 3
_MOST_SIZES = 500


def gradient_norms(trainer: Trainer) -> list[float | None]:
    return _norms([getattr(leaf.tensor(), "grad", None) for leaf in trainer.leaves])


def _norms(tensors: list[Any]) -> list[float | None]:
    given = [each._values() if each.is_sparse else each for each in tensors if each is not None]
    try:
        with torch.no_grad():
            norms = iter(_gathered(torch._foreach_norm(given)) if given else ())
    except UNREADABLE:
        return [None] * len(tensors)
    return [None if tensor is None else next(norms) for tensor in tensors]


def _gathered(norms: Any) -> list[float]:
    """In one transfer, since each would wait for the device."""
    return list(torch.stack([norm.to(norms[0].device) for norm in norms]).tolist())


def is_finite(norms: list[float | None]) -> bool:
    return math.isfinite(sum(filter(None, norms)))


def is_spoilt(tensor: Any) -> bool:
    try:
        return isinstance(tensor, torch.Tensor) and not bool(tensor.detach().isfinite().all())
    except UNREADABLE:
        return False


class Finite:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._norms: list[float | None] = []
        self._step_calls: dict[Trainer, list[int]] = {}
        self._bad: dict[Site, list[int]] = {}
        self._fed_by: Site | None = None
        self.bad_losses = 0
        self.last_good = 0
        """A backward call from which on a second run will see a NaN being born."""

    def after_backward(self, call: Call, loss: Any) -> None:
        self._fed_by = call.site
        # A line search may try a point at which the loss overflows.
        if self._recorder.updates.stepping is not None:
            return
        if not is_spoilt(loss):
            self._bad.pop(call.site, None)
            self.last_good = self.last_good if self._bad else call.index
            return
        self.bad_losses += 1
        bad = self._bad.setdefault(call.site, [])
        bad.append(call.index)
        if len(bad) == _BAD_LOSSES:
            self.report("not-finite", call.site, backward=bad[0], since=max(self.last_good - 1, 0))

    def measure(self, trainer: Trainer) -> None:
        self._norms = gradient_norms(trainer)
        for leaf, norm in zip(trainer.leaves, self._norms):
            if norm:
                leaf.is_moved = True
        if self._recorder.plan.sizes and trainer.steps < _MOST_SIZES:
            self._recorder.facts.write("sizes", {"optimizer": trainer.number, "norms": self._norms})

    def after_step(self, trainer: Trainer, site: Site) -> None:
        calls = self._recorder.updates.backwards
        earlier = self._step_calls.get(trainer, [0, 0])
        self._step_calls[trainer] = [earlier[-1], calls]
        if not is_finite(self._norms) and any(is_spoilt(leaf.tensor()) for leaf in trainer.leaves):
            # The step before may have spoilt the weights by itself.
            self.report(
                "not-finite", self._fed_by or site, optimizer=trainer.number, backward=calls - 1, since=earlier[0]
            )

    def are_weights_finite(self) -> bool:
        weights = [leaf.tensor() for trainer in self._recorder.updates.trainers() for leaf in trainer.leaves]
        return is_finite(_norms(weights)) or not any(map(is_spoilt, weights))

    def report(self, symptom: str, site: Site, **details: Any) -> None:
        """Nothing that the script does from here on means anything."""
        self._recorder.faults.write_graph(Graph([]))
        self._recorder.faults.write_fault(symptom, site, **details)
        self._recorder.stop("fault")
