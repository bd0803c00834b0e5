"""Diagnoses from recorded runs. No candidate can be run, so every repair is unchecked."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from autofix.diagnose import Code, Evidence, NoEvidence, diagnose
from autofix.engine import facts, recording_file
from autofix.engine.recording_file import MALFORMED, Take, damaged, plan_key
from autofix.records.diagnosis import Candidate
from autofix.records.job import DetachStyle, InputError
from autofix.records.plan import Plan
from autofix.records.report import FileChange, Finding, Outcome, Refusal, Repair, Report
from autofix.records.run import Run

Read = Callable[[Path], bytes]

_MOST_CANDIDATES = 16
_UNCHECKED = (
    "The repair is unchecked: it is the likeliest edit for this cause, and was never run. "
    "It may change what the model learns, and another fault may lie behind this one."
)
_LOST_WRITE = "no caller, view or later line relies on a write that the edit takes away"
_OTHER_READERS = "no other part of the script relies on what the edit changes"
_WITHOUT_FAULT: Mapping[str, tuple[Outcome, str]] = {
    "finished": ("healthy", "The recorded job ran to its end with no fault."),
    "crashed": ("other-failure", "`autofix trace` printed the job's error; the trace does not hold it."),
    "timeout": ("not-reproduced", "Record the job again with a longer --timeout."),
}


def run_of(take: Take, read: Read) -> Run:
    run = facts.read_run(take.processes, read, None)
    ending: Any = take.ending
    return replace(run, ending=ending) if run.ending == "finished" else run


def finding_of(run: Run, rerun: Callable[[Plan], Run], read: Read, style: DetachStyle) -> Finding:
    """Recording calls this too, and so makes exactly the runs that a replay will ask for."""
    assert run.fault is not None
    diagnosis = diagnose(Evidence(run, run.fault, Code(read, lambda _, line: line), style, rerun))
    by_meaning: dict[str, Candidate] = {}
    refused = []
    try:
        for candidate in itertools.islice(diagnosis.candidates(), _MOST_CANDIDATES):
            if candidate.declined and candidate.meaning not in by_meaning:
                refused.append(Refusal(candidate.title, candidate.declined))
            elif candidate.sources:
                by_meaning.setdefault(candidate.meaning, candidate)
                if not candidate.meaning:
                    break
    except NoEvidence as missing:
        refused.append(Refusal("a rewrite", str(missing)))
    risk = _LOST_WRITE if diagnosis.finding.kind.startswith("inplace-") else _OTHER_READERS
    repairs = tuple(_repair(each, read, risk, has_rivals=len(by_meaning) > 1) for each in by_meaning.values())
    return replace(diagnosis.finding, repairs=repairs, refused=tuple(refused))


def _repair(candidate: Candidate, read: Read, risk: str, has_rivals: bool) -> Repair:
    return Repair(
        title=candidate.title,
        grade="unchecked",
        assumes=", and that ".join(filter(None, (candidate.assumes, risk))),
        evidence=(),
        changes=tuple(FileChange(path, read(path), after) for path, after in sorted(candidate.sources.items())),
        choice=f"Here {candidate.meaning}." if has_rivals and candidate.meaning else "",
    )


class Replay:
    def __init__(self, trace: Path, cwd: Path, style: DetachStyle) -> None:
        self._file, self._recording = recording_file.load(trace, cwd.resolve())
        self._first = self._run(Plan())
        self.finding = finding_of(self._first, self._run, self._read, style) if self._first.fault else None
        recording = self._recording
        if self.finding is None and recording.failed_ranks:
            raise InputError(
                f"Rank {recording.rank} saw no fault, and rank {recording.failed_ranks[0]} did. Pass that rank's trace."
            )

    def report(self, pick: int = 0) -> Report:
        recording = self._recording
        if self.finding is None:
            outcome, note = _WITHOUT_FAULT.get(self._first.ending, _WITHOUT_FAULT["timeout"])
            return Report(outcome, recording.sandbox, notes=(note,))
        repairs, ranks = self.finding.repairs, recording.failed_ranks
        others = f" Ranks {', '.join(map(str, ranks))} failed, and this is rank {recording.rank}." if ranks[1:] else ""
        return Report(
            outcome="proposed" if repairs else "explained",
            sandbox=recording.sandbox,
            findings=(replace(self.finding, picked=pick),),
            changes=repairs[pick].changes if repairs else (),
            notes=(f"Diagnosed from {self._file}.{others}", *([_UNCHECKED] if repairs else [])),
            sources=recording.sources,
        )

    def is_reproduced_by(self, report: Report) -> bool:
        """By lines, because an older Python records no columns."""
        if self.finding is None:
            return False
        culprit, is_unknown = self.finding.culprit, self.finding.kind == "unknown"
        return any(
            (span.file, span.line) == (culprit.file, culprit.line)
            for each in report.findings
            for span in (each.culprit, *(related.span for related in each.related if is_unknown))
        )

    def _read(self, path: Path) -> bytes:
        """An installed package here need not be the one that the job had."""
        return self._recording.sources.get(path, b"")

    def _run(self, plan: Plan) -> Run:
        key = plan_key(plan.as_json())
        take = next((each for each in self._recording.takes if each.plan == key), None)
        if take is None:
            raise InputError(
                f"The trace {self._file} lacks a run that the diagnosis needs. Pass the trace of the lowest rank "
                "that failed in this way, and use the version of autofix that recorded it."
            )
        try:
            return run_of(take, self._read)
        except MALFORMED as error:
            raise damaged(self._file) from error
