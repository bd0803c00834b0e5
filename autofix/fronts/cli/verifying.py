"""What `verify` does."""

from __future__ import annotations

import sys
from contextlib import nullcontext
from pathlib import Path

from autofix.files.parse import read_patch
from autofix.fronts.cli.comparing import against_revision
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
from autofix.model.job import InputError
from autofix.model.report import Report, Verdict

_LARGEST_PATCH = 10_000_000


def run_verify(
    flags: RunFlags, patch_name: str | None, against: str | None, steps: int | None, shared: list[Path]
) -> int:
    cwd = working_folder()
    if patch_name is not None and against is None:
        if steps or shared:
            raise InputError(
                "--steps and --share go with --against. A patch is checked for as long as --budget allows."
            )
        changes = read_patch(_read(patch_name), cwd, Path.read_bytes)
        with open_run(flags, cwd) as run:
            verdict = run.verify(changes)
    elif against is not None and patch_name is None:
        verdict = against_revision(flags, cwd, against, steps, shared)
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
