"""Sees every update: an optimizer's step, or a leaf that the script changed between two backward calls."""

from __future__ import annotations

import weakref
import zlib
from typing import TYPE_CHECKING, Any

import torch
from torch.optim import Optimizer

from . import devices, steady
from .audit.hiding import count_write
from .leaves import MANUAL, Leaf, Trainer, fingerprint, has_gradient
from .nodes import Clock
from .patching import wrap
from .plan import SAMPLE_EVERY
from .sites import Site, here
from .sketch import sketch
from .still import StrictlyStill

if TYPE_CHECKING:
    from .recorder import Recorder

_WRAPPED = "_autofix_wrapped"


class Updates:
    def __init__(self, recorder: Recorder) -> None:
        plan, leaves = recorder.plan, recorder.leaves
        self._recorder, self._plan, self._facts, self._leaves = recorder, plan, recorder.facts, leaves
        self._live: weakref.WeakKeyDictionary[Any, Trainer] = weakref.WeakKeyDictionary()
        self.manual = Trainer(MANUAL, None)
        self.counts: dict[int, int] = {}
        """Updates so far, by optimizer."""
        self.total = 0
        self.made = 0
        self.last_time = -1
        self.backwards = 0
        self.stepping: Trainer | None = None
        """The optimizer whose step is under way, be it in its closure."""
        self.moving: Trainer | None = None
        """The optimizer whose own code is running. A closure is the script's code."""
        self.closure_began: int | None = None
        """In a step's second or later call of its closure: the backward calls made before."""
        self.strictly_still = StrictlyStill(leaves) if plan.strictly_still else None
        self._waiting: dict[Trainer, tuple[Any, list[float] | None]] = {}
        wrap(Optimizer, "__init__", self._constructed)

    def trainers(self) -> list[Trainer]:
        """The live optimizers, brought up to date with their parameter groups."""
        return [self.trainer_of(optimizer) for optimizer in list(self._live)]

    def optimizers(self) -> dict[int, Any]:
        return {trainer.number: optimizer for optimizer, trainer in list(self._live.items())}

    def trainer_of(self, optimizer: Any) -> Trainer:
        trainer = self._live.get(optimizer)
        if trainer is None:
            trainer = self._live[optimizer] = Trainer(self.made, here(), type(optimizer).__name__)
            self.made += 1
        groups = optimizer.param_groups
        if sum(len(group["params"]) for group in groups) != len(trainer.leaves):
            tensors = [tensor for group in groups for tensor in group["params"]]
            # By age, so that runs can be compared however their scripts list them. A later group comes last.
            places = {id(leaf.tensor()): place for place, leaf in enumerate(trainer.leaves)}
            birth_of = self._recorder.modules.birth_of
            tensors.sort(key=lambda tensor: (places.get(id(tensor), len(places)), birth_of(tensor)[0]))
            trainer.hold(list(map(self._leaves.of, tensors)))
        return trainer

    def knows(self, candidate: Any) -> bool:
        return isinstance(candidate, Optimizer) and candidate in self._live

    def unwrapped(self, candidate: Any) -> Any:
        """The optimizer that it is, or that it stands in for, as a trainer's wrapper does."""
        fields = vars(candidate) if isinstance(candidate, Optimizer) else {}
        return next(filter(self.knows, (candidate, fields.get("optimizer"), fields.get("_optimizer"))), None)

    def _constructed(self, init: Any, optimizer: Any, *args: Any, **kwargs: Any) -> None:
        init(optimizer, *args, **kwargs)
        self._recorder.after_construction(self.trainer_of(optimizer))
        kind = type(optimizer)
        if not getattr(kind.step, _WRAPPED, False):
            wrap(kind, "step", self._step)
            setattr(kind.step, _WRAPPED, True)

    def _step(self, step: Any, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        if self.moving is not None or devices.is_capturing():
            return step(optimizer, *args, **kwargs)
        trainer, site = self.trainer_of(optimizer), here()
        closure = args[0] if args else kwargs.get("closure")
        skimmer = self._recorder.skimmer
        if skimmer and skimmer.skims_step(trainer, site, has_closure=callable(closure)):
            return self._skim(trainer, site, step, optimizer, *args, **kwargs)
        rates = [float(group["lr"]) for group in optimizer.param_groups if group.get("lr") is not None]
        # A closure makes its gradients inside the step.
        fields = None if callable(closure) else self._describe(trainer, site, rates)
        settings = {"settings": _settings(optimizer, self._plan.whole)} if self._is_measured(trainer) else {}
        if callable(closure):
            closure = self._noticing_inner_steps(closure, trainer)
            args, kwargs = ((closure, *args[1:]), kwargs) if args else (args, {**kwargs, "closure": closure})
        else:
            self._recorder.before_step(trainer, site)
        outer = self.stepping, self.closure_began
        self.stepping = self.moving = trainer
        for tensor in (leaf.tensor() for leaf in trainer.leaves) if self._plan.exposed else ():
            if tensor is not None and tensor.grad is not None:
                count_write(tensor)
        try:
            if self._plan.still:
                with torch.enable_grad():
                    result = closure() if callable(closure) else None
            elif self._plan.steady:
                result = steady.step(step, trainer, optimizer, *args, **kwargs)
            else:
                result = step(optimizer, *args, **kwargs)
        finally:
            self.moving = None
            self.stepping, self.closure_began = outer
        if callable(closure):
            self._recorder.before_step(trainer, site)
        trainer.note_step(Clock.now)
        self._record(trainer, Clock.now, {**(fields or self._describe(trainer, site, rates)), **settings})
        Clock.tick()
        self._recorder.after_update(trainer, site)
        trainer.spend()
        return result

    def _skim(self, trainer: Trainer, site: Site, step: Any, /, *args: Any, **kwargs: Any) -> Any:
        self.stepping = self.moving = trainer
        try:
            result = step(*args, **kwargs)
        finally:
            self.stepping = self.moving = None
        trainer.note_step(Clock.now)
        self._count(trainer, Clock.now)
        Clock.tick()
        self._recorder.after_update(trainer, site)
        return result

    def _describe(self, trainer: Trainer, site: Site, rates: list[float]) -> dict[str, Any]:
        trainer.drop_cleared()
        sources = [[delivery.backward, delivery.count] for delivery in trainer.fresh]
        fields: dict[str, Any] = {"site": site, "rates": rates, "sources": sources}
        if self._is_measured(trainer):
            tensors = [leaf.tensor() for leaf in trainer.leaves]
            fields["gradients"] = [None if tensor is None else sketch(tensor.grad) for tensor in tensors]
            fields["values"] = [sketch(tensor) for tensor in tensors]
            reached = {leaf for delivery in trainer.fresh for leaf in delivery.leaves}
            fields["reached"] = [place for place, leaf in enumerate(trainer.leaves) if leaf in reached]
            fields["random"] = self.chance()
        return fields

    def chance(self) -> int:
        """Differs between runs that have drawn more or fewer random numbers."""
        if self.strictly_still:
            return self.strictly_still.draws
        states = [torch.get_rng_state(), *devices.random_states()] if self._plan.still else []
        return zlib.crc32(b"".join(bytes(state.tolist()) for state in states))

    def notice_fed(self, trainer: Trainer, leaves: list[Leaf]) -> None:
        if not trainer.steps and trainer.number != MANUAL and trainer not in self._waiting:
            # Held, because a script's model is often gone by the time that it ends.
            tensor = leaves[0].tensor()
            self._waiting[trainer] = tensor, sketch(tensor)

    def never_stepped(self) -> list[Site | None]:
        """Where optimizers were made that got gradients, though nothing ever changed their parameters."""
        return [
            trainer.site
            for trainer, (tensor, first) in self._waiting.items()
            if self._leaves.of(tensor).updated < 0 and sketch(tensor) == first
        ]

    def _is_measured(self, trainer: Trainer) -> bool:
        return self._plan.measure and (self._plan.follows(self.backwards) or trainer.steps % SAMPLE_EVERY == 0)

    def _record(self, trainer: Trainer, time: int, fields: dict[str, Any]) -> None:
        fields.update(optimizer=trainer.number, number=trainer.steps, time=time, backwards=self.backwards)
        written = "values" in fields or self._plan.follows(self.backwards)
        (self._facts.write if written else self._facts.hold)("update", fields)
        self._count(trainer, time)

    def _count(self, trainer: Trainer, time: int) -> None:
        trainer.steps += 1
        self._waiting.pop(trainer, None)
        trainer.step_times.append(time)
        self.counts[trainer.number] = trainer.steps
        self.total += 1
        self.last_time = max(self.last_time, time)

    def _noticing_inner_steps(self, closure: Any, trainer: Trainer) -> Any:
        """An optimizer such as L-BFGS moves the weights between the calls of its closure."""
        began = Clock.now

        def watched(*args: Any, **kwargs: Any) -> Any:
            self.closure_began = self.backwards if Clock.now > began else None
            if Clock.now > began:
                self.last_time = Clock.now - 1
                for leaf in trainer.leaves:
                    leaf.updated = self.last_time
            moving, self.moving = self.moving, None
            try:
                return closure(*args, **kwargs)
            finally:
                self.moving = moving

        return watched

    def notice_manual(self, loose: list[Leaf], site: Site, accumulates: bool) -> None:
        """Before a backward call: look for changes in the leaves that it reaches and no optimizer holds."""
        changed = [leaf for leaf in loose if self._was_trained(leaf)]
        if not changed:
            return
        changed.sort(key=lambda leaf: leaf.rank)
        for place, leaf in enumerate(changed):
            # Only known to lie after the leaf's last backward call, so newer nodes count as fresh.
            leaf.updated = leaf.seen
            leaf.trainers.setdefault(self.manual, place)
        sources = [[delivery.backward, delivery.count] for delivery in self.manual.deliveries]
        fields: dict[str, Any] = {"site": site, "rates": [], "sources": sources}
        if self._is_measured(self.manual):
            fields["gradients"] = [leaf.gradient for leaf in changed]
            fields["values"] = [sketch(leaf.tensor()) for leaf in changed]
        uncleared = not self.made and all(has_gradient(leaf.tensor()) for leaf in changed)
        self.manual.reuses = self.manual.reuses + 1 if uncleared and accumulates else 0
        self._record(self.manual, max(leaf.seen for leaf in changed), fields)
        self._recorder.after_update(self.manual, site)
        self.manual.deliveries = []

    def _was_trained(self, leaf: Leaf) -> bool:
        tensor: Any = leaf.tensor()
        before, leaf.fingerprint = leaf.fingerprint, fingerprint(tensor)
        if leaf.fingerprint is None:
            return False
        if before is None:
            leaf.rank = (tuple(tensor.shape), leaf.fingerprint, leaf.number)
        if before is None or before == leaf.fingerprint:
            return False
        # Beside an optimizer, a changing leaf whose gradient is never cleared is a copy, such as a target network.
        return not self.made or not has_gradient(tensor)


def _settings(optimizer: Any, in_any_order: bool) -> int:
    """With the weights held still, nothing else shows another momentum, say."""
    options = [
        (key, value)
        for group in optimizer.param_groups
        for key, value in sorted(group.items())
        if key in ("momentum", "betas", "weight_decay", "eps", "nesterov", "maximize")
    ]
    listed = sorted(set(map(repr, options))) if in_any_order else options
    return zlib.crc32(repr((type(optimizer).__name__, listed)).encode())
