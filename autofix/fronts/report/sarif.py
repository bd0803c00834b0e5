"""`--format sarif`: SARIF 2.1.0, for code scanning."""

from __future__ import annotations

import os
import re
from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote

from autofix import kinds
from autofix.files.diff import relative_name
from autofix.fronts.report.cells import located, stored_span
from autofix.fronts.report.json import Object, dump, upstream_json
from autofix.fronts.report.wording import at_own_line, failure, summary
from autofix.kinds.advice import ADVICE
from autofix.model.changes import find_edits
from autofix.model.job import Sources
from autofix.model.report import FileChange, Finding, Repair, Report, Span
from autofix.model.text import source_lines

_ROOT_ID = "WORKDIR"


def report_sarif(report: Report, root: Path) -> str:
    rules = [_rule(kind) for kind in dict.fromkeys(finding.kind for finding in report.findings)]
    notifications = [{"level": "note", "message": _message(note)} for note in report.notes]
    if failure(report):
        why = f"{failure(report)}\n{report.script_error}".rstrip()
        notifications.insert(0, {"level": "error", "message": _message(why)})
    run = {
        "tool": {"driver": {"name": "autofix", "version": version("torch-autofix"), "rules": rules}},
        "originalUriBaseIds": {_ROOT_ID: {"uri": root.resolve().as_uri().removesuffix("/") + "/"}},
        "columnKind": "unicodeCodePoints",
        "newlineSequences": ["\r\n", "\n", "\r"],
        "invocations": [{"executionSuccessful": not failure(report), "toolExecutionNotifications": notifications}],
        "results": [_result(at_own_line(finding), report.sources, root) for finding in report.findings],
        "properties": {"outcome": report.outcome, "sandbox": report.sandbox},
    }
    return dump({"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]})


def _rule(kind: str) -> Object:
    return {
        "id": kind,
        "shortDescription": _message(kinds.summary(kind)),
        "fullDescription": _message(f"{kinds.summary(kind)} {ADVICE[kind]}"),
        "help": {"text": f"Run `autofix explain {kind}`."},
    }


def _result(finding: Finding, sources: Sources, root: Path) -> Object:
    return {
        "ruleId": finding.kind,
        "level": "error",
        "message": _message(located(finding.culprit, summary(finding))),
        "locations": [_location(finding.culprit, finding.culprit_note, sources, root)],
        "relatedLocations": [
            {"id": number, **_location(related.span, related.note, sources, root)}
            for number, related in enumerate(finding.related, 1)
        ],
        "fixes": [_fix(repair, root) for repair in finding.repairs if repair.changes],
        # Not among the fixes, which a viewer offers to make.
        **({"properties": {"upstream": upstream_json(finding.upstream)}} if finding.upstream else {}),
    }


def _location(span: Span, note: str, sources: Sources, root: Path) -> Object:
    stored = stored_span(span, sources)
    region = _region((stored.line, stored.column), (stored.end_line, stored.end_column))
    return {
        "physicalLocation": {"artifactLocation": _artifact(span.file, root), "region": region},
        "message": _message(located(span, note)),
        **({"properties": {"cell": span.cell, "line": span.line}} if span.cell else {}),
    }


def _fix(repair: Repair, root: Path) -> Object:
    return {
        "description": _message(repair.title),
        "artifactChanges": [
            {"artifactLocation": _artifact(change.path, root), "replacements": _replacements(change)}
            for change in repair.changes
        ],
        "properties": {"grade": repair.grade},
    }


def _replacements(change: FileChange) -> list[Object]:
    old, new = (source_lines(source, keep_ends=True) for source in (change.before, change.after))

    def start_of(index: int) -> tuple[int, int]:
        if old and index == len(old) and not old[-1].endswith(("\n", "\r")):
            return index, len(old[-1]) + 1
        return index + 1, 1

    return [
        {
            "deletedRegion": _region(start_of(edit.old.start), start_of(edit.old.stop)),
            "insertedContent": {"text": "".join(new[index] for index in edit.new)},
        }
        for edit in find_edits(old, new)
    ]


def _region(start: tuple[int, int], end: tuple[int, int]) -> Object:
    return {"startLine": start[0], "startColumn": start[1], "endLine": end[0], "endColumn": end[1]}


def _artifact(path: Path, root: Path) -> Object:
    return {"uri": quote(os.fsencode(relative_name(path, root))), "uriBaseId": _ROOT_ID}


def _message(text: str) -> Object:
    # SARIF reads `[text](target)` as a link and `{0}` as a placeholder, and both occur in Python code.
    text = re.sub(r"\[([^\[\]]*)\](?=\()", r"\\[\1\\]", text)
    return {"text": text.replace("{", "{{").replace("}", "}}")}
