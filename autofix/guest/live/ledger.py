"""The latest backward calls and steps, and whose gradient each step uses. It reads no tensor's values."""

from __future__ import annotations

import operator
import weakref
from collections import deque
from typing import Any, Callable, List, NamedTuple, Tuple

from torch.optim import Optimizer

from ..tracer.boundary import Call, describe
from ..tracer.leaves import MANUAL, Leaf, Leaves, Trainer
from ..tracer.nodes import Clock
from ..tracer.sites import Site, here

_KEPT = 256
_MOST_UNBOOKED = 32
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


# Plain tuples, since making a named one is a call, and each call shows in a fast job.
Step = Tuple[Trainer, Site, int, List[int]]
"""With its time, and the versions of its parameters before it."""
_Pending = Tuple[int, int, List[Leaf], int]
"""Gradients from one place that no step has used yet: the last call, how many calls, the leaves and a version."""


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
        self._unbooked: list[tuple[Trainer, Site, int, int, list[_Pending]]] = []
        self._latest: tuple[Callable[[], Any], Trainer] = lambda: None, self.manual
        self._live: weakref.WeakKeyDictionary[Any, Trainer] = weakref.WeakKeyDictionary()
        self._made = 0
        self.pending: dict[Trainer, dict[Site, _Pending]] = {}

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

    def stepping(self, optimizer: Any) -> Trainer | None:
        """Its trainer, if it is known. The usual case first: the same one as last time, with one group."""
        latest, trainer = self._latest
        if latest() is optimizer:
            groups = optimizer.param_groups
            if len(groups) == 1 and len(groups[0]["params"]) == len(trainer.leaves):
                return trainer
        if not self.knows(optimizer):
            return None
        self._latest = weakref.ref(optimizer), self.trainer_of(optimizer)
        return self._latest[1]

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

    def drop_cleared(self, like: Call) -> None:
        """Between two calls, only clearing changes a gradient."""
        for trainer in like.fed:
            pending = self.pending.get(trainer, {})
            for site, (_, _, leaves, version) in list(pending.items()):
                if _gradient_version(leaves) != version:
                    pending.pop(site, None)

    def after_backward(self, backward: Backward) -> None:
        like = backward.like
        for trainer, leaves in like.fed.items() if like.accumulates else ():
            pending, calls = self.pending.setdefault(trainer, {}), 0
            if pending:
                calls = pending[like.site][1] if like.site in pending else 0
                pending.update({site: (*each[:3], _gradient_version(each[2])) for site, each in pending.items()})
            pending[like.site] = self.backwards, calls + 1, leaves, _gradient_version(leaves)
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
        return [each for each in self.pending.get(trainer, {}).values() if _gradient_version(each[2]) >= 0]

    def record_update(self, trainer: Trainer, site: Site, time: int) -> None:
        self._unbooked.append((trainer, site, time, self.backwards, self.unused(trainer)))
        self.pending.pop(trainer, None)
        self.update_count += 1
        self.last_update = time
        if trainer is self.manual or trainer is not self._unbooked[0][0] or len(self._unbooked) >= _MOST_UNBOOKED:
            self.book()

    def book(self) -> None:
        """Bring `updates`, `counts` and the leaves' times up to date. Many at once cost less than one at each step."""
        unbooked, self._unbooked = self._unbooked, []
        for trainer, site, time, backwards, sources in unbooked:
            for _, _, leaves, _ in sources if trainer is not self.manual else ():
                for leaf in leaves:
                    leaf.updated = time
            for leaf in self.leaves.known() if trainer is self.manual else ():
                leaf.updated = leaf.seen
            fields = {"optimizer": trainer.number, "number": trainer.steps, "time": time, "backwards": backwards}
            self.updates.append({**fields, "site": site, "rates": [], "sources": [each[:2] for each in sources]})
            self.counts.pop(trainer.number, None)
            self.counts[trainer.number] = trainer.steps = trainer.steps + 1
            if len(self.counts) > _KEPT:  # a job may make an optimizer for each task
                del self.counts[next(iter(self.counts))]

    def before_step(self, trainer: Trainer, site: Site) -> None:
        versions = [getattr(leaf.tensor(), "_version", -1) for leaf in trainer.leaves]
        self.steps.append((trainer, site, Clock.now, versions))

    def _dismiss(self, trainer: Trainer) -> None:
        """A job may make an optimizer for each task, over the same parameters."""
        self.pending.pop(trainer, None)
        for leaf in trainer.leaves:
            leaf.trainers.pop(trainer, None)
