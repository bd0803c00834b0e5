"""Holds the working tree against a healthy revision."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from autofix.engine.findings import findings_of, sources_of
from autofix.engine.rounds import Rounds
from autofix.judge import Labels
from autofix.judge.sameness import sameness
from autofix.model.job import Options
from autofix.model.plan import Plan
from autofix.model.program import Program
from autofix.model.report import Verdict
from autofix.model.run import Run
from autofix.run.runner import Runner


def measuring(options: Options) -> Plan:
    """From the first backward call on, until the budget is spent. Its graph has the parameters' names."""
    return Plan(measure=True, steps=options.steps, snapshots=(0,))


@dataclass(frozen=True)
class Against:
    name: str
    revision: Program
    runner: Runner
    """It has made the revision's first run."""
    options: Options
    progress: Callable[[str], None]

    def verdict(self, tree: Program, blank: Verdict) -> Verdict:
        """`tree` is its own original, so that findings point into the files as they are now."""
        plan = measuring(self.options)
        reference = self.runner.run(self.revision, plan)
        if reason := _no_reference(reference):
            return replace(blank, grade="unchecked", reason=f"at {self.name}, {reason}")
        self.progress("Running the working tree")
        runner, run = self._run(tree, reference)
        if chain := Rounds(runner, self.options, self.progress).mend(tree, run, {}):
            findings = findings_of(chain)
            reason = f"it has a fault that {self.name} does not have ({findings[0].kind})"
            return replace(blank, grade="refused", reason=reason, findings=findings, sources=sources_of(findings, tree))
        if run.ending in ("crashed", "fault"):
            return replace(blank, grade="refused", reason=_failure(run))
        labels = Labels(variable for graph in reference.graphs.values() for variable in graph.variables)
        found = sameness(reference, run, lambda: self.runner.run(self.revision, plan, 1), labels)
        notes = [f"Apart from what is learned, {found.aside}."] * bool(found.aside)
        if found.grade == "refused" and run.seeds != reference.seeds:
            notes.append("The two set different seeds.")
        return replace(
            blank,
            grade=found.grade,
            evidence=found.evidence,
            reason=found.reason,
            parts_at=found.parts_at,
            notes=(*notes, *blank.notes),
        )

    def _run(self, tree: Program, reference: Run) -> tuple[Runner, Run]:
        """A runner gives every run the seeds of its first. That would hide an edited seed, so it is for clocks only."""
        own, plan = self.runner.afresh(), measuring(self.options)
        run = own.run(tree, plan)
        if run.seeds == reference.seeds or self.runner.afresh().run(self.revision, plan).seeds == reference.seeds:
            return own, run
        return self.runner, self.runner.run(tree, plan)


def _no_reference(run: Run) -> str | None:
    if run.ending in ("crashed", "fault"):
        return _failure(run)
    if not run.backward_count:
        return "the script makes no backward call" + " before `--timeout`" * (run.ending == "timeout")
    return None


def _failure(run: Run) -> str:
    if run.ending == "fault":
        return "the script ends at a fault that is silenced"
    return f"the script fails: {run.error_line} {run.blocked}".strip()
