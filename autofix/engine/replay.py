"""Diagnoses from recorded runs. No candidate can be run, so every repair is unchecked."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from autofix.engine.asking import must_ask
from autofix.engine.health import report_without_fault
from autofix.engine.known import as_known
from autofix.engine.silencing import is_silenced
from autofix.engine.suspects import Rerun, faults_of
from autofix.flow.evidence import NoEvidence
from autofix.model.edit import MOST_ANSWERS, MOST_CANDIDATES, Candidate, Option, question_of
from autofix.model.job import InputError, Options
from autofix.model.plan import Plan
from autofix.model.report import FileChange, Finding, Question, Refusal, Repair, Report
from autofix.model.run import Run
from autofix.model.wording import namer_for
from autofix.readings import conflict_of
from autofix.repair import Code, Context, option_for
from autofix.repair.code import NOTHING_TO_CHANGE
from autofix.run import facts, trace_file
from autofix.run.one_run import OneRun
from autofix.run.trace_file import MALFORMED, Recording, Take, damaged
from autofix.run.trace_v1 import continued

Read = Callable[[Path], bytes]

_UNCHECKED = (
    "The repair is unchecked: it is the likeliest edit for this cause, and was never run. "
    "It may change what the model learns, and another fault may lie behind this one."
)
_LOST_WRITE = "no caller, view or later line relies on a write that the edit takes away"
_OTHER_READERS = "no other part of the script relies on what the edit changes"
_NO_ERROR_TEXT = "`autofix trace` printed the job's error; the trace does not hold it."


def run_of(take: Take, read: Read) -> Run:
    run = facts.read_run(take.processes, read, None)
    ending: Any = take.ending
    return replace(run, ending=ending) if run.ending == "finished" else run


def finding_of(run: Run, rerun: Rerun, read: Read, options: Options, root: Path = Path()) -> Finding | None:
    """Recording calls this too, and so makes exactly the runs that a replay will ask for."""
    for shown, fault in faults_of(run, rerun):
        script = fault.stack[0].span.file if fault.stack else None  # a trace does not hold the command
        code = Code(read, namer_for(script, root.resolve()))
        finding = _diagnosed(Context(shown, fault, rerun, code, options.detach_style), read)
        if not is_silenced(finding, options, read):
            return finding
    return None


def _diagnosed(context: Context, read: Read) -> Finding:
    conflict = conflict_of(context)
    options = [(reading, option_for(context, conflict, reading)) for reading in conflict.readings]
    refused: list[Refusal] = []
    edits: dict[object, tuple[Option, Candidate]] = {}
    unwritten, has_edit = [], []
    for reading, option in options:
        candidate = _first_edit(option, refused)
        if candidate and (key := frozenset(candidate.sources.items())) not in edits:
            edits[key] = option, candidate
            has_edit.append(True)
            if conflict.yields_to_first and reading is conflict.readings[0]:
                break
        elif not candidate and not reading.needs_edit:
            unwritten.append(option)
            has_edit.append(False)
    answers = list(edits.values())[:MOST_ANSWERS]
    finding = (answers[0][1].finding or answers[0][0].finding) if answers else options[0][1].finding
    if not context.flow:  # which alone could show that a value from the last iteration is no state
        finding = next((option.finding for option, _ in answers if option.finding.kind == "carried-state"), finding)
    asks = must_ask(has_edit, conflict.has_default)
    risk = _LOST_WRITE if finding.kind.startswith("inplace-") else _OTHER_READERS
    text = question_of(option for _, option in options)
    return replace(
        finding,
        repairs=tuple(
            _repair(edit, read, risk, option.answer * (asks or len(answers) > 1)) for option, edit in answers
        ),
        refused=tuple(refused),
        picked=None if asks else 0,
        question=Question(text, unwritten=tuple(filter(None, (each.answer for each in unwritten)))) if asks else None,
    )


def _first_edit(option: Option, refused: list[Refusal]) -> Candidate | None:
    try:
        for candidate in itertools.islice(option.candidates(), MOST_CANDIDATES):
            if candidate.sources:
                return candidate
            if candidate.declined != NOTHING_TO_CHANGE:
                refused.append(Refusal(candidate.title, candidate.declined))
    except NoEvidence as missing:
        refused.append(Refusal("a rewrite", str(missing)))
    return None


def _repair(candidate: Candidate, read: Read, risk: str, choice: str) -> Repair:
    return Repair(
        title=candidate.title,
        grade="unchecked",
        assumes=", and that ".join(filter(None, (candidate.assumes, risk))),
        evidence=(),
        changes=tuple(FileChange(path, read(path), after) for path, after in sorted(candidate.sources.items())),
        choice=choice,
    )


class Replay:
    def __init__(self, trace: Path, cwd: Path, options: Options, recording: Recording | None = None) -> None:
        """With `recording`, the file is not read."""
        self._file, self._recording = (trace, recording) if recording else trace_file.load(trace, cwd.resolve())
        recording = self._recording
        if recording.sandbox is None:
            only = self._only_run()
            self._first = only.run
            finding = finding_of(only.run, lambda _: only.sequel, self._read, options, cwd)
            self.finding = finding and as_known(finding, only.run, only.vague)
            return
        self._first = self._run(Plan())
        self.finding = finding_of(self._first, self._run, self._read, options, cwd)
        if self.finding is None and recording.failed_ranks:
            raise InputError(
                f"Rank {recording.rank} saw no fault, and rank {recording.failed_ranks[0]} did. Pass that rank's trace."
            )

    def report(self, pick: int | None = None) -> Report:
        recording = self._recording
        if self.finding is None:
            report = report_without_fault(self._first, recording.sandbox)
            told = [_NO_ERROR_TEXT] if report.outcome == "other-failure" else report.notes
            return replace(report, notes=(f"Diagnosed from {self._file}.", *told))
        repairs, ranks = self.finding.repairs, recording.failed_ranks
        pick = self.finding.picked if pick is None else pick
        others = f" Ranks {', '.join(map(str, ranks))} failed, and this is rank {recording.rank}." if ranks[1:] else ""
        return Report(
            outcome="undecided" if pick is None else "proposed" if repairs else "explained",
            sandbox=recording.sandbox,
            findings=(replace(self.finding, picked=pick),),
            changes=repairs[pick].changes if repairs and pick is not None else (),
            notes=(f"Diagnosed from {self._file}.{others}", *([_UNCHECKED] if repairs else [])),
            sources=recording.sources,
        )

    def is_reproduced_by(self, report: Report) -> bool:
        """By lines, because an older Python records no columns."""
        if self.finding is None:
            return False
        culprit, is_unknown = self.finding.culprit, self.finding.kind == "unknown"
        # A trace blames the script's call for a fault that a run here follows into an installed package.
        return any(
            (span.file, span.line) == (culprit.file, culprit.line)
            for found in report.findings
            for span in (found.spans if is_unknown or found.upstream else [found.culprit])
        )

    def _only_run(self) -> OneRun:
        try:
            return OneRun(self._recording.takes[0].processes[0], self._read)
        except MALFORMED as error:
            raise damaged(self._file) from error

    def _read(self, path: Path) -> bytes:
        """An installed package here need not be the one that the job had."""
        return self._recording.sources.get(path, b"")

    def _run(self, plan: Plan) -> Run:
        take = self._recording.take_for(plan)
        if take is None and self._recording.version == 1 and plan != Plan():
            return continued(self._first)
        if take is None:
            raise InputError(
                f"The trace {self._file} lacks a run that the diagnosis needs. Pass the trace of the lowest rank "
                "that failed in this way, and use the version of autofix that recorded it."
            )
        try:
            return run_of(take, self._read)
        except MALFORMED as error:
            raise damaged(self._file) from error
