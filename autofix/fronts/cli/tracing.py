"""What `trace` does."""

from __future__ import annotations

import os
import shlex
import sys
from dataclasses import replace
from pathlib import Path

from autofix.engine.health import report_without_fault
from autofix.engine.recording import record
from autofix.engine.turns import Turns
from autofix.files.diff import relative_name
from autofix.fronts.cli.exits import EXIT_CODES
from autofix.fronts.cli.flags import RunFlags
from autofix.fronts.cli.parsing import working_folder
from autofix.fronts.cli.running import job_of
from autofix.fronts.cli.terminal import Progress, emit
from autofix.fronts.report.page import Page
from autofix.fronts.report.text import show_report
from autofix.model.job import InputError


def run_trace(flags: RunFlags, output: Path) -> int:
    cwd = working_folder()
    job = job_of(flags, cwd)
    if job.command and job.command[0].endswith(".ipynb"):
        raise InputError("A notebook cannot be recorded. Run `autofix propose` on it there, or export it as a script.")
    progress, turns = Progress(), Turns()
    with progress.shown():
        while True:
            recorded = record(job, flags.options(cwd), output, progress.update)
            first = recorded.first
            report = report_without_fault(first, recorded.sandbox, flags.timeout)
            if recorded.failed or first.next_turn is None or not turns.passes(job, first, report):
                break
            job = replace(job, turn=first.next_turn[0])
    emit(b"".join(os.fsencode(file) + b"\n" for file in recorded.files))
    page = Page(sys.stderr)
    if not recorded.failed:
        report = turns.concluded(first, report)
        show_report(page, replace(report, notes=(*report.notes, *recorded.notes)), cwd)
        return EXIT_CODES[report.outcome]
    for finding in recorded.findings:
        place = f"{relative_name(finding.culprit.file, cwd)}:{finding.culprit.line}"
        page.heading(finding.kind, "bold red", f"{finding.message} ({place})")
    for note in recorded.notes:
        page.say(note)
    if recorded.findings:
        page.say(f"Recorded in {recorded.runs} run{'' if recorded.runs == 1 else 's'}. Sandbox: {recorded.sandbox}.")
        page.say(f"See the cause and a repair with: autofix propose --trace {shlex.quote(str(output))}")
    return 0
