"""Starts a job for real, in an environment that makes each of its Pythons watch itself."""

from __future__ import annotations

import errno
import hashlib
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from autofix.guest import live
from autofix.guest.isolation.run import STARTUP, USERS_CACHE, entry_point, search_path, split_variables
from autofix.model.job import InputError, Job
from autofix.run.sandbox import job_for, shell_command, unquoted

_CACHE = "PYTHONPYCACHEPREFIX"


def become(command: Sequence[str], cwd: Path, python: Path | None, output: Path, state: Path) -> NoReturn:
    """The job takes this process over, so its terminal, signals and exit code need no passing on."""
    job = job_for(command, cwd, python)
    if not job.is_program and job.command[0].endswith(".ipynb"):
        raise InputError("A notebook cannot be run from here. Put `import autofix; autofix.watch()` in its first cell.")
    if not job.is_program and job.command[0] != "-m" and not (cwd / job.command[0]).exists():
        raise InputError(f"There is no script {job.command[0]} in {cwd}.")
    for variables, words in _spellings(unquoted(list(command), cwd), job, is_chosen=python is not None):
        environment = {**os.environ, **variables}
        environment[live.VARIABLE] = live.Settings.of_this_process(output).as_text()
        environment["PYTHONPATH"] = search_path(environment.get("PYTHONPATH", ""))
        if job.is_program:
            environment.update(_second_way_in(job.python, environment.get(_CACHE, ""), state))
        try:
            _execute(words, environment)
        except OSError as error:
            failure = InputError(f"Cannot run {words[0]}: {error.strerror}.")
            if error.errno not in (errno.ENOEXEC, errno.ENOENT):  # no `#!` line, or one from another machine
                break
    raise failure


def _spellings(typed: list[str], job: Job, is_chosen: bool) -> Iterator[tuple[Mapping[str, str], list[str]]]:
    """What a shell could run goes as it is typed: a job leaves out flags such as `-u`, and a script's `#!` line."""
    variables, words = split_variables(typed)
    name = words[0]
    is_local = not os.path.dirname(name) and (job.cwd / name).is_file()
    runs_as_typed = shutil.which(name, path=variables.get("PATH")) and not (is_chosen or is_local)
    if runs_as_typed or Path(name).absolute() == job.python:
        yield variables, words
    elif name in ("python", "python3") and not job.is_program:
        yield variables, [str(job.python), *words[1:]]
    yield split_variables(job.command) if job.is_program else (job.variables, [str(job.python), *job.command])


def _second_way_in(python: Path, users_cache: str, state: Path) -> dict[str, str]:
    """For a shell script that replaces PYTHONPATH. The folder stays, since nothing of ours outlives the job."""
    folder = state / "startup" / hashlib.sha256(os.fsencode(f"{STARTUP}\0{users_cache}")).hexdigest()[:12]
    with suppress(OSError, subprocess.SubprocessError):
        words = entry_point(str(python), "bytecode:plant_in", str(folder), users_cache, flags=("-S",))
        subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, check=True, timeout=30)
        return {_CACHE: str(folder), USERS_CACHE: users_cache, live.OUR_CACHE: str(folder)}
    return {}


def _execute(words: list[str], environment: dict[str, str]) -> NoReturn:
    if sys.platform == "win32":  # where `exec` returns to the shell at once. Ctrl-C reaches the job from the console.
        signal.signal(signal.SIGINT, lambda *_: None)
        file = Path(shutil.which(words[0]) or words[0])
        words = shell_command(file, words[1:]) or [str(file), *words[1:]]
        status = subprocess.call(words, env=environment, close_fds=False)
        sys.exit(status - (1 << 32) if status >> 31 else status)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and the job would inherit that.
        signal.signal(number, signal.SIG_DFL)
    os.execvpe(words[0], words, environment)
