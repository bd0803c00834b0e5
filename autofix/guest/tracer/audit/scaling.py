"""Knows which gradients a `GradScaler` has multiplied, and which steps it skips."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch

from ..boundary import Call
from ..leaves import Trainer
from ..patching import wrap
from ..sites import Site, here
from .finite import Finite, gradient_norms, is_finite
from .guard import guarded
from .ledger import Ledger

if TYPE_CHECKING:
    from ..recorder import Recorder

_SKIPS = 8
_LEAST_SCALE = 0.25
"""A scaler halves its scale until the overflows end. If they go on down to this, they are no overflows."""
_UNCLEARED = 2
_BRIEF = 2
"""A scaler that lasts for no more backward calls than this cannot find its scale."""


class Scaling:
    def __init__(self, recorder: Recorder, ledger: Ledger, finite: Finite) -> None:
        self._recorder, self._updates, self._ledger, self._finite = recorder, recorder.updates, ledger, finite
        self._scaled: set[Site] = set()
        self._unscaled: set[Trainer] = set()
        self._scaler: Any = None
        self._is_pending = self._is_stepping = False
        self._skips: dict[Trainer, int] = {}
        self._uncleared: dict[Trainer, int] = {}
        self._steps: dict[Site, dict[str, Any]] = {}
        self.scale_read = -1
        """The backward calls made when the script last asked for the scale."""
        scaler = getattr(torch.amp, "GradScaler", None) or torch.cuda.amp.GradScaler
        self._built: Site | None = None
        self._built_after = self._brief_skips = 0
        """The backward calls before that; the skips of the scalers that it has built in quick succession."""
        self._first_scale = 0.0
        wrap(scaler, "__init__", self._constructed)
        for name in ("scale", "unscale_", "step", "get_scale"):
            wrap(scaler, name, getattr(self, "_" + name))

    def is_scaled(self, site: Site) -> bool:
        return site in self._scaled

    def holds_scaled(self, trainer: Trainer) -> bool:
        return trainer not in self._unscaled and any(self.is_scaled(delivery.site) for delivery in trainer.fresh)

    @property
    def scale(self) -> float:
        return float(self._scaler._scale)

    def _constructed(self, init: Any, *args: Any, **kwargs: Any) -> None:
        is_brief = self._built is here() and self._updates.backwards - self._built_after <= _BRIEF
        self._built, self._built_after = here(), self._updates.backwards
        self._brief_skips *= is_brief
        init(*args, **kwargs)

    def _scale(self, real: Any, scaler: Any, *args: Any, **kwargs: Any) -> Any:
        if scaler.is_enabled():
            self._scaler, self._is_pending = scaler, True
        return real(scaler, *args, **kwargs)

    def _get_scale(self, real: Any, scaler: Any) -> Any:
        self.scale_read = self._updates.backwards
        return real(scaler)

    def _unscale_(self, real: Any, scaler: Any, optimizer: Any) -> Any:
        self._unscaled.update(self._trainers_of(optimizer))
        return real(scaler, optimizer)

    def _trainers_of(self, optimizer: Any) -> list[Trainer]:
        inner = self._updates.unwrapped(optimizer)
        return [] if inner is None else [self._updates.trainer_of(inner)]

    def before_backward(self, call: Call) -> None:
        if self._is_pending and call.accumulates:
            self._scaled.add(call.site)
        self._is_pending = False
        for trainer in [trainer for trainer, skips in self._skips.items() if skips]:
            is_stuck = not is_finite(gradient_norms(trainer))
            self._uncleared[trainer] = self._uncleared.get(trainer, 0) + 1 if is_stuck else 0

    def before_step(self, trainer: Trainer, site: Site) -> None:
        if self.holds_scaled(trainer) and not self._is_stepping and self.scale_read < self._updates.backwards:
            found = {"stack": site, "optimizer": trainer.number, "scale": self.scale}
            self._steps.setdefault(site, found)
        self._unscaled.discard(trainer)

    def _step(self, real: Any, scaler: Any, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        trainers = self._trainers_of(optimizer) if scaler.is_enabled() else []
        sources = [delivery.site for trainer in trainers for delivery in trainer.fresh]
        self._is_stepping = True
        try:
            result = real(scaler, optimizer, *args, **kwargs)
        finally:
            self._is_stepping = False
        for trainer in trainers:
            self._stepped(scaler, optimizer, trainer, sources)
        return result

    @guarded
    def _stepped(self, scaler: Any, optimizer: Any, trainer: Trainer, sources: list[Site]) -> None:
        self._scaler = scaler
        self._unscaled.discard(trainer)
        found = scaler._per_optimizer_states[id(optimizer)]["found_inf_per_device"].values()
        self._skips[trainer] = self._skips.get(trainer, 0) + 1 if any(map(bool, found)) else 0
        if self._skips[trainer] and sources:
            self._skipped(trainer, here(), sources)

    def _skipped(self, trainer: Trainer, site: Site, sources: list[Site]) -> None:
        self._ledger.spend(trainer, site)
        trainer.spend()
        if self._uncleared.get(trainer, 0) >= _UNCLEARED:
            self._finite.report("unzeroed", site, optimizer=trainer.number, suspects=sources)
        if self._skips[trainer] == 1:
            self._first_scale = self.scale
        reason = "stuck" if self.scale >= self._first_scale else "skipped" if self.scale < _LEAST_SCALE else ""
        self._brief_skips += self._updates.backwards - self._built_after <= _BRIEF
        if self._brief_skips > 2 * _BRIEF or (self._skips[trainer] >= _SKIPS and reason):
            last = self._updates.backwards - 1
            details = {"optimizer": trainer.number, "backward": last, "since": last, "suspects": [self._built, site]}
            self._finite.report("not-finite", sources[-1], reason=reason or "stuck", **details)

    def describe(self) -> list[dict[str, Any]]:
        return list(self._steps.values())
