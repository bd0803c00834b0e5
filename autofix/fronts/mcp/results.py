"""What the tools return: the fields of `--format json`, without what is empty or said twice, and what to do next."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from autofix.fronts.explaining import Explanation
from autofix.fronts.report.cells import lines_around, place_name
from autofix.fronts.report.json import report_json
from autofix.fronts.report.wording import FAILURES, VERDICTS, advice
from autofix.kinds import summary
from autofix.model.job import Sources
from autofix.model.report import Finding, Outcome, Report, Span, Verdict

Result = dict[str, Any]

_MOST_REFUSED = 3
_LONGEST_LINE = 200
_NEXT: Mapping[Outcome, str] = {
    "healthy": "Nothing is to be repaired.",
    "proposed": "Nothing is written yet. Read what the repair assumes, then call `apply` with the same arguments.",
    "undecided": (
        "The runs cannot tell what the program means. Put the question to the user, unless their words settle it. "
        "Then call `diagnose` again with that answer's `pick`."
    ),
    "explained": "No repair can be written. Make a patch of your own, and call `verify` before you change the files.",
    **FAILURES,
}


def diagnosis(report: Report, picks: Mapping[int, int], cwd: Path) -> Result:
    whole = json.loads(report_json(report, cwd))
    findings = []
    for index, (finding, fields) in enumerate(zip(report.findings, whole["findings"], strict=True)):
        others = [f"{other + 1}:{pick + 1}" for other, pick in sorted(picks.items()) if other < index]
        repairs = [{"pick": [*others, f"{index + 1}:{n}"], **each} for n, each in enumerate(fields["repairs"], 1)]
        entry = _finding(finding, report.sources, cwd)
        if repairs and finding.picked is not None:
            taken = repairs.pop(finding.picked)
            entry["repair"] = {key: taken[key] for key in ("title", "grade", "assumes", "choice", "evidence")}
            entry["alternatives"] = repairs
        elif finding.question and repairs:
            question = finding.question
            entry["question"] = {
                "text": question.text,
                "difference": question.difference,
                "answers": repairs,
                "unwritten": list(question.unwritten),
            }
        entry |= {"refused": fields["refused"][:_MOST_REFUSED], "advice": advice(finding)}
        findings.append({**entry, "upstream": fields["upstream"]})
    del whole["schema"]
    return _pruned({**whole, "findings": findings, "next": _NEXT[report.outcome]})


def grading(verdict: Verdict, notes: Sequence[str], cwd: Path) -> Result:
    return _pruned(
        {
            "grade": verdict.grade,
            "meaning": VERDICTS[verdict.grade],
            "reason": verdict.reason,
            "assumes": verdict.assumes,
            "evidence": list(verdict.evidence),
            "findings": [_finding(finding, verdict.sources, cwd) for finding in verdict.findings],
            "notes": list(notes),
            "sandbox": verdict.sandbox,
        }
    )


def fits(explanation: Explanation) -> Result:
    return _pruned(
        {
            "message": explanation.heading,
            "kinds": {kind: summary(kind) for kind in explanation.kinds},
            "advice": explanation.advice,
            "command": list(explanation.command),
            "next": f"Call `diagnose` to find the line behind it. {explanation.remark}",
        }
    )


def _finding(finding: Finding, sources: Sources, cwd: Path) -> Result:
    def place(span: Span, note: str) -> Result:
        code = "".join(lines_around(span, sources)[span.line - 1 : span.line]).strip()
        return {"at": place_name(span, cwd), "code": code[:_LONGEST_LINE], "note": note}

    return {
        "kind": finding.kind,
        "message": finding.message,
        "detail": finding.detail,
        "culprit": place(finding.culprit, finding.culprit_note),
        "related": [place(related.span, related.note) for related in finding.related],
    }


def _pruned(fields: Result) -> Result:
    def pruned(value: object) -> object:
        if isinstance(value, list):
            return list(map(pruned, value))
        return _pruned(value) if isinstance(value, dict) else value

    return {key: pruned(value) for key, value in fields.items() if value}
