"""`autofix check`"""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from autofix.fronts.cli.flags import Picks, RunFlags, runs_a_script


@runs_a_script
def check(
    flags: RunFlags,
    steps: Annotated[int, typer.Option(min=1, metavar="N", help="How many updates to watch.")] = 50,
    picks: Picks = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Also write a page that shows what trains what.")
    ] = None,
) -> int:
    """Look for faults, silent ones too, early in a long job.

    Exits with 0 if the first updates are clean, and otherwise as `propose` does.
    """
    from autofix.fronts.cli.proposing import run_proposal

    return run_proposal(flags, picks or [], steps, report)
