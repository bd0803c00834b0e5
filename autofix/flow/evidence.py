"""What there is to go on: the failing run, and further runs on request."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from autofix.flow.dataflow import Dataflow
from autofix.model.flow import Event
from autofix.model.graph import Graph, Node, Variable, lines_of
from autofix.model.plan import Plan, Watch
from autofix.model.run import Fault, Run, Write
from autofix.model.tally import Birth, Loss, Slope
from autofix.model.training import MANUAL, Backward

OF_OLD_GRAPHS = ("overwritten", "freed", "stale")
SAMPLED_CALLS = 16
"""Backward calls past the fault over which two runs show whether the script repeats itself."""
_REACH = 300
"""Backward calls past the fault that suffice to read it. An edit is checked further."""
_OPENING = 64
"""The tracer follows at least this many clock ticks at the start of every run."""
_MARGIN = 40
"""Updates before the oldest node of the failing graph from which later runs are followed closely."""
_MOST_SNAPSHOTS = 4
_GRAPHS_AHEAD = 2
_TICKS_AROUND = 16
_NOISE = 1e-2
_ABOVE_NOISE = 10


class NoEvidence(Exception):
    """The runs or the source do not show enough. The message says what is missing."""


@dataclass(frozen=True)
class Evidence:
    run: Run
    fault: Fault
    rerun: Callable[[Plan], Run]

    @cached_property
    def plan(self) -> Plan:
        """The script as written, let through. Its run also finds a writer and shows what follows the fault."""
        fault = self.fault
        inner = [node for node in fault.graph.nodes if not node.is_leaf and not node.view]
        failed = next((node for node in inner if node.failed), None)
        earlier_calls = sorted({fault.backward if fault.nested else -1, *(node.last_backward for node in inner)} - {-1})
        return Plan(
            measure=True,
            fault=fault.backward,
            reach=_REACH if fault.backward < _REACH else None,  # a late fault is dear to reach twice
            lenient=True,
            coast_until=self._coast_until(inner),
            slice_views=fault.symptom == "view-write",
            copy_out=(fault.message.partition("(")[0],) if fault.symptom == "out-write" else (),
            escapes=fault.symptom in ("no-graph", "dead"),
            watch=Watch(lines_of(failed.stack), failed.serial) if failed and fault.symptom == "overwritten" else None,
            snapshots=tuple(earlier_calls[-_MOST_SNAPSHOTS:]),
            marked=tuple(place for weight in fault.weights for place in weight.places),
            scopes=fault.symptom in ("unstepped", "replaced"),
            # A compiled graph has an edge to every parameter that it reads, also where no gradient goes.
            eager=fault.symptom == "starved"
            and any(weight.reached and not weight.is_stepped for weight in fault.weights),
            exposed=self.run.is_exposed,
            repeats=_GRAPHS_AHEAD if fault.symptom in OF_OLD_GRAPHS else 0,
        )

    def _coast_until(self, inner: list[Node]) -> int:
        fault = self.fault
        now = fault.call.time if fault.call else 0
        # Updates by hand are only noticed by looking, and an earlier silent fault must be seen again.
        if MANUAL in fault.counts or len(self.run.faults) > 1:
            return 0
        oldest = min((node.time for node in inner if node.time >= _OPENING), default=now)
        return max(0, sum(fault.counts.values()) - (now - oldest) - _MARGIN)

    @cached_property
    def survey(self) -> Run:
        return self.rerun(self.plan)

    @cached_property
    def tapped_plan(self) -> Plan:
        """Taps are on during the set-up, where the oldest nodes were made, and in the iterations around the fault."""
        fault = self.fault
        now = fault.call.time if fault.call else fault.backward + sum(fault.counts.values())
        made = sorted({node.time for node in fault.graph.nodes if not node.is_leaf})
        period = now - fault.call.previous if fault.call and fault.call.previous >= 0 else _TICKS_AROUND // 2
        around = min(2 * period + 2, _TICKS_AROUND)
        old = {time + step for time in (*made[:3], *made[-6:]) for step in (-1, 0, 1)}
        ticks = {*range(4), *old, *range(now - around, now + around + 1)} - set(range(-around, 0))
        reach = SAMPLED_CALLS if fault.symptom in OF_OLD_GRAPHS else 0  # it then also shows the script's noise
        return replace(self.plan.bare, taps=tuple(sorted(ticks)), reach=reach)

    @property
    def now(self) -> int:
        """The clock at the fault, or a later time where no backward call shows it."""
        return self.fault.call.time if self.fault.call else self.tapped_plan.taps[-1]

    @cached_property
    def flow(self) -> Dataflow:
        """Empty if the taps have changed what the script computes."""
        tapped, index = self.rerun(self.tapped_plan), self.fault.backward
        for number in (index - 1, index):
            ours, theirs = (run.backwards.get(number) for run in (self.survey, tapped))
            if ours and not (theirs and _agree(ours, theirs, _NOISE + _ABOVE_NOISE * tapped.noise_level)):
                return Dataflow()
        return self.tapped

    @cached_property
    def tapped(self) -> Dataflow:
        """The flow without that check, which takes another run."""
        return Dataflow(self.rerun(self.tapped_plan))

    @cached_property
    def births(self) -> tuple[Birth, ...]:
        return self.rerun(Plan(lenient=True, fault=self.fault.backward + 1, births=self.fault.since)).births

    @property
    def slopes_plan(self) -> Plan:
        return Plan(lenient=True, fault=self.fault.backward, slopes=True)

    @cached_property
    def wrong_slopes(self) -> list[Slope]:
        slopes = self.rerun(self.slopes_plan).slopes
        return [slope for slope in slopes if slope.defined_at in self.fault.suspects and slope.is_wrong]

    @property
    def loss(self) -> Loss:
        return next(loss for loss in self.run.tally.losses if loss.first.stack == self.call.stack)

    @cached_property
    def failing_event(self) -> Event | None:
        return self.flow.running(self.fault.stack, self.now)

    @cached_property
    def write(self) -> Write | None:
        watch = self.plan.watch
        if watch is None or self.survey.write is not None:
            return self.survey.write
        # The script does not repeat itself node for node, so watch everything that is saved there.
        return self.rerun(replace(self.plan, coast_until=0, reach=0, watch=Watch(watch.lines, None))).write

    @property
    def call(self) -> Backward:
        if self.fault.call is None:
            raise NoEvidence("the failing backward call was not seen")
        return self.fault.call

    def backward(self, index: int) -> Backward | None:
        return self.survey.backwards.get(index) or self.run.backwards.get(index)

    def calls_from(self, index: int) -> list[Backward]:
        """In the survey, the calls from the failing call's stack."""
        return [
            call for call in self.survey.backwards.values() if call.index >= index and call.stack == self.call.stack
        ]

    @cached_property
    def graphs_ahead(self) -> list[Graph]:
        """The graphs of the next calls from the failing call's stack."""
        graphs = self.survey.graphs
        return [graphs[call.index] for call in self.calls_from(self.call.index + 1) if call.index in graphs]

    def variables(self, *roles: str, depth: int | None = None) -> list[Variable]:
        return [
            variable
            for variable in self.fault.graph.variables
            if variable.role in roles and depth in (None, variable.depth)
        ]


def _agree(ours: Backward, theirs: Backward, share: float) -> bool:
    pairs = (ours.loss, theirs.loss), (ours.gradient, theirs.gradient)
    return not any(a and b and math.dist(a, b) > share * max(a[0], b[0]) for a, b in pairs)
