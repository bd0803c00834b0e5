"""The commands that a report leads on to."""

from __future__ import annotations

import shlex
from dataclasses import replace

from autofix.fronts.cli.flags import RunFlags
from autofix.fronts.cli.parsing import TYPED_OPTIONS
from autofix.fronts.gate import gated
from autofix.fronts.report.escape import printable
from autofix.fronts.report.page import Page
from autofix.model.report import Report

_OF_CHECK = ("--steps", "--report")


def with_pick_commands(report: Report, flags: RunFlags, steps: int | None) -> Report:
    """An open question's notes say how to give each answer."""
    if report.outcome != "undecided":
        return report
    number, finding = len(report.findings), report.findings[-1]
    # Without a trace, an unchecked answer can still pass once the fault behind it is repaired.
    commands = (
        _apply_command(
            flags,
            steps,
            "--pick",
            f"{number}:{answer}",
            *["--unsafe"] * bool(flags.trace and repair.grade == "unchecked"),
        )
        for answer, repair in enumerate(finding.repairs, 1)
    )
    notes = (f"For answer {answer}: {command}" for answer, command in enumerate(commands, 1))
    return replace(report, notes=(*report.notes, *notes))


def show_next_step(page: Page, report: Report, flags: RunFlags, steps: int | None) -> None:
    if gated(report, unsafe=True).outcome == "proposed":
        unsafe = ["--unsafe"] * (gated(report, unsafe=False).outcome != "proposed")
        page.line()
        page.line("Write it with: ", (printable(_apply_command(flags, steps, *unsafe)), "bold"))


def _apply_command(flags: RunFlags, steps: int | None, *extra: str) -> str:
    typed = (option for option in flags.context.meta[TYPED_OPTIONS] if option[0].partition("=")[0] not in _OF_CHECK)
    words = [word for option in typed for word in option] + ([] if steps is None else ["--steps", str(steps)])
    return shlex.join(["autofix", "apply", *words, *extra, *(flags.command or [])])
