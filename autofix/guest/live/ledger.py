"""The latest backward calls and steps, and whose gradient each step uses. It reads no tensor's values."""

from __future__ import annotations

import operator
import weakref
from collections import deque
from typing import Any, NamedTuple

from torch.optim import Optimizer

from ..tracer.boundary import Call, describe
from ..tracer.leaves import MANUAL, Leaf, Leaves, Trainer
from ..tracer.nodes import Clock
from ..tracer.sites import Site, here

_KEPT = 256
_KEPT_STEPS = 8
_PARAMETERS = operator.itemgetter("params")


class Backward(NamedTuple):
    like: Call
    """This call, or the last of its sort whose graph was walked."""
    number: int
    time: int
    previous: int
    top: int
    """The number of its newest node."""

    def describe(self) -> dict[str, Any]:
        fields, shift = describe(self.like), self.number - self.like.index
        shifted = {name: [index + shift for index in fields[name]] for name in ("revisits", "repeats")}
        return {**fields, **shifted, "index": self.number, "time": self.time, "previous": self.previous}


class Step(NamedTuple):
    trainer: Trainer
    site: Site
    time: int
    versions: list[int]
    """Of its parameters, before."""


class _Pending(NamedTuple):
    """Gradients from one place that no step has used yet."""

    number: int
    calls: int
    leaves: list[Leaf]
    version: int


def _gradient_version(leaves: list[Leaf]) -> int:
    """Of one that stands for all."""
    gradient = getattr(leaves[-1].tensor(), "grad", None)
    return -1 if gradient is None else int(gradient._version)


class Ledger:
    def __init__(self) -> None:
        self.leaves = Leaves()
        self.manual = Trainer(MANUAL, None)
        self.backwards = 0
        self.counts: dict[int, int] = {}
        self.update_count = 0
        self.last_update = -1
        self.calls: deque[Backward] = deque(maxlen=_KEPT)
        self.updates: deque[dict[str, Any]] = deque(maxlen=_KEPT)
        self.steps: deque[Step] = deque(maxlen=_KEPT_STEPS)
        self._live: weakref.WeakKeyDictionary[Any, Trainer] = weakref.WeakKeyDictionary()
        self._made = 0
        self._pending: dict[Trainer, dict[Site, _Pending]] = {}

    def trainers(self) -> list[Trainer]:
        return [self.trainer_of(optimizer) for optimizer in list(self._live)]

    def trainer_of(self, optimizer: Any) -> Trainer:
        trainer = self._live.get(optimizer)
        if trainer is None:
            trainer = self._live[optimizer] = Trainer(self._made, here(), type(optimizer).__name__)
            self._made += 1
            weakref.finalize(optimizer, self._dismiss, trainer).atexit = False
        groups = optimizer.param_groups
        if sum(map(len, map(_PARAMETERS, groups))) != len(trainer.leaves):
            trainer.hold([self.leaves.of(tensor) for group in groups for tensor in group["params"]])
        return trainer

    def knows(self, candidate: Any) -> bool:
        return isinstance(candidate, Optimizer) and candidate in self._live

    def unwrapped(self, candidate: Any) -> Any:
        return candidate if self.knows(candidate) else None

    def forget(self, tensor: Any) -> None:
        """Its optimizers look at their parameters again when they are next asked for."""
        leaf = self.leaves._by_id.pop(id(tensor), None)
        if leaf is not None:
            leaf.tensor = lambda: None  # type: ignore[assignment]
            for trainer in leaf.trainers:
                trainer.leaves = []

    def before_backward(self, like: Call) -> None:
        """Between two calls, only clearing changes a gradient."""
        for trainer in like.fed if self._pending else ():
            pending = self._pending.get(trainer, {})
            for site, each in list(pending.items()):
                if _gradient_version(each.leaves) != each.version:
                    pending.pop(site, None)

    def after_backward(self, backward: Backward) -> None:
        like = backward.like
        for trainer, leaves in like.fed.items() if like.accumulates else ():
            pending = self._pending.setdefault(trainer, {})
            calls = pending[like.site].calls if like.site in pending else 0
            for site, each in list(pending.items()):
                pending[site] = each._replace(version=_gradient_version(each.leaves))
            pending[like.site] = _Pending(backward.number, calls + 1, leaves, _gradient_version(leaves))
        self.calls.append(backward)
        self.backwards += 1

    def notice_manual(self, loose: list[Leaf], site: Site) -> None:
        """Leaves that get gradients round after round, in a job without an optimizer, are updated by hand."""
        if self._made or not loose:
            return
        again = [leaf for leaf in loose if 0 <= leaf.seen <= site.last_backward]
        for place, leaf in enumerate(loose):
            leaf.trainers.setdefault(self.manual, place)
        if again:
            self.record_update(self.manual, site, max(leaf.seen for leaf in again))

    def unused(self, trainer: Trainer) -> list[_Pending]:
        return [each for each in self._pending.get(trainer, {}).values() if _gradient_version(each.leaves) >= 0]

    def record_update(self, trainer: Trainer, site: Site, time: int) -> None:
        sources = self.unused(trainer)
        self._pending.pop(trainer, None)
        for each in sources if trainer is not self.manual else ():
            for leaf in each.leaves:
                leaf.updated = time
        for leaf in self.leaves.known() if trainer is self.manual else ():
            leaf.updated = leaf.seen
        fields = {"optimizer": trainer.number, "number": trainer.steps, "time": time, "backwards": self.backwards}
        self.updates.append({**fields, "site": site, "rates": [], "sources": [each[:2] for each in sources]})
        self.counts.pop(trainer.number, None)
        self.counts[trainer.number] = trainer.steps = trainer.steps + 1
        if len(self.counts) > _KEPT:  # a job may make an optimizer for each task
            del self.counts[next(iter(self.counts))]
        self.update_count += 1
        self.last_update = time

    def before_step(self, trainer: Trainer, site: Site) -> None:
        versions = [getattr(leaf.tensor(), "_version", -1) for leaf in trainer.leaves]
        self.steps.append(Step(trainer, site, Clock.now, versions))

    def _dismiss(self, trainer: Trainer) -> None:
        """A job may make an optimizer for each task, over the same parameters."""
        self._pending.pop(trainer, None)
        for leaf in trainer.leaves:
            leaf.trainers.pop(trainer, None)
