"""Lets a long first run coast for as long as it only repeats backward calls and steps that it has followed closely.

An event of any other sort wakes the tracer before it is carried out. Nodes that were made meanwhile have a time but no
place, so a fault that shows then is blurred, and the host has that stretch made again.
"""

from __future__ import annotations

import time
from collections import Counter, deque
from typing import TYPE_CHECKING, Any, Callable

import torch

from .graph import Graph
from .leaves import Trainer
from .nodes import Clock, Origin, origin_of
from .sites import Site, here
from .terms import terms_of

if TYPE_CHECKING:
    from .recorder import Recorder

_SIGHTINGS = 4
"""A sort is familiar once it has been followed this often, which is enough for every count of the audit."""
_CALM = 64
"""Backward calls that are followed after anything new."""
_MOST_SORTS = 4096
_OLDEST = 8
"""In ticks. A graph with an older node is never familiar: behind that one, another could hide."""
_MOST_MARKS = 8192
_WEIGHTS_EVERY = 64
_SECONDS_A_NODE, _SECONDS_A_CALL = 5e-6, 4e-4
"""What following closely costs."""

_execution_order: Any = getattr(torch._C, "_current_graph_task_execution_order", None)
_next_number: Any = getattr(torch.autograd, "_get_sequence_nr", None)
_LEAF = getattr(torch._C._functions, "AccumulateGrad", None)


class Unfamiliar(Exception):
    """Ends a backward call before its first node has run."""


def _layout(nodes: list[Any]) -> tuple[int, list[int]]:
    """The place of the oldest node, which the engine runs last, and those of the leaves."""
    leaves = [place for place, node in enumerate(nodes) if type(node) is _LEAF]
    return max(set(range(len(nodes))).difference(leaves)), leaves


