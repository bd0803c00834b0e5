"""What `verify` does."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from autofix.files.diff import relative_name
from autofix.files.parse import read_patch
from autofix.files.revision import Revision, read_revision
from autofix.fronts.cli.exits import EXIT_CODES
from autofix.fronts.cli.flags import RunFlags
from autofix.fronts.cli.output import emit_report
from autofix.fronts.cli.parsing import working_folder
from autofix.fronts.cli.running import open_run
from autofix.fronts.cli.terminal import emit
from autofix.fronts.report.json import verdict_json
from autofix.fronts.report.page import Page
from autofix.fronts.report.text import show_verdict
from autofix.fronts.report.wording import assumption, headline
from autofix.model.job import ABSENT, InputError
from autofix.model.report import Report, Verdict

_LARGEST_PATCH = 10_000_000
_NAMED = 3


def run_verify(flags: RunFlags, patch_name: str | None, against: str | None, steps: int | None) -> int:
    cwd = working_folder()
    if patch_name is not None and against is None:
        if (source := flags.context.get_parameter_source("steps")) and source.name == "COMMANDLINE":
            raise InputError("--steps goes with --against. A patch is checked for as long as --budget allows.")
        changes = read_patch(_read(patch_name), cwd, Path.read_bytes)
        with open_run(flags, cwd) as run:
            verdict = run.verify(changes)
    elif against is not None and patch_name is None:
        verdict = _against(flags, cwd, against, steps)
    else:
        raise InputError("Give exactly one of --patch FILE and --against REV, before the script.")
    remaining = _after_the_patch(verdict)
    if flags.format == "text":
        show_verdict(Page(sys.stdout), verdict, cwd)
    elif flags.format == "json":
        emit(verdict_json(verdict, cwd).encode())
    else:
        emit_report(remaining, flags.format, cwd)
    return EXIT_CODES[remaining.outcome]


def _against(flags: RunFlags, cwd: Path, name: str, steps: int | None) -> Verdict:
    revision = read_revision(name, cwd, (cwd / flags.command[0]).resolve() if flags.command else None)
    with open_run(flags, cwd, steps, sources={change.path: change.before for change in revision.changes}) as run:
        verdict = run.verify(revision.changes, name)
    return replace(verdict, notes=(*_on_files(revision, name, verdict, cwd), *verdict.notes))


def _on_files(revision: Revision, name: str, verdict: Verdict, cwd: Path) -> Iterator[str]:
    def some(paths: Sequence[Path]) -> str:
        more = f" and {len(paths) - _NAMED} more" * (len(paths) > _NAMED)
        return ", ".join(relative_name(path, cwd) for path in paths[:_NAMED]) + more

    if not revision.changes:
        yield f"No file differs from {name}."
    elif verdict.findings and not verdict.against:
        yield f"The faults are shown in the files of {name}, and the patch is the working tree's difference from it."
    if revision.shared:
        yield f"Both versions saw what is untracked and not Python: {some(revision.shared)}."
    if verdict.grade == "unchecked" and (new := [each.path for each in revision.changes if each.before == ABSENT]):
        yield f"{name} ran without {some(new)}. What git ignores is there for both versions."


def _read(name: str) -> bytes:
    try:
        with nullcontext(sys.stdin.buffer) if name == "-" else open(name, "rb") as file:
            patch = file.read(_LARGEST_PATCH + 1)
    except OSError as error:
        raise InputError(f"Cannot read the patch {name}: {error.strerror}.") from error
    if len(patch) > _LARGEST_PATCH:
        raise InputError(f"The patch {name} is larger than {_LARGEST_PATCH // 1_000_000} MB.")
    return patch


def _after_the_patch(verdict: Verdict) -> Report:
    """The program as the patch leaves it: with its faults, unless the patch passes."""
    note = " ".join(filter(None, (headline(verdict), assumption(verdict.assumes), verdict.reason)))
    if verdict.grade in ("exact", "sound"):
        return Report("healthy", verdict.sandbox, notes=(note, *verdict.notes))
    return Report("explained", verdict.sandbox, verdict.findings, notes=(note, *verdict.notes), sources=verdict.sources)
