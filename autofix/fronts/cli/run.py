"""`autofix run`"""

from __future__ import annotations

import os
import shutil
import signal
import sys
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

from autofix.fronts.cli.flags import Python
from autofix.fronts.cli.parsing import ScriptCommand, working_folder
from autofix.model.job import InputError

_SHELLS = {".sh": "bash", ".ps1": "powershell -File"}


class RunCommand(ScriptCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", "COMMAND..."]


def run(
    command: Annotated[list[str] | None, typer.Argument(hidden=True)] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="The trace to write on a fault.  [default: autofix.trace]"),
    ] = None,
    python: Python = None,
) -> None:
    """Run a job for real, with no sandbox and no time limit, and name the culprit if a gradient fault ends it.

    COMMAND is a script, `-m MODULE` or any program. Its input, output, signals and exit code are its own.
    """
    from autofix.guest import live
    from autofix.run.sandbox import find_python
    from autofix.run.trace_file import check_writable

    if not command:
        raise InputError("Name the command to run, as in `autofix run train.py` or `autofix run bash run.sh`.")
    if command[0].endswith(".ipynb"):
        raise InputError("A notebook cannot be run from here. Put `import autofix; autofix.watch()` in its first cell.")
    if command[0] == "-m" or command[0].endswith(".py") or not shutil.which(command[0]):
        if command[0] != "-m" and not (working_folder() / command[0]).exists():
            raise InputError(f"There is no script or program {command[0]}.")
        if shell := _SHELLS.get(Path(command[0]).suffix):
            raise InputError(f"{command[0]} is not a program on the path. Put `{shell}` before it.")
        command = [str(find_python(python)), *command]
    if output:
        check_writable(output)
    environment = live.Settings.of_this_process(output or live.DEFAULT_OUTPUT).environment()
    # Python ignores these two, and the job would inherit that.
    for name in {"SIGPIPE", "SIGXFSZ"} & set(dir(signal)):
        signal.signal(getattr(signal, name), signal.SIG_DFL)
    try:
        if os.name == "nt":
            _run_as_child(command, {**os.environ, **environment})
        os.execvpe(command[0], command, {**os.environ, **environment})
    except OSError as error:
        raise InputError(f"Cannot run {command[0]}: {error.strerror}.") from error


def _run_as_child(command: list[str], environment: dict[str, str]) -> NoReturn:
    """On Windows `exec` would return to the shell at once, and leave the job running behind it."""
    import subprocess

    from autofix.run.sandbox import shell_command

    file = Path(shutil.which(command[0]) or command[0])
    words = shell_command(file, command[1:]) or [str(file), *command[1:]]
    signal.signal(signal.SIGINT, lambda *_: None)  # the console gives Ctrl-C to the job too
    status = subprocess.call(words, env=environment, close_fds=False)
    sys.exit(status - (1 << 32) if status >> 31 else status)
