"""Puts what the engine says about a notebook's script in terms of the cells."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from autofix.files.notebook import cell_name, cell_title
from autofix.model.job import Sources
from autofix.model.report import FileChange, Finding, Question, Refusal, Repair, Report, Verdict
from autofix.notebook.script import FIRST_LINE, Script, without_tags

GUEST = Path(__file__).resolve().parents[1] / "guest" / "notebook" / "cells.py"

_LINES = re.compile(r"\b(?P<word>[Ll]ine)s? (?P<numbers>\d+(?:(?:, | and | to )\d{5,})*)")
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
        text = text.replace(str(self._script.path), self._path.name).replace(self._script.path.name, self._path.name)
        return _LINES.sub(self._lines, without_tags(text))

    def output(self, output: str) -> str:
        """The error output, with a traceback as if the cells had been run directly."""

        def frame(found: re.Match[str]) -> str:
            cell, line = self._script.place(int(found[1]))
            return f"{cell_title(self._path, cell, self._path.name)}, line {line}"

        output = without_tags(_GUEST_FRAME.sub("", output))
        return re.sub(rf'(?:File ")?{re.escape(str(self._script.path))}(?:", line |:)(\d+)', frame, output)

    def _texts(self, texts: Iterable[str]) -> tuple[str, ...]:
        return tuple(map(self.text, texts))

    def _lines(self, found: re.Match[str]) -> str:
        numbers = [int(number) for number in re.findall(r"\d+", found["numbers"])]
        if numbers[-1] < FIRST_LINE:
            return found[0]
        places = (self._script.place(number) if number >= FIRST_LINE else (0, number) for number in numbers)
        parts = []
        for cell, group in groupby(places, key=lambda place: place[0]):
            *first, last = (str(line) for _, line in group)
            joint = "to" if " to " in found["numbers"] else "and"
            lines = f"s {', '.join(first)} {joint} {last}" if first else f" {last}"
            parts.append(f"line{lines}" + (f" of {cell_name(self._path, cell)}" if cell else ""))
        return found["word"][0] + " and ".join(parts)[1:]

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
            related=tuple(replace(each, span=span(each.span), note=self.text(each.note)) for each in finding.related),
            repairs=tuple(map(self._repair, finding.repairs)),
            refused=tuple(Refusal(self.text(each.title), self.text(each.reason)) for each in finding.refused),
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
