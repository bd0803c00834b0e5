"""`autofix run`"""

from __future__ import annotations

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
    from autofix.files.state import state_folder
    from autofix.guest.live import DEFAULT_OUTPUT
    from autofix.run.real_job import become
    from autofix.run.trace_file import check_writable

    if not command:
        raise InputError("Name the command to run, as in `autofix run train.py` or `autofix run bash run.sh`.")
    if output:
        check_writable(output)
    become(command, working_folder(), python, output or Path(DEFAULT_OUTPUT), state_folder())
