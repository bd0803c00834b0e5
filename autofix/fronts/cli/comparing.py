"""What `verify --against` does."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from autofix.files.diff import relative_name
from autofix.files.revision import Revision, read_revision
from autofix.fronts.cli.flags import RunFlags
from autofix.fronts.cli.running import job_of, open_run
from autofix.model.job import ABSENT, ON_DISK, InputError
from autofix.model.report import FileChange, Verdict

_NAMED = 3


def against_revision(flags: RunFlags, cwd: Path, name: str, steps: int | None, shared: Sequence[Path]) -> Verdict:
    for path in shared:
        if not os.path.exists(cwd / path):
            raise InputError(f"--share needs a file or folder that exists, and {path} is not one.")
    job = job_of(flags, cwd)
    named = [Path(os.path.realpath(cwd / word)) for word in job.command]
    revision = read_revision(name, cwd, named, [(cwd / path).resolve() for path in shared])
    if not job.is_program and named[0] in revision.hidden:
        raise InputError(f"{name} has no {named[0].name}. If it is renamed, `git add` both names; if new, --share it.")

    def verdict_without(data: Sequence[Path]) -> Verdict:
        changes = [*revision.changes, *(FileChange(path, ABSENT, ON_DISK) for path in data)]
        with open_run(flags, cwd, steps, sources={change.path: change.before for change in changes}) as run:
            return run.verify(changes, name)

    verdict = verdict_without(revision.untracked.data)
    if revision.untracked.data and not verdict.has_reference:
        # The revision needs them, so they are the job's input.
        loose = revision.untracked
        revision = replace(revision, untracked=replace(loose, data=(), folders=(*loose.data, *loose.folders)))
        verdict = verdict_without(())
    return replace(verdict, notes=(*_on_files(revision, name, verdict, cwd), *verdict.notes))


def _on_files(revision: Revision, name: str, verdict: Verdict, cwd: Path) -> Iterator[str]:
    def some(paths: Sequence[Path]) -> str:
        more = f" and {len(paths) - _NAMED} more" * (len(paths) > _NAMED)
        return ", ".join(relative_name(path, cwd) for path in paths[:_NAMED]) + more

    loose = revision.untracked
    if not (revision.changes or loose.data):
        yield f"No file differs from {name}. To grade the last commit, pass `--against HEAD~1`."
    elif verdict.findings and not verdict.against:
        yield f"The faults are shown in the files of {name}, and the patch is the working tree's difference from it."
    if loose.folders:
        yield f"Git does not hold these, and both versions saw them as they are now: {some(loose.folders)}."
    if verdict.grade in ("unchecked", "refused") and (loose.code or loose.data):
        yield (
            f"{name} ran without these, which git does not hold: {some([*loose.code, *loose.data])}. "
            "If one is no part of the edit, pass `--share PATH`."
        )
