"""What a process of a run does when the disk will not take its facts."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import Any, NoReturn

from .patching import Function, real
from .run import WHOLE, Run


def or_give_up(run: Run, write: Function, /, *arguments: Any, **options: Any) -> Any:
    """The error must not reach the script, which might catch it and run on to a healthy end."""
    try:
        return write(*arguments, **options)
    except OSError as error:
        _give_up(run, error)


def _give_up(run: Run, error: OSError) -> NoReturn:
    """Tell the host by taking a file away, which needs no room. Its new name says why, if that much fits."""
    try:
        real.rename(run.part(WHOLE), run.part(f"{WHOLE}.{error.errno or 0}"))
    except OSError:
        with suppress(OSError):
            real.unlink(run.part(WHOLE))
    os._exit(1)
