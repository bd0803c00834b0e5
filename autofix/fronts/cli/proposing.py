"""What `propose` and `check` do."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from autofix.files.saved import save_report
from autofix.fronts.cli.exits import EXIT_CODES
from autofix.fronts.cli.flags import RunFlags
from autofix.fronts.cli.next_step import show_next_step, with_pick_commands
from autofix.fronts.cli.output import emit_report, report_page
from autofix.fronts.cli.parsing import working_folder
from autofix.fronts.cli.replaying import open_traced_run
from autofix.fronts.report.text import show_report
from autofix.model.job import InputError
from autofix.run.sandbox import job_for


def run_proposal(
    flags: RunFlags, typed_picks: Sequence[str], steps: int | None = None, page_file: Path | None = None
) -> int:
    cwd = working_folder()
    if page_file is None:
        with open_traced_run(flags, cwd, steps) as run:
            report, _ = run.propose_with(typed_picks)
    else:
        from autofix.fronts.cli.html_page import propose_with_page

        report = propose_with_page(flags, typed_picks, steps, page_file)
    with suppress(InputError):  # with a trace, the command need not be there
        save_report(report, job_for(flags.command or [], cwd, flags.python).command, cwd)
    report = with_pick_commands(report, flags, steps)
    if flags.format == "text":
        page = report_page(flags.format)
        show_report(page, report, cwd)
        show_next_step(page, report, flags, steps)
    emit_report(report, flags.format, cwd)
    return EXIT_CODES[report.outcome]
