"""What a diagnosis has to go on: the failing run, the source, and further runs on request."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from autofix.diagnose.code import Code, NoEvidence, listed
from autofix.records.graph import Node, Stack, Variable, lines_of
from autofix.records.job import DetachStyle
from autofix.records.plan import Plan, Watch
from autofix.records.report import Related
from autofix.records.run import MANUAL, Backward, Fault, Run, Write

__all__ = ["Evidence", "NoEvidence"]

_REACH = 300
_OPENING = 64
"""The tracer follows at least this many clock ticks at the start of every run."""
_MARGIN = 40
"""Updates before the oldest node of the failing graph from which later runs are followed closely."""
_MOST_SNAPSHOTS = 4


@dataclass(frozen=True)
class Evidence:
    run: Run
    fault: Fault
    code: Code
    style: DetachStyle
    rerun: Callable[[Plan], Run]

    @cached_property
    def plan(self) -> Plan:
        """The reference for most kinds. Its run also finds a writer and shows what follows the fault."""
        fault = self.fault
        inner = [node for node in fault.graph.nodes if not node.is_leaf and not node.view]
        failed = next((node for node in inner if node.failed), None)
        visitors = sorted({fault.backward if fault.nested else -1, *(node.visitor for node in inner)} - {-1})
        return Plan(
            measure=True,
            fault=fault.backward,
            reach=_REACH,
            lenient=True,
            coast_until=self._coast_until(inner),
            slice_views=fault.symptom == "view-write",
            copy_out=(fault.message.partition("(")[0],) if fault.symptom == "out-write" else (),
            escapes=fault.symptom in ("no-graph", "dead"),
            watch=Watch(lines_of(failed.stack), failed.serial) if failed and fault.symptom == "overwritten" else None,
            snapshots=tuple(visitors[-_MOST_SNAPSHOTS:]),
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

    def seen_through(self, call: Backward) -> tuple[Run, Backward]:
        """A run that shows what becomes of the call's gradient. An earlier iteration will do, and saves a run."""
        same = (each for each in reversed([*self.run.backwards.values()]) if each.stack == call.stack)
        earlier = next((each for each in same if each.feeds == call.feeds and self.run.consumers(each.index)), None)
        return (self.run, earlier) if earlier and len(call.feeds) == 1 else (self.survey, call)

    def owners(self, call: Backward) -> set[int]:
        """The optimizers that a loss is for: the first to use its gradient, and any that has no other source."""
        run, call = self.seen_through(call)
        owners = run.owners(call.index)
        for update in run.consumers(call.index):
            sources = (run.backwards.get(index) for index in update.sources)
            if all(source is not None and source.stack == call.stack for source in sources):
                owners.add(update.optimizer)
        return owners or set(call.feeds)

    def variables(self, *roles: str, depth: int | None = None) -> list[Variable]:
        return [each for each in self.fault.graph.variables if each.role in roles and depth in (None, each.depth)]

    def optimizer_name(self, number: int | None) -> str:
        named = [each for each in self.variables("optimizer") if each.optimizer == number]
        return f"`{max(named, key=lambda each: each.depth).text}`" if named else "the optimizer"

    def leaf_names(self, nodes: Iterable[Node]) -> str:
        leaves = set(nodes)
        named = {each.node: f"`{each.text}`" for each in reversed(self.variables("leaf")) if each.node in leaves}
        texts = sorted(named.values())
        return listed(texts if len(texts) <= 3 else [*texts[:2], "other parameters"]) or "a parameter"

    def related(self, role: str, stack: Stack, note: str) -> tuple[Related, ...]:
        return (Related(role, stack[-1].span, note),) if stack else ()

    def fails(self, note: str = "fails here") -> tuple[Related, ...]:
        return self.related("fails", self.fault.stack, note if self.fault.message else "uses it here")
