"""A proxy for the autograd engine. It walks a graph only if that is affordable, or the call is of a new sort."""

from __future__ import annotations

import operator
import threading
import weakref
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from torch.autograd import Variable

from ..tracer.boundary import Call, are_plain, by_name, misses_input, stale_trainers
from ..tracer.graph import Graph, node_of
from ..tracer.nodes import NOWHERE, Clock
from ..tracer.patching import is_compiling
from ..tracer.sites import Site, here
from ..tracer.terms import earlier_losses
from .guard import guarded
from .ledger import Backward
from .origins import HAS_NUMBERS, number_of
from .patching import is_under_way, leave_traceback
from .probing import is_freed

if TYPE_CHECKING:
    from .watcher import Watcher

_in_transform = getattr(torch._C, "_are_functorch_transforms_active", lambda: True)
_LEADING = operator.itemgetter("tensors", "grad_tensors", "keep_graph")
_MOST_SORTS = 512
_NEW_SORT_COSTS, _MOST_CREDIT = 16, 256
"""In backward calls, so that a graph which changes every time is still seldom walked."""


class Failed(NamedTuple):
    """The last backward call that raised. The error's traceback is what keeps its tensors alive."""

    error: int
    backward: Backward
    roots: list[weakref.ref[Any]]
    inputs: list[weakref.ref[Any]]
    is_nested: bool


