"""One job, from its first run to a report."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import TYPE_CHECKING, Concatenate, ParamSpec, TypeVar

from autofix.engine.devices import device_notes
from autofix.engine.entry import raise_for_bad_input, script_of
from autofix.engine.health import report_without_fault
from autofix.engine.overview import overview_of
from autofix.engine.silencing import silencing_notes
from autofix.engine.turns import Stages, Turns, of_program, unchecked_notes, unseen, withheld
from autofix.model.job import InputError, Job, Options
from autofix.model.overview import Overview
from autofix.model.plan import Plan
from autofix.model.program import Files, Program
from autofix.model.report import FileChange, Finding, Outcome, Report, Verdict
from autofix.model.run import Run
from autofix.model.wording import LineNamer, namer_for
from autofix.run.runner import Runner
from autofix.run.sandbox import Sandbox

if TYPE_CHECKING:
    from autofix.engine.rounds import Link, Rounds

_UNSETTLED = (
    "Whether a term has lost its graph was not checked: a second run, which follows values, did not get that far."
)
_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def _from_comparable_runs(
    method: Callable[Concatenate[Session, _Arguments], _Result],
) -> Callable[Concatenate[Session, _Arguments], _Result]:
    """Once snapshots are given up, nothing that was concluded from a resumed run counts."""

    @functools.wraps(method)
    def call(session: Session, /, *args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        result = method(session, *args, **kwargs)
        if not session._runner.retract():
            return result
        session._rounds, session._followed = None, {}
        return method(session, *args, **kwargs)

    return call


class Session:
    def __init__(
        self,
        job: Job,
        options: Options,
        progress: Callable[[str], None] = lambda message: None,
        namer: LineNamer | None = None,
    ) -> None:
        self._job, self._options = job, options
        self._sandbox = Sandbox(job, options.access)
        self._namer = namer or namer_for(script_of(job), job.cwd.resolve())
        self._runner = Runner(self._sandbox, options, progress)
        self._progress = self._runner.progress.announce
        self.refresh()

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *_: object) -> None:
        self._sandbox.close()

    def cancel(self) -> None:
        """From any thread: make the call in progress raise `Cancelled`."""
        self._runner.cancelled.set()

    def refresh(self) -> None:
        """Forget every run and source, because the files have changed."""
        self._runner.forget()
        if self._job.turn:
            self._go_to_turn(0)
        self._turns = Turns()
        self._program = Program(Files(self._job.unsaved, self._namer))
        self._rounds: Rounds | None = None
        self._followed: dict[Program, tuple[Finding, ...]] = {}
        # Known from the start, the script can be saved again without a change.
        if (script := script_of(self._job)) and script.is_file():
            self._program.read(script)

    @_from_comparable_runs
    def propose(self, picks: Mapping[int, int] = MappingProxyType({})) -> Report:
        chain = self._mend(picks)
        from autofix.engine.findings import final_program, findings_of, sources_of
        from autofix.engine.rounds import is_complete

        if not chain:
            return self._turns.concluded(self._trace(), self._without_fault(self._trace()))
        findings = findings_of(chain)
        if missing := [index for index in picks if index >= len(findings)]:
            raise InputError(f"there is no finding {missing[0] + 1}")
        if not findings[-1].repairs:
            findings = (*findings[:-1], *self._into_packages(chain[-1], findings[-1]))
        last = chain[-1].attempt
        changes = tuple(final_program(chain).changes_from(self._program))
        settled: Outcome = "proposed" if changes else "healthy"  # the answers may leave everything as it is
        report = Report(
            outcome="undecided" if chain[-1].is_open else settled if is_complete(chain) else "explained",
            sandbox=self._sandbox.layer,
            findings=findings,
            changes=changes,
            notes=(
                *(_after_repair(last.run) if last else ()),
                *(unchecked_notes(last.run) if last else ()),
                *self._on_silencing(findings),
                *self._on_device,
            ),
            sources=sources_of(findings, self._program),
        )
        objection = report.outcome == "proposed" and self._objection(final_program(chain))
        return withheld(report, objection) if objection else report

    @_from_comparable_runs
    def overview(self, picks: Mapping[int, int] = MappingProxyType({})) -> Overview:
        return overview_of(self._trace(), [link.case.fault for link in self._mend(picks)], self._program.read)

    @property
    def _on_device(self) -> tuple[str, ...]:
        return device_notes(self._trace(), self._options.device)

    @property
    def _silenced(self) -> list[str]:
        return sorted(self._rounds.silenced.values() if self._rounds else ())

    def _on_silencing(self, findings: Sequence[Finding]) -> Iterator[str]:
        return silencing_notes(self._silenced, findings, self._program.read)

    @_from_comparable_runs
    def verify(self, changes: Sequence[FileChange]) -> Verdict:
        chain, layer = self._mend({}), self._sandbox.layer
        from autofix.engine.findings import findings_of, sources_of
        from autofix.engine.verify import grade_patch

        if not chain:
            notes = " ".join(self._without_fault(self._trace()).notes)
            return Verdict("unchecked", layer, reason=f"without the patch, the script shows no autograd fault. {notes}")
        findings = findings_of(chain)
        if reason := unseen(self._job, layer, [change.path for change in changes]):
            return Verdict("unchecked", layer, reason=reason)
        self._progress("Checking the patch")
        patched = self._program.with_({change.path: change.after for change in changes})
        judgement, assumes = grade_patch(patched, self._mend)
        if judgement.passes and (objection := self._objection(patched)):
            judgement = replace(judgement, grade="unchecked", reason=objection)
        return Verdict(
            grade=judgement.grade,
            sandbox=layer,
            evidence=judgement.evidence,
            assumes=assumes if judgement.grade == "sound" else "",
            reason=judgement.reason,
            findings=findings,
            sources=sources_of(findings, self._program),
            notes=(*(unchecked_notes(last.run) if (last := chain[-1].attempt) else ()), *self._on_device),
        )

    def verify_against(self, name: str, changes: Sequence[FileChange], namer: LineNamer | None = None) -> Verdict:
        """The job's sources are those of the revision `name`. `changes` lead to the tree, whose lines `namer` names."""
        from autofix.engine.against import compare_versions

        sources = {change.path: change.after for change in changes}
        tree = Program(Files({**self._job.unsaved, **sources}, namer or self._namer)).with_(sources)
        with Stages(self._job, self._options, self._sandbox, self._runner) as stages:
            verdict = compare_versions(name, self._program, tree, stages, self._progress)
        return verdict or self.verify(changes)

    def _objection(self, edited: Program) -> str:
        return self._turns.objection(edited, self._options, self._runner.cancelled)

    def _trace(self) -> Run:
        return self._runner.run(self._program, Plan(steps=self._options.steps, sizes=self._options.sizes))

    def _mend(self, picks: Mapping[int, int]) -> list[Link]:
        self._progress("Running the script")
        # Imported here, so that libcst loads while the sandbox imports torch.
        from autofix.engine.rounds import Rounds

        while True:
            self._sandbox.interpreter()
            self._rounds = self._rounds or Rounds(self._runner, self._options, self._progress)
            run = self._trace()
            chain = self._rounds.mend(self._program, run, picks)
            if chain or run.next_turn is None or not self._turns.passes(self._job, run, self._without_fault(run)):
                return chain
            self._progress(f"Running the command again, up to {run.next_turn[1]}")
            self._go_to_turn(run.next_turn[0])

    def _go_to_turn(self, turn: int) -> None:
        self._sandbox.close()
        self._job, earlier = replace(self._job, turn=turn), self._runner
        self._sandbox = Sandbox(self._job, self._options.access)
        self._runner, self._rounds = Runner(self._sandbox, self._options), None
        self._runner.cancelled, self._runner.progress = earlier.cancelled, earlier.progress

    def _into_packages(self, link: Link, finding: Finding) -> tuple[Finding, ...]:
        from autofix.engine.upstream import followed

        if (program := link.case.program) not in self._followed:
            self._followed[program] = followed(link, finding, self._runner, self._options, self._progress)
        return self._followed[program]

    def _without_fault(self, run: Run) -> Report:
        if run.ending == "crashed":
            raise_for_bad_input(run.stderr)
        is_unsettled = bool(self._rounds and self._rounds.unsettled)
        unpassed = [*self._silenced, *["cut-term"] * is_unsettled]
        report = report_without_fault(run, self._sandbox.layer, self._options.timeout, unpassed)
        notes = (*report.notes, *[_UNSETTLED] * is_unsettled, *self._on_silencing(()), *self._on_device)
        report = replace(report, notes=notes)
        return of_program(report, run) if self._job.is_program else report


def _after_repair(run: Run) -> tuple[str, ...]:
    if run.ending != "crashed":
        return ()
    return (f"After the repaired step the script fails for another reason: {run.blocked or run.error_line}",)
