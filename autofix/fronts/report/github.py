"""`--format github`: workflow commands, which GitHub Actions shows as annotations."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from autofix.files.diff import relative_name
from autofix.fronts.report.cells import located, place_name, stored_span
from autofix.fronts.report.escape import printable, printable_lines
from autofix.fronts.report.wording import at_own_line, failure, summary
from autofix.model.job import Sources
from autofix.model.report import Finding, Report


def report_github(report: Report, workspace: Path) -> str:
    """`workspace` is the top of the checkout, from which GitHub reads the paths."""
    return "".join(_commands(report, workspace))


def _commands(report: Report, workspace: Path) -> Iterator[str]:
    for finding in report.findings:
        yield _annotation(at_own_line(finding), report.sources, workspace)
    if failure(report):
        yield _command("error", f"{failure(report)}\n{report.script_error}", title="autofix")
    for note in report.notes:
        yield _command("notice", note, title="autofix")


def _annotation(finding: Finding, sources: Sources, workspace: Path) -> str:
    span = stored_span(finding.culprit, sources)
    place = {"file": relative_name(span.file, workspace), "line": span.line, "endLine": span.end_line}
    if span.line == span.end_line:  # GitHub takes columns only within one line
        place |= {"col": span.column, "endColumn": span.end_column}
    related = (f"{place_name(each.span, workspace)}: {each.note}" for each in finding.related)
    message = "\n".join((located(finding.culprit, summary(finding)), *related))
    return _command("error", message, **place, title=f"autofix ({finding.kind})")


def _command(level: str, message: str, **properties: object) -> str:
    listed = ",".join(f"{name}={_property(str(value))}" for name, value in properties.items())
    text = "%0A".join(line.replace("%", "%25") for line in printable_lines(message))
    return f"::{level} {listed}::{text}\n"


def _property(value: str) -> str:
    return printable(value).replace("%", "%25").replace(":", "%3A").replace(",", "%2C")