class Calls:
    def __init__(self, watcher: Watcher) -> None:
        self._watcher, self._ledger, self._origins = watcher, watcher.ledger, watcher.origins
        self._engine = Variable._execution_engine
        self._current: Backward | None = None
        self._thread = 0
        self._executed: list[Any] = []
        self._sorts: dict[Any, Call] = {}
        self._credit = _MOST_CREDIT
        self._last_number = 0
        self.failed: Failed | None = None
        Variable._execution_engine = self  # type: ignore[assignment]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._engine, name)

    def run_backward(self, *args: Any, **kwargs: Any) -> Any:
        backward = self._begin(args, kwargs)
        try:
            result = self._engine.run_backward(*args, **kwargs)
        except BaseException as error:
            self._fail(error, backward, args, kwargs)
            leave_traceback(error)
            raise
        if backward:
            self._end(backward)
        return result

    @guarded
    def _begin(self, args: Any, kwargs: Any) -> Backward | None:
        """The usual case is written out, because each further call shows in a fast job."""
        if (self._current is not None and is_under_way(Calls.run_backward.__code__, self._thread)) or is_compiling():
            return None
        roots, _, retains = args[:3] if len(args) > 2 else _LEADING(by_name(args, kwargs))
        node = roots[0].grad_fn if len(roots) == 1 and type(roots[0]) is torch.Tensor else None
        if node is not None and HAS_NUMBERS and not _in_transform():
            top = node._sequence_nr()
        elif are_plain(roots):
            top = max(map(number_of, filter(None, map(node_of, roots))), default=-1)
        else:
            return None
        self._thread, self._executed = threading.get_ident(), []
        ledger, site = self._ledger, here()
        # In anomaly mode the engine would word its errors otherwise, add warnings, and keep more nodes alive.
        self._origins.switch(False)
        number = self._origins.mark(site)
        sort = site, number - self._last_number, number - top, retains
        self._last_number = number
        self._credit += self._credit < _MOST_CREDIT
        like, graph = self._sorts.get(sort), None
        if like is None and not self._origins.is_close:
            like = self._sorts.get(site) if self._credit < _NEW_SORT_COSTS else None
            self._credit -= _NEW_SORT_COSTS * (like is None)
        if like is None or self._origins.is_close:
            like, graph = self._walk(site, by_name(args, kwargs))
            self._sorts[sort] = self._sorts[site] = like
        elif like.loose and like.accumulates:
            ledger.notice_manual(like.loose, site)
        if ledger.pending:
            ledger.drop_cleared(like)
        self._watcher.spoilage.before_backward(like, roots, graph)
        self._current = Backward(like, ledger.backwards, Clock.now, site.last_backward, top)
        return self._current

    def _walk(self, site: Site, given: dict[str, Any]) -> tuple[Call, Graph]:
        roots = given["tensors"]
        call = Call(self._ledger.backwards, site, given.get("accumulate_grad", True), given["keep_graph"])
        call.is_scalar = isinstance(roots[0], torch.Tensor) and roots[0].numel() == 1
        graph = Graph(roots)
        self._executed = self.inspect(call, graph, given.get("inputs") or ())
        if len(self._sorts) > _MOST_SORTS:
            self._sorts.clear()
        return call, graph

    def inspect(self, call: Call, graph: Graph, inputs: Any) -> list[Any]:
        """Note what the call will deliver, and return the origins of the nodes that it will run."""
        ledger = self._ledger
        ledger.book()
        ledger.trainers()
        self._origins.place(graph)
        self._find_visitors(graph)
        targets, executed = graph.work_for(inputs)
        leaves = {node: ledger.leaves.of(tensor) for node, tensor in targets.items()}
        call.loose = [leaf for leaf in leaves.values() if not leaf.trainers or ledger.manual in leaf.trainers]
        if call.accumulates and call.index == ledger.backwards:
            ledger.notice_manual(call.loose, call.site)
        for leaf in leaves.values():
            for trainer in leaf.trainers:
                call.fed.setdefault(trainer, []).append(leaf)
        origins = [graph.origins[node] for node in executed]
        call.revisits.update(origin.visitor for origin in origins)
        call.misses_input = bool(call.loose and call.revisits - {-1}) and misses_input(graph, leaves)
        call.oldest = min((origin.time for origin in origins), default=call.oldest)
        old = [node for node in executed if graph.origins[node].time <= ledger.last_update]
        call.stale.update(stale_trainers(graph, old, leaves))
        call.repeats |= earlier_losses(graph, call.index) if call.is_scalar else set()
        return origins

    def _find_visitors(self, graph: Graph) -> None:
        """A call that was not walked has left no stamp, but what it went through is freed."""
        unwalked = [each for each in self._ledger.calls if each.number != each.like.index and not each.like.retains]
        for node, origin in graph.origins.items() if unwalked else ():
            if origin.visitor < 0 and origin.time <= unwalked[-1].time and is_freed(node):
                freers = (each for each in unwalked if each.time >= origin.time and each.top >= number_of(node))
                origin.visitor = next((each.number for each in freers), -1)
        for node in reversed(graph.bottom_up()) if unwalked else ():
            for child in graph.children(node):
                if child in graph.origins and graph.origins[child].visitor < 0:
                    graph.origins[child].visitor = graph.origins[node].visitor

    @guarded
    def _end(self, backward: Backward) -> None:
        for origin in self._executed:
            origin.visitor = backward.number
        for leaf in backward.like.loose:
            leaf.seen = Clock.now
        self._current, self._executed = None, []
        backward.like.site.last_backward = Clock.now
        self._ledger.after_backward(backward)
        self._origins.tick()
        if self._watcher.reports.latest:
            self._watcher.reports.recovered()

    @guarded
    def _fail(self, error: BaseException, backward: Backward | None, args: Any, kwargs: Any) -> None:
        given = by_name(args, kwargs)
        is_known = self.failed is not None and self.failed.error == id(error) and self.failed.backward is self._current
        if self._current and not is_known and are_plain(given["tensors"]):
            roots, inputs = (
                [weakref.ref(each) for each in given.get(name) or () if isinstance(each, torch.Tensor)]
                for name in ("tensors", "inputs")
            )
            self.failed = Failed(id(error), self._current, roots, inputs, backward is None)
        if backward:
            self._current, self._executed = None, []
            self._origins.switch(True)
            self._origins.mark(NOWHERE)
