"""Puts what the engine says about a notebook's script in terms of the cells."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from autofix.files.notebook import cell_title
from autofix.model.job import Sources
from autofix.model.overview import Overview
from autofix.model.report import FileChange, Finding, Question, Refusal, Repair, Report, Verdict
from autofix.notebook.script import Script, without_tags

GUEST = Path(__file__).resolve().parents[1] / "guest" / "notebook" / "cells.py"

_GUEST_FRAME = re.compile(rf'^  File "{re.escape(str(GUEST))}".*\n(?:    .*\n)*', re.MULTILINE)


class InCells:
    def __init__(self, script: Script) -> None:
        self._script, self._path = script, script.notebook.path

    def report(self, report: Report) -> Report:
        findings = tuple(map(self._finding, report.findings))
        return replace(
            report,
            findings=findings,
            changes=self.changes(report.changes),
            notes=(*map(self.text, report.notes), *dict.fromkeys(self._script.notes)),
            script_error=self.output(report.script_error),
            sources=self._sources(report.sources),
        )

    def overview(self, overview: Overview) -> Overview:
        span = self._script.span
        return replace(
            overview,
            losses=tuple(replace(each, span=span(each.span)) for each in overview.losses),
            optimizers=tuple(replace(each, span=each.span and span(each.span)) for each in overview.optimizers),
            modules=tuple(replace(each, span=each.span and span(each.span)) for each in overview.modules),
        )

    def verdict(self, verdict: Verdict) -> Verdict:
        return replace(
            verdict,
            evidence=(*self._texts(verdict.evidence), *dict.fromkeys(self._script.notes)),
            assumes=self.text(verdict.assumes),
            reason=self.text(verdict.reason),
            findings=tuple(map(self._finding, verdict.findings)),
            sources=self._sources(verdict.sources),
        )

    def changes(self, changes: Sequence[FileChange]) -> tuple[FileChange, ...]:
        script = self._script
        after = script.notebook_for({change.path: change.after for change in changes})
        files = [change for change in changes if change.path not in script.sources]
        return (*[FileChange(self._path, script.notebook.data, after)] * (after != script.notebook.data), *files)

    def text(self, text: str) -> str:
        """The user does not know the script. Where a traceback gives a place in it, this names the cell."""

        def in_cell(found: re.Match[str]) -> str:
            if not found["line"]:
                return self._path.name
            cell, line = self._script.place(int(found["line"]))
            return f"{cell_title(self._path, cell, self._path.name)}, line {line}"

        folder, name = re.escape(f"{self._script.path.parent}{os.sep}"), re.escape(self._script.path.name)
        return re.sub(rf'(?:File ")?(?:{folder})?{name}(?:(?:"?, line |:)(?P<line>\d+))?', in_cell, without_tags(text))

    def output(self, output: str) -> str:
        """The error output, with a traceback as if the cells had been run directly."""
        return self.text(_GUEST_FRAME.sub("", output))

    def _texts(self, texts: Iterable[str]) -> tuple[str, ...]:
        return tuple(map(self.text, texts))

    def _sources(self, sources: Sources) -> Sources:
        files = {path: source for path, source in sources.items() if path not in self._script.sources}
        return {**files, self._path: self._script.notebook.data}

    def _finding(self, finding: Finding) -> Finding:
        span, asked = self._script.span, finding.question
        return replace(
            finding,
            message=self.text(finding.message),
            detail=self.text(finding.detail),
            culprit=span(finding.culprit),
            culprit_note=self.text(finding.culprit_note),
            related=tuple(
                replace(place, span=span(place.span), note=self.text(place.note)) for place in finding.related
            ),
            repairs=tuple(map(self._repair, finding.repairs)),
            refused=tuple(Refusal(self.text(refusal.title), self.text(refusal.reason)) for refusal in finding.refused),
            question=asked
            and Question(self.text(asked.text), self.text(asked.difference), self._texts(asked.unwritten)),
        )

    def _repair(self, repair: Repair) -> Repair:
        return replace(
            repair,
            title=self.text(repair.title),
            assumes=self.text(repair.assumes),
            evidence=self._texts(repair.evidence),
            changes=self.changes(repair.changes),
            choice=self.text(repair.choice),
        )
