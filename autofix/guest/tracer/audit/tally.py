"""Puts the audit's parts together, and writes what they have counted."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..boundary import Call
from ..graph import Graph
from ..leaves import Trainer
from ..sites import Site
from .census import Census
from .clipping import Clipping
from .dead_ends import DeadEnds
from .finite import Finite
from .functions import custom_functions
from .guard import Guard, guarded
from .hiding import Hiding
from .ledger import Ledger
from .samples import Samples
from .scaling import Scaling
from .summands import Summands, linear_top

if TYPE_CHECKING:
    from ..recorder import Recorder

_FIRST_WRITTEN = 16
_REST = 32
"""Backward calls between two looks at something new, for a script in which something always is."""


def _is_due(count: int) -> bool:
    """Doubling keeps the cost and the trace small, however long the run."""
    return count & (count - 1) == 0


def _operations(graph: Graph) -> set[str]:
    return {kind.__name__ for kind in set(map(type, graph.origins))}


class Audit:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self.ledger = Ledger(recorder)
        self.census = Census(recorder)
        self.finite = Finite(recorder)
        self.hiding = Hiding(recorder)
        self._scaling = Scaling(recorder, self.ledger, self.finite)
        self._clipping = Clipping(recorder, self._scaling)
        self._dead_ends = DeadEnds(recorder)
        self._summands, self._samples = Summands(recorder.leaves), Samples(recorder.leaves)
        self._owed: set[Site] = set()
        """The places whose turn for a thorough look came while the run skimmed."""
        self._last_look = 0
        self._operations: set[str] = set()
        """The names of the nodes that a thorough look has met."""

    @guarded
    def before_backward(self, call: Call) -> None:
        self.ledger.settle()
        self._scaling.before_backward(call)

    @guarded
    def through(self, call: Call, graph: Graph) -> None:
        """Before the engine frees the graph."""
        book = self.ledger.book_of(call)
        self.hiding.through(call, graph)
        if call.accumulates and call.is_scalar:
            top = linear_top(graph)
            self._summands.through(call, graph, [node for node in top if graph.origins[node].serial >= 0])
            self._samples.through(call, graph, top)
        if not call.accumulates and not call.creates_graph:
            self._samples.differentiated(call, graph)
        if call.index - self._last_look >= _REST and self._shows_news(call, graph):
            self._owed.add(call.site)
        if self._is_looked_at(call, book.calls + 1):
            self._operations |= _operations(graph)
            self._samples.look_for_normals(call, graph)
            self._dead_ends.through(graph)
            book.functions.update(custom_functions(graph))

    @guarded
    def after_backward(self, call: Call, loss: Any) -> None:
        book = self.ledger.enter(call)
        self.census.count(call, book.number)
        if self._is_looked_at(call, book.calls):
            self._owed.discard(call.site)
            self._last_look = call.index
            self.census.look(call)
        if call.accumulates and not self._scaling.is_scaled(call.site):
            self.finite.after_backward(call, loss)
        if call.index + 1 >= _FIRST_WRITTEN and _is_due(call.index + 1):
            self._write()

    def _shows_news(self, call: Call, graph: Graph) -> bool:
        """The run may end before the next doubling."""
        return self.census.lacks_some_of(call) or not _operations(graph) <= self._operations

    def _is_looked_at(self, call: Call, calls: int) -> bool:
        if _is_due(calls):
            self._owed.add(call.site)
        return call.site in self._owed and not call.is_blurred

    def skimmed_backward(self, site: Site) -> bool:
        """Whether a thorough look is due."""
        self.finite.last_good = self._recorder.updates.backwards
        if _is_due(self.ledger.skimmed_backward(site)):
            self._owed.add(site)
        return site in self._owed

    def doubts(self) -> Any:
        """Counts that grow toward a finding. None where every further event may matter."""
        if Guard.failure or any(not clip["used"] for clip in self._clipping.describe()):
            return None
        trainers = self._recorder.updates.trainers()
        counts = sum(each.all_reuses + each.idle_steps for each in trainers)
        return self.ledger.count_lost(), counts, self.finite.bad_losses

    @guarded
    def before_step(self, trainer: Trainer, site: Site) -> None:
        self.finite.measure(trainer)
        self._scaling.before_step(trainer, site)

    @guarded
    def after_step(self, trainer: Trainer, site: Site) -> None:
        self.ledger.spend(trainer, site)
        self._clipping.after_step(trainer)
        self.finite.after_step(trainer, site)

    def finish(self, is_cut_short: bool) -> None:
        if is_cut_short:
            self.census.look()
        self._write()
        if Guard.failure:
            self._recorder.facts.write("tally", {"failure": Guard.failure})

    @guarded
    def _write(self) -> None:
        fields = {
            **self.ledger.describe(),
            **self.census.describe(),
            "clips": self._clipping.describe(),
            "scaled_steps": self._scaling.describe(),
            "summands": self._summands.describe(),
            **self._samples.describe(),
            "hiding": self.hiding.first,
            "checkpoint_stacks": list(self._dead_ends.checkpoints),
        }
        self._recorder.facts.write("tally", fields)
