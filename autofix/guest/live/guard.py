"""Keeps the watch's own errors from the job: the first one switches the watch off."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import traceback
from types import FrameType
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
            _switch_off(error)
            return None

    return cast(_Function, wrapper)


def _is_ours(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith(os.path.dirname(os.path.dirname(__file__)))


def _is_from_a_signal_handler(error: BaseException) -> bool:
    """A handler runs in whatever code it interrupts, and is given that code's frame. What it raises is the job's."""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        given = [] if _is_ours(frame) else list(frame.f_locals.values())
        given += [member for value in given if type(value) is tuple for member in value]
        if any(value is frame.f_back for value in given):
            return True
    return False


def _switch_off(error: Exception) -> None:
    Guard.is_off = True
    for undo in Guard.undo:
        with contextlib.suppress(Exception):
            undo()
    with contextlib.suppress(Exception):
        frame, line = [step for step in traceback.walk_tb(error.__traceback__) if _is_ours(step[0])][-1]
        cause = f"{type(error).__name__} at {os.path.basename(frame.f_code.co_filename)}:{line}"
        print(f"autofix: the watch is off after a bug of its own ({cause}). The job goes on.", file=sys.stderr)
