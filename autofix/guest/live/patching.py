"""Stand-ins for torch's functions that leave no frame in the job's tracebacks."""

from __future__ import annotations

import functools
from typing import Any, Callable

from ..tracer.patching import is_compiling


def leave_traceback(error: BaseException) -> None:
    """Before a bare `raise` in a stand-in, so that the job's traceback reads as it would without the watch."""
    error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next


def after(kind: Any, name: str, adopt: Callable[[Any], None]) -> None:
    """For a method that sets an object up."""
    method = getattr(kind, name)

    @functools.wraps(method)
    def wrapper(self: Any, *args: Any, **kwargs: Any) -> None:
        try:
            method(self, *args, **kwargs)
        except BaseException as error:
            leave_traceback(error)
            raise
        if not is_compiling():
            adopt(self)

    setattr(kind, name, wrapper)
