"""`--format json`: one object, with paths relative to the working folder."""

from __future__ import annotations

import json
from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path

from autofix.files.diff import relative_name, unified_diff
from autofix.fronts.report.wording import advice
from autofix.model.report import FileChange, Finding, Question, Repair, Report, Span, Upstream, Verdict

SCHEMA = 1

Object = dict[str, object]


def report_json(report: Report, root: Path) -> str:
    return dump(
        {
            "schema": SCHEMA,
            "outcome": report.outcome,
            "sandbox": report.sandbox,
            "findings": [_finding(finding, root) for finding in report.findings],
            **_diff(report.changes, root),
            "notes": report.notes,
            "checked": report.checked,
            "script_error": report.script_error,
        }
    )


def verdict_json(verdict: Verdict, root: Path) -> str:
    return dump(
        {
            "schema": SCHEMA,
            "grade": verdict.grade,
            "sandbox": verdict.sandbox,
            "evidence": verdict.evidence,
            "assumes": verdict.assumes,
            "reason": verdict.reason,
            "against": verdict.against or None,
            "parts_at": verdict.parts_at,
            "notes": verdict.notes,
            "findings": [_finding(finding, root) for finding in verdict.findings],
        }
    )


def upstream_json(upstream: Upstream) -> Object:
    """The paths in a patch start at the package's name, as they do in its authors' source."""
    return {
        "package": upstream.name,
        "question": upstream.question or None,
        "patches": [_repair(patch, upstream.package.parent) for patch in upstream.patches],
    }


def dump(document: Object) -> str:
    """In ASCII, so that no character of the user's acts on a terminal or depends on its encoding."""
    return json.dumps(document, indent=2) + "\n"


def _finding(finding: Finding, root: Path) -> Object:
    return {
        "kind": finding.kind,
        "message": finding.message,
        "detail": finding.detail,
        "culprit": _span(finding.culprit, root),
        "culprit_note": finding.culprit_note,
        "related": [
            {"role": related.role, **_span(related.span, root), "note": related.note} for related in finding.related
        ],
        "repairs": [_repair(repair, root) for repair in finding.repairs],
        "picked": finding.picked if finding.repairs else None,
        **_question(finding.question),
        "refused": [{"title": refusal.title, "reason": refusal.reason} for refusal in finding.refused],
        "advice": advice(finding),
        "upstream": upstream_json(finding.upstream) if finding.upstream else None,
    }


def _question(question: Question | None) -> Object:
    if question is None:
        return {"question": None}
    return {"question": question.text, "difference": question.difference, "unwritten": question.unwritten}


def _repair(repair: Repair, root: Path) -> Object:
    return {
        "title": repair.title,
        "grade": repair.grade,
        "assumes": repair.assumes,
        "evidence": repair.evidence,
        "choice": repair.choice,
        **_diff(repair.changes, root),
    }


def _span(span: Span, root: Path) -> Object:
    return {
        "file": relative_name(span.file, root),
        **({"cell": span.cell} if span.cell else {}),
        "line": span.line,
        "column": span.column,
        "end_line": span.end_line,
        "end_column": span.end_column,
    }


def _diff(changes: Sequence[FileChange], root: Path) -> Object:
    patch = unified_diff(changes, root)
    try:
        return {"diff": patch.decode()}
    except UnicodeDecodeError:  # any string would turn into other bytes when it is saved
        return {"diff": None, "diff_base64": b64encode(patch).decode()}