class Skimmer:
    def __init__(self, recorder: Recorder, least_gain: float) -> None:
        """`least_gain` is a share of the run's time."""
        assert recorder.audit and recorder.silent
        self._recorder, self._updates, self._least_gain = recorder, recorder.updates, least_gain
        self._audit, self._silent = recorder.audit, recorder.silent
        self.is_learning = self.is_skimming = False
        self._has_quit = not (_execution_order and _next_number and _LEAF)
        self._sightings: Counter[int] = Counter()
        self._terms: dict[int, list[Site]] = {}
        """For each sort of backward call, the places of its loss's terms."""
        self._layouts: dict[int, tuple[int, list[int]]] = {}
        self._awaited: set[int] = set()
        """The sorts that have woken the tracer, until they are familiar."""
        self._trainers: list[Trainer] = []
        self._last_event = 0
        self._versions: dict[int, int] = {}
        """Of each trained tensor's gradient at that event, by the tensor's id."""
        self._next = self._versions, self._last_event
        """The two for an event that may yet be called off."""
        self._last_step = 0
        self._doubts: Any = None
        self._calm_since, self._calm_began, self._gain = 0, 0.0, 0.0
        self._marks: deque[tuple[int, int]] = deque(maxlen=_MOST_MARKS)
        """Nodes below this number were made by this time."""
        self._weights_read: int | None = None
        """The clock when they were last seen to be finite, if a step has been skimmed since."""
        self._woke = -_CALM, 0
        """The backward calls and the clock."""
        self._oldest_blurred: int | None = None

    def allow(self) -> None:
        """Once there is a snapshot from which a stretch can be made again."""
        if not (self.is_learning or self._has_quit):
            self.is_learning, self._last_step = True, self._updates.backwards
            self._stir()

    def quit(self) -> None:
        self.wake()
        self.is_learning, self._has_quit = False, True
        self._layouts.clear()

    def wake(self) -> None:
        """It computes nothing, since any thread or child of the script may call it."""
        self._stir()
        if self.is_skimming:
            self.is_skimming, self._woke = False, (self._updates.backwards, Clock.now)
            self._recorder.set_pace()

    def _stir(self) -> None:
        self._calm_since, self._calm_began, self._gain = self._updates.backwards, time.monotonic(), 0.0

    def run_backward(self, run: Callable[[], Any], given: dict[str, Any], is_nested: bool) -> Any:
        """Only the running engine can list a graph's nodes fast enough."""
        roots, is_shown = given["tensors"], False
        if is_nested or len(roots) != 1 or not self._can_read(roots[0]):
            was_skimming = self.is_skimming
            self.quit()
            if was_skimming and not is_nested:
                raise Unfamiliar
            return run()
        root, site, is_coasting = roots[0].grad_fn, here(), not Clock.hooked
        manner = site, given["keep_graph"], given["create_graph"], len(given.get("inputs") or ())

        def look(_: Any) -> None:
            nonlocal is_shown
            is_shown = True
            self._backward(root, site, manner, is_coasting)

        handle = root.register_prehook(look)
        try:
            with torch.autograd.set_multithreading_enabled(False):
                result = run()
        finally:
            handle.remove()
        if not is_shown:
            self.quit()
        return result

    def _can_read(self, root: Any) -> bool:
        """A hook on the loss would run twice, and a script's own anomaly mode needs the node hook."""
        is_bare = type(root) is torch.Tensor and root.grad_fn is not None and not root._backward_hooks
        return is_bare and not (root.retains_grad or torch.is_anomaly_check_nan_enabled())

    def _backward(self, root: Any, site: Site, manner: Any, is_coasting: bool) -> None:
        nodes = _execution_order()
        shape = hash(tuple(map(type, nodes)))
        oldest, leaves = self._layouts.get(shape) or self._layouts.setdefault(shape, _layout(nodes))
        age = Clock.now - self._time_of(nodes[oldest], _OLDEST + 1)
        reached = frozenset(self._versions.keys() & [id(nodes[place].variable) for place in leaves])
        sort = self._sort(manner, shape, reached, age)
        if not is_coasting:
            self._terms[sort] = [origin_of(node).site for node in terms_of(root)]
            self._gain += _SECONDS_A_CALL + _SECONDS_A_NODE * len(nodes)
            self._learn(sort)
            if age > _OLDEST:
                self._sightings[sort] = 0
                self._stir()
        elif self._sightings[sort] < _SIGHTINGS or self._piles_up(root, sort):
            self._awaited.add(sort)
            raise Unfamiliar
        elif self._audit.skimmed_backward(site):
            self.wake()
        self._note()

    def _piles_up(self, root: Any, sort: int) -> bool:
        origins = list(map(origin_of, terms_of(root)))
        for origin, site in zip(origins, self._terms[sort]):
            origin.site = site
        if not any(map(self._silent.piles_up, origins)):
            return False
        self._oldest_blurred = self._silent.oldest_kept()
        return True

    def skims_step(self, trainer: Trainer, site: Site, has_closure: bool) -> bool:
        if has_closure:
            self.quit()
        if not self.is_learning:
            return False
        sort = self._sort(trainer, site)
        if self._sightings[sort] < _SIGHTINGS:
            if self.is_skimming:
                self._awaited.add(sort)
                self.wake()
        elif self.is_skimming or self._woke[1] >= Clock.now - 1:  # no delivery tells of a skimmed call's gradient
            self._audit.ledger.skimmed_step(trainer)
        if not self.is_skimming:
            self._learn(sort)
        self._note()
        self._last_step = self._updates.backwards
        return self.is_skimming

    def _sort(self, *event: Any) -> int:
        """With the event before it, and with what has been done to each gradient since."""
        before, now, changes = self._versions, {}, []
        if not self.is_skimming:
            self._trainers = self._updates.trainers()
        for trainer in self._trainers:
            for leaf in trainer.leaves:
                tensor = leaf.tensor()
                gradient = None if tensor is None else tensor.grad
                version = now[id(tensor)] = -1 if gradient is None else gradient._version
                changes.append(None if version < 0 else version - before.get(id(tensor), -1))
        self._next = now, hash((event, tuple(changes), self._updates.backwards - self._last_step))
        return hash((self._last_event, self._next[1]))

    def _note(self) -> None:
        self._versions, self._last_event = self._next
        self._marks.append((_next_number(), Clock.now))

    def _learn(self, sort: int) -> None:
        if sort not in self._sightings:
            self._stir()
        self._sightings[sort] += 1
        if self._sightings[sort] >= _SIGHTINGS:
            self._awaited.discard(sort)
        if len(self._sightings) > _MOST_SORTS:
            self.quit()

    def after_update(self) -> None:
        """Skimming begins only here, where no gradient of that optimizer waits for its step."""
        if self._weights_read is not None and (not self.is_skimming or self._updates.total % _WEIGHTS_EVERY == 0):
            self.read_weights()
        if self.is_skimming or not self.is_learning:
            return
        if self._recorder.has_seen_fault or self._updates.manual.steps:
            self.quit()
            return
        doubts = self._audit.doubts()
        if doubts is None or doubts != self._doubts:
            self._doubts = doubts
            self._sightings.clear()
            self._stir()
        elif not self._awaited and self._updates.backwards - self._calm_since >= _CALM:
            if self._gain < self._least_gain * (time.monotonic() - self._calm_began):
                self._stir()
            elif self._audit.finite.are_weights_finite():
                self.is_skimming, self._weights_read, Clock.place = True, Clock.now, self._place
                self._recorder.set_pace()
            else:
                self.quit()

    def read_weights(self) -> None:
        """A skimmed step's gradients are not read, and a NaN in a weight need not reach the loss."""
        if self._weights_read is None:
            return
        if self._audit.finite.are_weights_finite():
            self._weights_read = Clock.now if self.is_skimming else None
        else:
            self._oldest_blurred = self._weights_read
            self._audit.finite.report("not-finite", here())

    def _time_of(self, node: Any, furthest: int = _MOST_MARKS) -> int:
        number, made = node._sequence_nr(), Clock.now
        for bound, tick in reversed(self._marks):
            if bound <= number or Clock.now - made >= furthest:
                break
            made = tick
        return made

    def _place(self, node: Any, origin: Origin) -> None:
        origin.time, origin.serial = self._time_of(node), -1 - node._sequence_nr()

    def notice(self, graph: Graph) -> None:
        """One that is written out for a fault."""
        times = [origin.time for origin in graph.origins.values() if origin.serial < 0]
        self._oldest_blurred = min(filter(None, [*times, self._oldest_blurred]), default=None)

    def blurred_since(self) -> int | None:
        """The number of updates from which a fault that shows now needs every node's place, if some are lacking."""
        times = [self._oldest_blurred]
        if self.is_skimming:
            times.append(Clock.now)
        elif self._updates.backwards - self._woke[0] < _CALM:
            times.append(self._woke[1])
        oldest = min(filter(None, times), default=None)
        return None if oldest is None else max(0, self._updates.total - (Clock.now - oldest))
