"""`autofix verify`"""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from autofix.fronts.cli.flags import RunFlags, runs_a_script


@runs_a_script
def verify(
    flags: RunFlags,
    patch: Annotated[
        str | None, typer.Option(metavar="FILE", help="A unified diff, or - to read it from standard input.")
    ] = None,
    against: Annotated[
        str | None, typer.Option(metavar="REV", help="Grade the working tree against this git revision.")
    ] = None,
    # Not named `steps`: that setting is for `check`, and must not shorten the comparison.
    stop_after: Annotated[
        int | None,
        typer.Option("--steps", metavar="N", min=1, help="With --against: compare the first N updates."),
    ] = None,
    share: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="With --against: both versions see this path as it is now. Repeatable."),
    ] = None,
) -> int:
    """Put someone else's fix through the same checks, and grade it.

    With --patch, run it on the program as it was before the fix. With --against, the edit is made already; if that
    revision has no fault, the working tree must learn the same. Nothing is changed. Exits with 0 if the grade is exact
    or sound, and with 3 if it is unchecked or refused.
    """
    from autofix.fronts.cli.verifying import run_verify

    return run_verify(flags, patch, against, stop_after, share or [])
