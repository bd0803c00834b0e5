"""A session on a notebook: the engine sees one script, and the user sees cells."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType

from autofix.engine.session import Session
from autofix.files.notebook import Notebook, is_notebook
from autofix.model.job import InputError, Job, Options
from autofix.model.overview import Overview
from autofix.model.report import FileChange, Finding, Refusal, Report, Verdict
from autofix.notebook.report import GUEST, InCells
from autofix.notebook.script import Script, Step


def open_session(
    job: Job, options: Options, progress: Callable[[str], None] = lambda message: None
) -> Session | NotebookSession:
    runs_notebook = bool(job.command) and is_notebook(Path(job.command[0]))
    return (NotebookSession if runs_notebook else Session)(job, options, progress)


class NotebookSession:
    """Has the interface of `Session`. Without `steps`, every code cell runs once, in order."""

    def __init__(
        self,
        job: Job,
        options: Options,
        progress: Callable[[str], None] = lambda message: None,
        steps: Sequence[Step] | None = None,
    ) -> None:
        self._job, self._progress, self._steps = job, progress, steps
        writable = tuple(job.cwd / folder for folder in options.access.writable)
        self._options = replace(options, access=replace(options.access, writable=writable))
        self._open = ExitStack()
        self.refresh()

    def __enter__(self) -> NotebookSession:
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    def cancel(self) -> None:
        self._session.cancel()

    def refresh(self) -> None:
        self._open.close()
        job, script = self._job, Script(_read(self._job), self._steps)
        self._script, self._in_cells = script, InCells(script)
        command = (str(GUEST), str(script.path), script.notebook.path.name, *job.command[1:])
        files = {path: source for path, source in job.unsaved.items() if path != script.notebook.path}
        inner = replace(job, command=command, cwd=script.path.parent, unsaved={**files, **script.sources})
        self._session = self._open.enter_context(Session(inner, self._options, self._tell, script.name_lines))

    def propose(self, picks: Mapping[int, int] = MappingProxyType({})) -> Report:
        with self._errors_in_cells():
            return self._in_cells.report(self._fitted(self._session.propose(picks)))

    def overview(self, picks: Mapping[int, int] = MappingProxyType({})) -> Overview:
        return self._in_cells.overview(self._session.overview(picks))

    def verify(self, changes: Sequence[FileChange]) -> Verdict:
        with self._errors_in_cells():
            return self._in_cells.verdict(self._session.verify(self._on_script(changes)))

    def verify_against(self, name: str, changes: Sequence[FileChange]) -> Verdict:
        path = self._script.notebook.path
        now = next((self._script.edited(each.after) for each in changes if each.path == path), self._script)
        with self._errors_in_cells():
            verdict = self._session.verify_against(name, self._on_script(changes), now.name_lines)
        return (InCells(now) if verdict.against else self._in_cells).verdict(verdict)

    def _tell(self, message: str) -> None:
        self._progress(self._in_cells.text(message))

    def _on_script(self, changes: Sequence[FileChange]) -> list[FileChange]:
        script = self._script
        result = [change for change in changes if change.path.resolve() != script.notebook.path]
        for change in changes:
            if change not in result:
                edited = script.edited(change.after).sources.items()
                result += [FileChange(path, script.sources.get(path, b""), after) for path, after in edited]
        return [change for change in result if change.before != change.after]

    def _fitted(self, report: Report) -> Report:
        """Where the repaired cells are not the script that was checked, as when a cell runs twice, check them too."""
        script = self._script
        checked = {change.path: change.after for change in report.changes if change.path in script.sources}
        if not checked or report.outcome == "undecided" or script.edited(script.notebook_for(checked)).runs_as(checked):
            return report
        if changes := self._on_script(self._in_cells.changes(report.changes)):
            verdict = self._session.verify(changes)
        else:
            verdict = Verdict("refused", report.sandbox, reason="it edits a version of a cell that you have replaced")
        findings = tuple(_regraded(finding, verdict) for finding in report.findings)
        if verdict.grade in ("exact", "sound"):
            return replace(report, findings=findings)
        return replace(report, outcome="explained", findings=findings, changes=())

    @contextmanager
    def _errors_in_cells(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(self._in_cells.text(str(error))) from error


def _regraded(finding: Finding, verdict: Verdict) -> Finding:
    if not finding.repairs or finding.picked is None:
        return finding
    repair = finding.repairs[finding.picked]
    if verdict.grade in ("exact", "sound"):
        grade = "sound" if repair.grade == "exact" and verdict.grade == "sound" else repair.grade
        return replace(
            finding,
            repairs=(replace(repair, grade=grade, evidence=verdict.evidence, choice=""),),
            picked=0,
            question=None,
        )
    refusal = Refusal(repair.title, f"it does not hold once it is written into the cells: {verdict.reason}")
    return replace(finding, repairs=(), picked=0, question=None, refused=(*finding.refused, refusal))


def _read(job: Job) -> Notebook:
    path = (job.cwd / job.command[0]).resolve()
    try:
        return Notebook(path, job.unsaved[path] if path in job.unsaved else path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read the notebook {job.command[0]}: {error.strerror}.") from error
