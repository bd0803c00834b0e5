"""Repairs as code actions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lsprotocol import types

from autofix.fronts.lsp.diagnostics import Result, Shown, shown_findings
from autofix.fronts.lsp.documents import Documents
from autofix.fronts.lsp.drift import FileEdits, has_other_edits, text_edits
from autofix.fronts.report.escape import printable
from autofix.fronts.report.wording import picked_repair
from autofix.model.report import Grade, Report, worst

QUICK_FIX = types.CodeActionKind.QuickFix.value
FIX_ALL = "source.fixAll.autofix"


@dataclass(frozen=True)
class _Offer:
    title: str
    grade: Grade
    edits: FileEdits | None
    is_default: bool


def code_actions(result: Result, params: types.CodeActionParams, documents: Documents) -> Iterator[types.CodeAction]:
    shown = list(shown_findings(result, documents))
    here = [each for each in shown if each.uri == params.text_document.uri]
    if not here:
        return
    only = params.context.only
    is_dated = has_other_edits(result.report, documents)
    if not only or _includes(only, QUICK_FIX):
        for finding in here:
            # By line, because a cursor anywhere on the culprit's line should bring the light bulb.
            culprit = finding.diagnostic.range
            if culprit.start.line <= params.range.end.line and params.range.start.line <= culprit.end.line:
                yield from _quick_fixes(result, finding, len(shown), is_dated, documents)
    if only and _includes(only, FIX_ALL) and not is_dated and result.report.outcome == "proposed":
        # Editors take this on save without asking, so it holds no repair that assumes anything.
        whole = _combination(result.report, "Make the exact repairs", True, documents)
        if whole.grade == "exact" and whole.edits:
            yield types.CodeAction(whole.title, FIX_ALL, edit=_workspace_edit(whole.edits, documents))


def _includes(kinds: Sequence[str], kind: str) -> bool:
    return any(f"{kind}.".startswith(each + ".") for each in kinds)


def _quick_fixes(
    result: Result, finding: Shown, faults: int, is_dated: bool, documents: Documents
) -> Iterator[types.CodeAction]:
    offers = [offer for offer in _offers(result, finding.index, faults, documents) if offer.edits]
    best = next((offer for offer in offers if offer.is_default and offer.grade != "unchecked"), None)
    for offer in offers:
        standing = f"{offer.grade} before your edits" if is_dated and offer.grade != "unchecked" else offer.grade
        yield types.CodeAction(
            title=printable(f"{offer.title[:1].upper()}{offer.title[1:]} ({standing})"),
            kind=QUICK_FIX,
            diagnostics=[finding.diagnostic],
            is_preferred=offer is best and not is_dated,
            edit=_workspace_edit(offer.edits or {}, documents),
        )


def _offers(result: Result, index: int, faults: int, documents: Documents) -> Iterator[_Offer]:
    """With several faults only a combination of repairs has been run to the end, so those come first."""
    report = result.report
    finding = report.findings[index]
    is_open = report.outcome == "undecided"
    if faults > 1 and finding.repairs and sum(bool(finding.repairs) for finding in report.findings) > 1 and not is_open:
        yield _combination(report, "Make all repairs together", True, documents)
    for pick, repair in enumerate(finding.repairs):
        if variant := result.variants.get((index, pick)):
            together = f"{repair.choice} Make all repairs together" if finding.question else ""
            yield _combination(
                variant, together or f"Make all repairs together, but here {repair.title}", False, documents
            )
    for pick, repair in enumerate(finding.repairs):
        title = f"Only this fault: {repair.title}" if faults > 1 else repair.title
        if finding.question:
            title = f"{repair.choice} {title[:1].upper()}{title[1:]}"
        edits = text_edits(repair.changes, documents) if repair.changes else None
        yield _Offer(title, repair.grade, edits, pick == finding.picked)


def _combination(report: Report, title: str, is_default: bool, documents: Documents) -> _Offer:
    grades = [repair.grade for repair in map(picked_repair, report.findings) if repair]
    return _Offer(
        title, worst(grades or ["unchecked"]), text_edits(report.changes, documents, skip_made=True), is_default
    )


def _workspace_edit(edits: FileEdits, documents: Documents) -> types.WorkspaceEdit:
    if not documents.takes_versions:
        return types.WorkspaceEdit(changes={documents[path].uri: each for path, each in edits.items()})
    return types.WorkspaceEdit(
        document_changes=[
            types.TextDocumentEdit(
                types.OptionalVersionedTextDocumentIdentifier(documents[path].uri, documents[path].version), each
            )
            for path, each in edits.items()
        ]
    )
