"""Sends a report where it belongs: the text to a person, the patch or a data format to standard output."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from autofix.files.diff import unified_diff
from autofix.fronts.cli.flags import Format
from autofix.fronts.cli.terminal import emit
from autofix.fronts.report.github import report_github
from autofix.fronts.report.json import report_json
from autofix.fronts.report.page import Page
from autofix.fronts.report.sarif import report_sarif
from autofix.model.report import Report


def report_page(format: Format) -> Page:
    """Where the text goes: standard output only if no program reads that."""
    return Page(sys.stdout if format == "text" and sys.stdout.isatty() else sys.stderr)


def emit_report(report: Report, format: Format, cwd: Path) -> None:
    if format == "json":
        emit(report_json(report, cwd).encode())
    elif format == "sarif":
        emit(report_sarif(report, _repository_root(cwd)).encode())
    elif format == "github":
        emit(report_github(report, Path(os.environ.get("GITHUB_WORKSPACE") or _repository_root(cwd))).encode())
    elif not sys.stdout.isatty():
        emit(unified_diff(report.changes, cwd))


def _repository_root(cwd: Path) -> Path:
    """Code scanning reads paths from there. Outside a repository it is the working folder."""
    return next((folder for folder in (cwd, *cwd.parents) if os.path.exists(folder / ".git")), cwd)
