"""The file that a job starts with, and the errors which say that it cannot be started."""

from __future__ import annotations

import os
import re
from pathlib import Path

from autofix.model.job import InputError, Job

_SYNTAX_ERROR = re.compile(
    r'File "(?P<file>[^"]+)", line (?P<line>\d+)\n(?:(?!  File ).*\n){0,3}'
    r"(?P<error>(?:Syntax|Indentation|Tab)Error: .*)\s*\Z"
)
_NO_ENTRY = re.compile(r"\A[^\n]*: ((?:No module named|Error while finding module specification)[^\n]*)\s*\Z")


def script_of(job: Job) -> Path | None:
    """The file that the command runs. A module is looked for only in the working folder."""
    if job.is_program:
        return None
    entry = job.cwd / job.command[0]
    if job.command[0] != "-m":
        return (entry / "__main__.py" if entry.is_dir() else entry).resolve()
    module = job.cwd.joinpath(*job.command[1].split("."))
    files = (module / "__main__.py", module.parent / f"{module.name}.py")
    return next((file.resolve() for file in files if os.path.isfile(file)), None)


def raise_for_bad_input(stderr: str) -> None:
    if (found := _SYNTAX_ERROR.search(stderr)) and not found["file"].startswith("<"):
        raise InputError(f"{found['file']}, line {found['line']}: {found['error']}")
    if found := _NO_ENTRY.search(stderr):
        raise InputError(found[1])
