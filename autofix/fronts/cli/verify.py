"""`autofix verify`"""

from __future__ import annotations

from typing import Annotated

import typer

from autofix.fronts.cli.flags import RunFlags, runs_a_script


@runs_a_script
def verify(
    flags: RunFlags,
    patch: Annotated[str, typer.Option(metavar="FILE", help="A unified diff, or - to read it from standard input.")],
) -> int:
    """Put someone else's fix through the same checks, and grade it.

    Run it on the program as it was before the fix. Nothing is changed. Exits with 0 if the fix is exact or sound, and
    with 3 if it is unchecked or refused.
    """
    from autofix.fronts.cli.verifying import run_verify

    return run_verify(flags, patch)
