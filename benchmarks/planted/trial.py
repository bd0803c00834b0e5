"""Hands programs to autofix, and judges what it proposes by running it."""

from __future__ import annotations

import sys
import tempfile
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from autofix.engine import Session
from autofix.model.job import Job, Options
from autofix.model.report import Report
from benchmarks.planted.planter import Plant
from benchmarks.planted.programs import ENTRY, Files, write_program
from benchmarks.planted.runner import Runner

OPTIONS = Options(timeout=120)
RETAIN = "retain_graph=True"


@dataclass(frozen=True)
class Trial:
    plant: Plant
    verdict: Literal["right", "left alone", "wrong"]
    report: Report | str
    """The traceback, where autofix itself failed."""
    repaired: Files
    printed: str = ""
    """The repaired program's output and error."""
    asked: bool = False

    @property
    def located(self) -> bool:
        """At least half of the lines that the report blames are the planted ones."""
        findings = () if isinstance(self.report, str) else self.report.findings
        named = {(finding.culprit.file.name, finding.culprit.line) for finding in findings}
        return 0 < len(named) <= 2 * len(named & self.plant.culprits)

    @property
    def retains_needlessly(self) -> bool:
        """The repair is right, but keeps a `retain_graph=True` that the healthy program does without."""
        if self.verdict != "right" or self.plant.kind in ("shared-graph", "early-step"):
            return False
        repaired, healthy = ("".join(files.values()).count(RETAIN) for files in (self.repaired, self.plant.healthy))
        return repaired > healthy

    @property
    def is_miss(self) -> bool:
        return self.verdict != "right" or not self.located or self.retains_needlessly


class Tool:
    """One autofix session on one folder, whose files change from one program to the next."""

    def __init__(self, folder: Path, session: Session) -> None:
        self._folder, self._session = folder, session

    def propose(self, files: Files) -> Report | str:
        write_program(files, self._folder)
        self._session.refresh()
        return self._report({})

    def answers(self, report: Report | str, picks: dict[int, int]) -> Iterator[Report | str]:
        """What each way to answer the report's questions leads to."""
        if isinstance(report, str) or report.outcome != "undecided":
            yield report
            return
        for answer in range(len(report.findings[-1].repairs)):
            more = {**picks, len(report.findings) - 1: answer}
            yield from self.answers(self._report(more), more)

    def _report(self, picks: dict[int, int]) -> Report | str:
        try:
            return self._session.propose(picks)
        except Exception:  # a crash is a miss, and must not end the measure
            return traceback.format_exc()


@contextmanager
def open_tool() -> Iterator[Tool]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="planted-"))).resolve()
        write_program({ENTRY: ""}, folder)
        yield Tool(folder, stack.enter_context(Session(Job((ENTRY,), folder, Path(sys.executable)), OPTIONS)))


def attempt(plant: Plant, tool: Tool, runner: Runner) -> Trial:
    """After a question it is right if one answer is, and otherwise left alone."""
    report = tool.propose(plant.broken)
    if isinstance(report, str) or report.outcome != "undecided":
        return judge(plant, report, runner)
    trials = (judge(plant, each, runner) for each in tool.answers(report, {}))
    right = next((trial for trial in trials if trial.verdict == "right"), None)
    return replace(right, asked=True) if right else judge(plant, report, runner)


def judge(plant: Plant, report: Report | str, runner: Runner) -> Trial:
    if isinstance(report, str) or report.outcome != "proposed":
        return Trial(plant, "left alone", report, plant.broken)
    repaired = {**plant.broken, **{change.path.name: change.after.decode() for change in report.changes}}
    result = runner.run(repaired, seed=plant.seed)
    is_right = any(map(result.prints, plant.right_outputs.values())) and not result.piles_up
    return Trial(plant, "right" if is_right else "wrong", report, repaired, result.output + result.error)


def is_clean(report: Report | str) -> bool:
    return not isinstance(report, str) and report.outcome == "healthy" and not report.findings
