"""What `check --report` adds."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from autofix.fronts.cli.flags import RunFlags
from autofix.fronts.cli.parsing import working_folder
from autofix.fronts.cli.running import open_run
from autofix.fronts.report.html import report_html
from autofix.model.job import InputError
from autofix.model.report import Report


def propose_with_page(flags: RunFlags, typed_picks: Sequence[str], steps: int | None, file: Path) -> Report:
    cwd = working_folder()
    _check_writable(file)
    with open_run(flags, cwd, steps, sizes=True) as run:
        report, picks = run.propose_with(typed_picks)
        page = report_html(report, run.session.overview(picks), flags.command or [], cwd)
    try:
        file.write_text(page, encoding="utf-8")
        note = f"The page is in {file}."
    except OSError as error:  # the findings are worth more than the page
        note = f"The page could not be written to {file}: {error.strerror}."
    return replace(report, notes=(*report.notes, note))


def _check_writable(file: Path) -> None:
    """Before the script runs. With the file name forgotten, the script's own would stand in its place."""
    if file.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--report takes a file whose name ends in .html, not {str(file)!r}.")
    if os.path.isdir(file) or not os.access(file if os.path.exists(file) else file.parent, os.W_OK):
        raise InputError(f"Cannot write {file}: it must be a file in a folder that you can write to.")
