"""What `propose` and `check` do."""

from __future__ import annotations

import shlex
from collections.abc import Sequence

from autofix.cli.exits import EXIT_CODES
from autofix.cli.flags import RunFlags
from autofix.cli.gate import gated
from autofix.cli.output import emit_report, report_page
from autofix.cli.parsing import TYPED_OPTIONS, working_folder
from autofix.cli.replaying import open_traced_run
from autofix.patch.saved import save_report
from autofix.records.report import Report
from autofix.report.escape import printable
from autofix.report.page import Page
from autofix.report.text import show_report


def run_proposal(flags: RunFlags, typed_picks: Sequence[str], steps: int | None = None) -> int:
    cwd = working_folder()
    with open_traced_run(flags, cwd, steps) as run:
        report, _ = run.propose_with(typed_picks)
    if flags.command:
        save_report(report, flags.command, cwd)
    if flags.format == "text":
        page = report_page(flags.format)
        show_report(page, report, cwd)
        _show_next_step(page, report, flags, steps)
    emit_report(report, flags.format, cwd)
    return EXIT_CODES[report.outcome]


def _show_next_step(page: Page, report: Report, flags: RunFlags, steps: int | None) -> None:
    if gated(report, unsafe=True).outcome != "proposed":
        return
    typed = (option for option in flags.context.meta[TYPED_OPTIONS] if option[0].partition("=")[0] != "--steps")
    words = ["autofix", "apply", *(word for option in typed for word in option)]
    if steps is not None:
        words += ["--steps", str(steps)]
    if gated(report, unsafe=False).outcome != "proposed":
        words.append("--unsafe")
    page.line()
    page.line("Write it with: ", (printable(shlex.join([*words, *(flags.command or [])])), "bold"))
