"""From the flags to an open engine session."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from autofix.engine import Session
from autofix.fronts.cli.exits import complain
from autofix.fronts.cli.flags import RunFlags
from autofix.fronts.cli.terminal import Progress, confirm, is_interactive, script_input
from autofix.fronts.picks import with_picks
from autofix.model.job import Access, InputError, Job, Options, Sources
from autofix.model.report import FileChange, Report, Verdict
from autofix.notebook.session import NotebookSession, open_session
from autofix.run.sandbox import ConsentNeeded, job_for, sandbox_notes

_INPUT_NOTE = "The script read standard input, and every run got the same. With piped input, `apply` needs `--yes`."


@dataclass(frozen=True)
class Run:
    """A session that shows its progress while it works, and leaves the terminal alone in between."""

    session: Session | NotebookSession
    progress: Progress
    access: Access

    def propose(self, picks: Mapping[int, int] | None = None) -> Report:
        with self.progress.shown():
            report = self.session.propose(picks or {})
        given = script_input()
        notes = [_INPUT_NOTE] if report.changes and given and given.was_read else []
        return replace(report, notes=(*report.notes, *notes, *sandbox_notes(report.sandbox, self.access)))

    def propose_with(self, typed_picks: Sequence[str]) -> tuple[Report, dict[int, int]]:
        return with_picks(typed_picks, self.propose)

    def verify(self, changes: Sequence[FileChange], against: str | None = None) -> Verdict:
        with self.progress.shown():
            verdict = self.session.verify(changes) if against is None else self.session.verify_against(against, changes)
        for note in sandbox_notes(verdict.sandbox, self.access):
            complain(note)
        return verdict


def job_of(flags: RunFlags, cwd: Path) -> Job:
    return replace(job_for(flags.command or [], cwd, flags.python), input=script_input())


@contextmanager
def open_run(
    flags: RunFlags, cwd: Path, steps: int | None = None, sizes: bool = False, sources: Sources | None = None
) -> Iterator[Run]:
    job = replace(job_of(flags, cwd), unsaved=sources or {})
    options = flags.options(cwd, steps, sizes)
    access = options.access
    progress = Progress()
    with ExitStack() as stack:

        def start(options: Options) -> Session | NotebookSession:
            with progress.shown():
                session = open_session(job, options, progress.update)
                stack.push(session)
                return session

        try:
            session = start(options)
        except ConsentNeeded as need:
            if not is_interactive():
                raise
            complain(str(need))
            if not confirm("Run the script all the same?"):
                raise InputError("Nothing was run.") from need
            access = access.with_consent()
            session = start(replace(options, access=access))
        yield Run(session, progress, access)
