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

_set_compiler: Callable[[Any], Any] = lambda callback: None  # noqa: E731


def keep_from_compiler(set_eval_frame: Callable[[Any], Any]) -> None:
    """Inside a compiled function, torch would try to compile all that the watch calls."""
    global _set_compiler
    _set_compiler, Guard.may_compile = set_eval_frame, True


class Guard:
    is_off = False
    may_compile = False
    """Until the job compiles something, no call needs to be hidden from the compiler."""
    undo: ClassVar[list[Callable[[], None]]] = []
    """What takes the costly pieces out again."""


def guarded(function: _Function) -> _Function:
    """Once the watch is off, the function does nothing and returns None."""

    @functools.wraps(function)
    def wrapper(*args: Any) -> Any:
        if Guard.is_off:
            return None
        compiler = _set_compiler(None) if Guard.may_compile else None
        try:
            return function(*args)
        except Exception as error:
            if not absorbs(error):
                raise
            return None
        finally:
            if compiler is not None:
                _set_compiler(compiler)

    return cast(_Function, wrapper)


def absorbs(error: Exception) -> bool:
    """False for an error that is the job's own."""
    if _is_from_a_signal_handler(error):
        return False
    # Another thread, or the collector, has changed a record. The next call starts afresh.
    if not (type(error) is RuntimeError and "during iteration" in str(error)):
        _switch_off(error)
    return True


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
