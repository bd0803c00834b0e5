"""`autofix apply`"""

from __future__ import annotations

from typing import Annotated

import typer

from autofix.fronts.cli.flags import Picks, Requirement, RunFlags, runs_a_script_or_reads_a_trace


@runs_a_script_or_reads_a_trace
def apply(
    flags: RunFlags,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Write without asking.")] = False,
    unsafe: Annotated[bool, typer.Option("--unsafe", help="Also write a repair that could not be checked.")] = False,
    require: Annotated[Requirement, typer.Option(help="The lowest grade to write.")] = "sound",
    picks: Picks = None,
    # Not named `steps`: that setting is for `check`, and must not shorten the search here.
    stop_after: Annotated[
        int | None, typer.Option("--steps", min=1, metavar="N", help="Watch only the first updates, as `check` does.")
    ] = None,
) -> int:
    """Do what `propose` does, ask, and write the repair.

    Every file is written or none, and `autofix undo` takes it back.
    """
    from autofix.fronts.cli.applying import Terms, run_apply

    return run_apply(flags, picks or [], stop_after, Terms(yes, unsafe, require))
