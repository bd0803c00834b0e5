"""Keeps the watch's own errors from the job: the first one switches the watch off."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from typing import Any, Callable, ClassVar, TypeVar, cast

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Guard:
    is_off = False
    undo: ClassVar[list[Callable[[], None]]] = []
    """What takes the costly pieces out again."""


def guarded(function: _Function) -> _Function:
    """Once the watch is off, the function does nothing and returns None."""

    @functools.wraps(function)
    def wrapper(*args: Any) -> Any:
        try:
            return None if Guard.is_off else function(*args)
        except Exception as error:
            if _is_from_a_signal_handler(error):
                raise
            _switch_off(f"{type(error).__name__} in {function.__qualname__}")
            return None

    return cast(_Function, wrapper)


def _is_from_a_signal_handler(error: BaseException) -> bool:
    """A handler runs in whatever code it interrupts, and is given that code's frame. What it raises is the job's."""
    trace = error.__traceback__
    while trace is not None:
        frame, trace = trace.tb_frame, trace.tb_next
        is_ours = frame.f_code.co_filename.startswith(os.path.dirname(os.path.dirname(__file__)))
        given = [] if is_ours else list(frame.f_locals.values())
        given += [member for value in given if type(value) is tuple for member in value]
        if any(value is frame.f_back for value in given):
            return True
    return False


def _switch_off(cause: str) -> None:
    Guard.is_off = True
    for undo in Guard.undo:
        with contextlib.suppress(Exception):
            undo()
    with contextlib.suppress(Exception):
        print(f"autofix: the watch is off after a bug of its own ({cause}). The job goes on.", file=sys.stderr)
