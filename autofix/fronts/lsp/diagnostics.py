"""The findings of a report that still hold for the editor's text."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from lsprotocol import types

from autofix.fronts.lsp.documents import Documents
from autofix.fronts.lsp.drift import is_made, locate
from autofix.fronts.report.escape import printable_lines
from autofix.fronts.report.wording import assumption, at_own_line, picked_repair, summary
from autofix.kinds import page_path
from autofix.model.report import Finding, Repair, Report

_SILENT_KINDS = ("kept-graph", "missing-zero-grad", "dead-optimizer", "leaked-gradient")


@dataclass(frozen=True)
class Result:
    """What is known of one script."""

    report: Report
    variants: Mapping[tuple[int, int], Report] = field(default_factory=dict)
    """By finding and repair: the whole script's report where that alternative is picked."""


@dataclass(frozen=True)
class Shown:
    index: int
    """Of the finding in its report."""
    uri: str
    diagnostic: types.Diagnostic


def shown_findings(result: Result, documents: Documents) -> Iterator[Shown]:
    """A finding goes when its culprit's lines change or one of its repairs is made, and comes back after an undo."""
    report = result.report
    for index, finding in enumerate(map(at_own_line, report.findings)):
        # Repairs that touch each other's lines can be recognised only together.
        remedies: list[Repair | Report] = [*finding.repairs, report, *result.variants.values()]
        if not any(documents.shows(span.file) for span in finding.spans):
            continue
        if finding.repairs and any(is_made(remedy.changes, documents) for remedy in remedies):
            continue
        if culprit := locate(finding.culprit, report, documents):
            yield Shown(index, culprit.uri, _diagnostic(finding, culprit.range, report, documents))


def _diagnostic(finding: Finding, culprit: types.Range, report: Report, documents: Documents) -> types.Diagnostic:
    repair = picked_repair(finding)
    message = f"{summary(finding)}\n{assumption(repair.assumes) if repair else ''}"
    notes = [(finding.culprit, finding.culprit_note), *((related.span, related.note) for related in finding.related)]
    return types.Diagnostic(
        range=culprit,
        message="\n".join(printable_lines(message)),
        severity=types.DiagnosticSeverity.Warning if finding.kind in _SILENT_KINDS else types.DiagnosticSeverity.Error,
        code=finding.kind,
        code_description=types.CodeDescription(page_path(finding.kind).as_uri()),
        source="autofix",
        related_information=[
            types.DiagnosticRelatedInformation(location, " ".join(printable_lines(note)))
            for span, note in notes
            if note and (location := locate(span, report, documents))
        ],
    )
