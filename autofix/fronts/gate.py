"""Which reports `apply` may write."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal

from autofix.fronts.report.wording import picked_repair
from autofix.model.report import Report


def gated(report: Report, unsafe: bool, require: Literal["sound", "exact"] = "sound") -> Report:
    """`report`, with the outcome `proposed` if and only if it may be written."""
    grades = {repair.grade if (repair := picked_repair(finding)) else None for finding in report.findings}
    if not report.changes or (report.outcome != "proposed" and (None in grades or "unchecked" not in grades)):
        return report
    if require == "exact" and grades != {"exact"}:
        return _refused(report, "`--require exact` admits only exact repairs.")
    if "unchecked" in grades and not unsafe:
        return _refused(report, "An unchecked repair is written only with `--unsafe`.")
    return replace(report, outcome="proposed")


def _refused(report: Report, reason: str) -> Report:
    return replace(report, outcome="explained", notes=(*report.notes, reason))
