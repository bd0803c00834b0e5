"""Signs of faults that never raise an error."""

from __future__ import annotations

import gc
import time
import weakref
from typing import TYPE_CHECKING, Any

from .boundary import Call
from .graph import Graph
from .leaves import MANUAL, Trainer
from .nodes import Origin
from .sites import Site

if TYPE_CHECKING:
    from .recorder import Recorder

_KEPT_UPDATES = 20
_REUSES = 2
_IDLE_STEPS = 3


class Silent:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._reported: set[str] = set()
        self._losses: dict[int, weakref.ref[Origin]] = {}
        """By the number of updates before it, a loss whose graph is still alive."""
        self._last: tuple[Site, list[tuple[Any, ...]]] | None = None
        """The last backward call's site, and the shapes of the leaves that it fed and no optimizer holds."""
        self._fed_nobody = False
        self.first_seen: float | None = None

    def after_backward(self, call: Call, graph: Graph) -> None:
        if not call.accumulates:
            return
        self._last = call.site, [leaf.rank[0] for leaf in call.loose if leaf.rank and not leaf.trainers]
        self._fed_nobody = not call.fed
        if "kept" in self._reported or not graph.roots or graph.roots[0] not in graph.origins:
            return
        key = self._recorder.updates.total
        origin = graph.origins[graph.roots[0]]
        self._losses.setdefault(key, weakref.ref(origin, lambda _: self._losses.pop(key, None)))
        if len(self._losses) > _KEPT_UPDATES:
            gc.collect()
        if len(self._losses) > _KEPT_UPDATES:
            self._recorder.faults.write_graph(graph, call)
            kept = [origin.site for origin in (each() for each in list(self._losses.values())) if origin is not None]
            self._report("kept", call.site, backward=call.index, suspects=list(dict.fromkeys(kept)))

    def after_update(self, trainer: Trainer, site: Site) -> None:
        fresh = [delivery for delivery in trainer.deliveries if not delivery.spent]
        for delivery in fresh:
            if delivery.stale:
                self._report("stale", delivery.site, backward=delivery.backward, optimizer=trainer.number)
        if trainer.number == MANUAL:
            return
        if fresh:
            trainer.ever_fed = True
            trainer.reuses = trainer.reuses + 1 if len(fresh) < len(trainer.deliveries) else 0
            if trainer.reuses >= _REUSES:
                self._report_at_step("unzeroed", trainer, site, [delivery.site for delivery in fresh])
            for delivery in fresh:
                delivery.spent = True
            trainer.deliveries = fresh
        elif not trainer.ever_fed and trainer.steps >= _IDLE_STEPS and self._last and self._is_dead(trainer):
            self._report_at_step("dead", trainer, site, [self._last[0], trainer.site], reached=trainer.ever_reached)

    def _is_dead(self, trainer: Trainer) -> bool:
        """An optimizer may idle through a warm-up, so the gradient must be seen to go somewhere else."""
        tensors = [tensor for tensor in (leaf.tensor() for leaf in trainer.leaves) if tensor is not None]
        if self._last is None or any(tensor.grad is not None and tensor.grad.any() for tensor in tensors):
            return False
        if trainer.ever_reached:
            return trainer.cleared_unused >= _IDLE_STEPS
        shapes = {tuple(tensor.shape) for tensor in tensors if tensor.requires_grad}
        return bool(shapes) and (self._fed_nobody or shapes <= set(self._last[1]))

    def _report_at_step(self, symptom: str, trainer: Trainer, site: Site, suspects: Any, **details: Any) -> None:
        if symptom not in self._reported:
            self._recorder.faults.write_graph(Graph([]))
            self._report(symptom, site, optimizer=trainer.number, suspects=suspects, **details)

    def _report(self, symptom: str, site: Site, **details: Any) -> None:
        if symptom not in self._reported:
            self._reported.add(symptom)
            self._recorder.faults.write_fault(symptom, site, **details)
            self.first_seen = self.first_seen or time.monotonic()
