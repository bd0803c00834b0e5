"""`autofix trace`"""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from autofix.fronts.cli.flags import RunFlags, runs_a_script


@partial(runs_a_script, without=("format", "detach_style", "trace"))
def trace(
    flags: RunFlags,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The trace file to write.")],
) -> int:
    """Record a failing job where it really runs, for `propose --trace` to diagnose elsewhere.

    The job may run more than once, and its writes are thrown away. A distributed job gives one file for each rank.
    """
    from autofix.fronts.cli.tracing import run_trace

    return run_trace(flags, output)
