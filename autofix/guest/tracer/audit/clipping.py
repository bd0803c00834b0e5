"""Notes for each call that clips gradients whether a step then uses them."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

import torch
from torch.nn.utils import clip_grad

from ..leaves import Delivery, Leaf, Trainer, fingerprint, has_gradient
from ..nodes import Clock
from ..patching import Patches, wrap
from ..plan import OPENING
from ..saved import storage_of
from ..sites import Site, here, is_users
from .guard import guarded
from .scaling import Scaling

if TYPE_CHECKING:
    from ..recorder import Recorder


class Clipping:
    def __init__(self, recorder: Recorder, scaling: Scaling) -> None:
        self._recorder, self._scaling = recorder, scaling
        self._clips: dict[Site, dict[str, Any]] = {}
        self._waiting: dict[Trainer, dict[Site, list[Delivery]]] = {}
        self._latest: tuple[Site, int] | None = None
        for name in ("clip_grad_norm_", "clip_grad_value_"):
            wrap(clip_grad, name, self._clip)
            setattr(torch.nn.utils, name, getattr(clip_grad, name))
        if hasattr(torch.nn.utils, "clip_grads_with_norm_"):
            wrap(torch.nn.utils, "clip_grads_with_norm_", self._clip)

        self._by_hand = Patches()
        self._gradients: tuple[int, dict[int, Leaf]] = -1, {}
        """At one time of the clock: the trained leaves, by the address of their gradients."""
        for name in ("clamp_", "clip_"):
            self._by_hand.wrap(torch.Tensor, name, self._clamp)

    def _clamp(self, real: Any, tensor: Any, *args: Any, **kwargs: Any) -> Any:
        if is_users[sys._getframe(2).f_code.co_filename] and type(tensor) is torch.Tensor and not tensor.requires_grad:
            self._clamped(tensor)
        return real(tensor, *args, **kwargs)

    @guarded
    def _clamped(self, tensor: Any) -> None:
        updates = self._recorder.updates
        if self._gradients[0] != Clock.now:
            leaves = (leaf for trainer in updates.trainers() for leaf in trainer.leaves)
            self._gradients = Clock.now, {storage_of(getattr(leaf.tensor(), "grad", None)): leaf for leaf in leaves}
        leaf = self._gradients[1].get(storage_of(tensor) or -1)
        # A loop over the parameters counts once.
        if leaf is not None and updates.moving is None and self._latest != (here(), updates.backwards):
            self._note(here(), 0.0, set(leaf.trainers), 1)

    def _clip(self, real: Any, parameters: Any, *args: Any, **kwargs: Any) -> Any:
        tensors = [parameters] if isinstance(parameters, torch.Tensor) else list(parameters)
        result = real(tensors, *args, **kwargs)
        self._clipped(tensors, args[0] if args else kwargs.get("max_norm", kwargs.get("clip_value", 0)))
        return result

    @guarded
    def _clipped(self, tensors: list[Any], limit: Any) -> None:
        leaves = list(filter(None, map(self._recorder.leaves.find, tensors)))
        clip = self._note(here(), float(limit), {trainer for leaf in leaves for trainer in leaf.trainers}, len(tensors))
        # An update by hand shows only in the weights: they must still be as the backward call left them.
        for leaf in [leaf for leaf in leaves if self._recorder.updates.manual in leaf.trainers][:1]:
            clip["used"] += has_gradient(leaf.tensor()) and fingerprint(leaf.tensor()) == leaf.fingerprint

    def _note(self, site: Site, limit: float, trainers: set[Trainer], size: int) -> dict[str, Any]:
        backwards = self._recorder.updates.backwards
        blank = {"stack": site, "calls": 0, "used": 0, "beside": 0, "scaled": 0, "optimizers": [], "scale": 1.0}
        clip: dict[str, Any] = self._clips.setdefault(site, blank)
        clip.update(calls=clip["calls"] + 1, limit=limit, size=size)
        clip["optimizers"] = sorted({*clip["optimizers"], *(trainer.number for trainer in trainers)})
        self._latest = site, backwards
        for trainer in trainers:
            trainer.drop_cleared()
            self._waiting.setdefault(trainer, {})[site] = trainer.fresh
        if any(map(self._scaling.holds_scaled, trainers)):
            clip["scale"] = scale = self._scaling.scale
            is_allowed_for = self._scaling.scale_read >= backwards - 1 and limit > scale / 1000
            clip["scaled"] += not is_allowed_for
        return clip

    def after_step(self, trainer: Trainer) -> None:
        if self._recorder.updates.backwards >= OPENING:
            self._by_hand.undo()
        if self._latest and self._latest[1] == self._recorder.updates.backwards:
            clip = self._clips[self._latest[0]]
            clip["beside"] += trainer.number not in clip["optimizers"]
        for site, clipped in self._waiting.pop(trainer, {}).items():
            # A step that no backward call has fed uses gradients that the script has put there.
            self._clips[site]["used"] += not trainer.fresh or any(
                delivery in trainer.deliveries for delivery in clipped
            )

    def describe(self) -> list[dict[str, Any]]:
        return list(self._clips.values())
