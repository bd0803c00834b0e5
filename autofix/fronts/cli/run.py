"""`autofix run`"""

from __future__ import annotations

import os
import shutil
import signal
from pathlib import Path
from typing import Annotated, Any

import typer

from autofix.fronts.cli.flags import Python
from autofix.fronts.cli.parsing import ScriptCommand, working_folder
from autofix.model.job import InputError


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
        if command[0].endswith(".sh"):
            raise InputError(f"{command[0]} is not a program on the path. Put `bash` before it.")
        command = [str(find_python(python)), *command]
    if output:
        check_writable(output)
    environment = live.Settings.of_this_process(output or live.DEFAULT_OUTPUT).environment()
    # Python ignores these two, and the job would inherit that.
    for name in {"SIGPIPE", "SIGXFSZ"} & set(dir(signal)):
        signal.signal(getattr(signal, name), signal.SIG_DFL)
    try:
        os.execvpe(command[0], command, {**os.environ, **environment})
    except OSError as error:
        raise InputError(f"Cannot run {command[0]}: {error.strerror}.") from error
