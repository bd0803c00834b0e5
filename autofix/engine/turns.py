"""A command that runs several Pythons, one after another. Each gets runs of its own, until one shows a fault."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from autofix.model.job import Job, Layer, Options
from autofix.model.plan import Plan
from autofix.model.program import Program
from autofix.model.report import Report
from autofix.model.run import Run
from autofix.model.wording import listed
from autofix.run.runner import Runner
from autofix.run.sandbox import Sandbox

_UNREAD = (".md", ".rst", ".log", ".out")
_READ_BY_PYTHON = (".ipynb", ".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".gin", ".txt")


class Turns:
    """The Pythons that have been looked at, and had no fault."""

    def __init__(self) -> None:
        self._trained: list[tuple[Job, Report]] = []
        self._objections: dict[Program, str] = {}

    def passes(self, job: Job, run: Run, report: Report) -> bool:
        """Whether nothing is to be said against the Python of this run, which showed no fault."""
        if report.outcome == "healthy":
            self._trained.append((job, report))
        return report.outcome == "healthy" or is_idle(run)

    def concluded(self, run: Run, report: Report) -> Report:
        """The report on the whole command, from that on its last Python."""
        if not self._trained or not (report.outcome == "healthy" or is_idle(run)):
            return report
        reports = [each for _, each in self._trained] + [report] * (report.outcome == "healthy")
        if len(reports) == 1:
            return reports[0]
        notes = (f"Training {number}: {' '.join(each.notes)}" for number, each in enumerate(reports, 1))
        checked = (line for line in reports[0].checked if all(line in each.checked for each in reports))
        return replace(reports[0], notes=tuple(notes), checked=tuple(checked))

    def objection(self, edited: Program, options: Options, cancelled: threading.Event) -> str:
        """An edit to a shared file must leave the earlier trainings as they were. Empty if it does."""
        if edited not in self._objections:
            jobs = enumerate((job for job, _ in self._trained if edited.sources), 1)
            changed = next((number for number, job in jobs if not _learns_the_same(job, edited, options, cancelled)), 0)
            self._objections[edited] = bool(changed) * (
                f"the command's training {changed}, which has no fault, was not seen to learn the same with the edit"
            )
        return self._objections[edited]


class Stages:
    """New runners for any turn of a command."""

    def __init__(self, job: Job, options: Options, sandbox: Sandbox, runner: Runner) -> None:
        """`sandbox` is that of the job's own turn, and is left open. Cancelling `runner` cancels the new ones."""
        self.job, self.options, self.layer = job, options, sandbox.layer
        self._sandboxes, self._cancelled = {job.turn: sandbox}, runner.cancelled
        self._open = ExitStack()

    def __enter__(self) -> Stages:
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    def runner(self, turn: int) -> Runner:
        if turn not in self._sandboxes:
            sandbox = Sandbox(replace(self.job, turn=turn), self.options.access)
            self._sandboxes[turn] = self._open.enter_context(sandbox)
        runner = Runner(self._sandboxes[turn], self.options)
        runner.cancelled = self._cancelled
        self._open.callback(runner.close)
        return runner


def of_program(report: Report, run: Run) -> Report:
    """For a run without a fault, of a command that is not just Python."""
    if run.ending == "steps":
        note = "The command was stopped there, so any Python that it runs later was not checked."
        return replace(report, notes=(*report.notes, note))
    if report.outcome == "not-reproduced" and not report.script_error:
        return replace(report, script_error=replace(run, stdout="").error_tail)  # a shell goes on after errors
    return report


def unseen(job: Job, layer: Layer, changed: Iterable[Path]) -> str:
    """Why a run would not see all of an edit: a shell or native code would read the real disk. Empty if it would."""
    visible = (".py", *_UNREAD) if job.is_program else (".py", *_UNREAD, *_READ_BY_PYTHON)
    names = [path.name for path in changed if layer != "overlay" and path.suffix not in visible]
    return f"under the {layer} layer, only Python sees the patch, and it changes {listed(names[:3])}" if names else ""


def withheld(report: Report, objection: str) -> Report:
    """With repairs that passed in one training, and are not known to be right for the whole command."""
    findings = (
        replace(finding, repairs=tuple(replace(repair, grade="unchecked") for repair in finding.repairs))
        for finding in report.findings
    )
    notes = (*report.notes, f"The repair is unchecked: {objection}.")
    return replace(report, outcome="explained", findings=tuple(findings), notes=notes)


def untraced_note(run: Run) -> str:
    return (
        f"{listed(run.untraced)} used torch in a Python that autofix could not trace, and was not checked. "
        "That happens under `-I`, `-E`, `-S` and `env -i`, and where a shell replaces PYTHONPATH for a Python "
        "of another installation than --python names."
    )


def unchecked_notes(repaired: Run) -> Iterator[str]:
    """What else the command runs, beside the Python in which a repair was checked."""
    if repaired.next_turn:
        yield f"The command goes on to {repaired.next_turn[1]}. To check that too, run autofix again after the repair."
    if repaired.untraced:
        yield untraced_note(repaired)


def is_idle(run: Run) -> bool:
    """It prepares data, say, or evaluates."""
    return run.ending == "finished" and not (run.backward_count or run.untraced)


def _learns_the_same(job: Job, edited: Program, options: Options, cancelled: threading.Event) -> bool:
    from autofix.judge.numbers import compare, compare_calls

    with Sandbox(job, options.access) as sandbox:
        runner = Runner(sandbox, options)
        runner.cancelled = cancelled
        before, after = (runner.run(program, Plan(measure=True)) for program in (edited.original, edited))
    if after.ending not in ("finished", "budget") or not after.backward_count:
        return False
    if before.ending == after.ending == "finished" and before.counts != after.counts:
        return False
    return compare(before, after).difference is None if before.counts else compare_calls(before, after, 0)[1] is None
