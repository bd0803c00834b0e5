"""Signs of faults that never raise an error."""

from __future__ import annotations

import gc
import time
import weakref
from typing import TYPE_CHECKING, Any

from .boundary import Call
from .graph import Graph
from .leaves import MANUAL, Trainer, has_gradient
from .nodes import Origin
from .sites import Site
from .terms import terms

if TYPE_CHECKING:
    from .recorder import Recorder

_KEPT_UPDATES = 20
_REUSES = 2
_IDLE_STEPS = 3


class Silent:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._reported: set[str] = set()
        self._losses: dict[Site, dict[int, weakref.ref[Origin]]] = {}
        """By site and by the number of updates before it, a loss or a term of one whose graph is still alive."""
        self._last: Call | None = None
        self._last_was_used = False
        self._useful: set[Site] = set()
        """The places whose backward calls have given a step its gradient."""
        self._suspects: set[Trainer] = set()
        self.first_seen: float | None = None

    def after_backward(self, call: Call, graph: Graph) -> None:
        if not call.accumulates:
            return
        self._last, self._last_was_used = call, False
        updates = self._recorder.updates
        if updates.stepping and updates.closure_began is not None:
            self._after_closure_call(updates.stepping, call, updates.backwards - updates.closure_began)
        if "kept" not in self._reported and any(self.piles_up(graph.origins[node]) for node in terms(graph)):
            self._recorder.faults.write_graph(graph, call)
            self._report("kept", call.site, backward=call.index)

    def _after_closure_call(self, trainer: Trainer, call: Call, own_calls: int) -> None:
        """The optimizer has used the gradient of each earlier call of its closure."""
        held = sum(delivery.count for delivery in trainer.deliveries if delivery.site is call.site)
        if held >= own_calls + _REUSES and "unzeroed" not in self._reported:
            self._recorder.faults.write_graph(Graph([]))
            self._report("unzeroed", call.site, optimizer=trainer.number, suspects=[call.site], reason="closure")

    def piles_up(self, origin: Origin) -> bool:
        alive, key = self._losses.setdefault(origin.site, {}), self._recorder.updates.total
        if key not in alive:
            alive[key] = weakref.ref(origin, lambda _: alive.pop(key, None))
        if len(alive) > _KEPT_UPDATES:
            gc.collect()
        return len(alive) > _KEPT_UPDATES

    def oldest_kept(self) -> int:
        """When the first loss of the largest pile was made."""
        pile = max(self._losses.values(), key=len)
        return min(
            (origin.time for origin in (each() for each in list(pile.values())) if origin is not None), default=0
        )

    def after_update(self, trainer: Trainer, site: Site) -> None:
        fresh = trainer.fresh
        for delivery in fresh:
            if delivery.stale:
                self._report("stale", delivery.site, backward=delivery.backward, optimizer=trainer.number)
        if trainer.number == MANUAL:
            self._report_reuse(trainer, site, [site])
            return
        if not fresh:
            self._after_idle_step(trainer, site)
            return
        trainer.ever_fed, trainer.idle_steps, self._last_was_used = True, 0, True
        self._useful.update(delivery.site for delivery in fresh)
        if trainer in self._suspects:
            self._suspects.remove(trainer)
            self._recorder.facts.write("acquittal", {"optimizer": trainer.number})
        is_reused = len(fresh) < len(trainer.deliveries)
        trainer.reuses, trainer.all_reuses = (trainer.reuses + 1) * is_reused, trainer.all_reuses + is_reused
        self._report_reuse(trainer, site, [delivery.site for delivery in fresh])

    def _report_reuse(self, trainer: Trainer, site: Site, sources: list[Site]) -> None:
        is_habit = trainer.reuses and trainer.all_reuses > max(_REUSES, trainer.steps // 4)
        if (trainer.reuses >= _REUSES or is_habit) and "unzeroed" not in self._reported:
            self._recorder.faults.write_graph(Graph([]))
            self._report("unzeroed", site, optimizer=trainer.number, suspects=sources)

    def _after_idle_step(self, trainer: Trainer, site: Site) -> None:
        """An optimizer may idle through a warm-up, so the gradient must be seen to go astray."""
        last, tensors = self._last, [each for each in (leaf.tensor() for leaf in trainer.leaves) if each is not None]
        shapes = {tuple(tensor.shape) for tensor in tensors if tensor.requires_grad}
        if (
            last is None
            or not (shapes or self._recorder.updates.made == 1)
            or "dead" in self._reported
            or any(map(has_gradient, tensors))
        ):
            return
        cleared = trainer in last.fed and trainer.lost_last
        is_succeeded = shapes <= {leaf.rank[0] for leaf in last.loose if leaf.rank and not leaf.trainers}
        elsewhere = not last.fed or is_succeeded
        wasted = last.site not in self._useful
        trainer.idle_steps += (
            cleared or ((elsewhere or wasted) and not trainer.ever_fed) or (is_succeeded and not last.fed)
        )
        # That gradient may have been meant for another optimizer alone, or this may be a warm-up.
        doubtful = self._last_was_used if cleared else not elsewhere
        if trainer.idle_steps < _IDLE_STEPS or trainer in self._suspects or (doubtful and trainer.ever_fed):
            return
        details = {"optimizer": trainer.number, "suspects": [last.site, trainer.site], "reached": cleared}
        self._recorder.faults.write_graph(Graph([]), last)
        if not doubtful:
            self._report("dead", site, **details)
        else:  # it counts only if the script ends without ever feeding this optimizer
            self._suspects.add(trainer)
            self._recorder.faults.write_fault("dead", site, tentative=True, **details)

    def _report(self, symptom: str, site: Site, **details: Any) -> None:
        if symptom not in self._reported:
            self._reported.add(symptom)
            self._recorder.faults.write_fault(symptom, site, **details)
            self.first_seen = self.first_seen or time.monotonic()
