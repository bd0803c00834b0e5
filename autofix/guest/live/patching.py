"""Stand-ins for torch's functions that leave no frame in the job's tracebacks."""

from __future__ import annotations

import contextlib
import functools
import sys
import threading
from types import CodeType
from typing import Any, Callable, Iterator

import torch

from ..tracer.patching import is_compiling
from ..tracer.sites import callers


def leave_traceback(error: BaseException) -> None:
    """Before a bare `raise` in a stand-in, so that the job's traceback reads as it would without the watch."""
    error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next


def is_under_way(code: CodeType, thread: int) -> bool:
    """Whether an earlier call of this stand-in still runs. A Ctrl-C can end one before it has tidied up."""
    calls = sum(frame.f_code is code for frame in callers(sys._current_frames().get(thread)))
    return calls > (thread == threading.get_ident())


@contextlib.contextmanager
def unseen() -> Iterator[None]:
    """The job's modes, such as a counter of operations or a tracer of graphs, do not meet what the watch computes."""
    no_dispatch = torch._C._DisableTorchDispatch()  # in an old torch it acts for as long as it lives
    scope = no_dispatch if hasattr(no_dispatch, "__enter__") else contextlib.nullcontext()
    try:
        with torch._C.DisableTorchFunction(), scope, torch.no_grad():
            yield
    finally:
        del no_dispatch


def before(kind: Any, name: str, prepare: Callable[[], None]) -> None:
    method = getattr(kind, name)

    @functools.wraps(method)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        prepare()
        return method(*args, **kwargs)

    setattr(kind, name, wrapper)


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
