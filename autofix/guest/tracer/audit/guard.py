"""Keeps the audit's own errors from the script."""

from __future__ import annotations

import functools
from typing import Any, Callable, TypeVar, cast

_Function = TypeVar("_Function", bound=Callable[..., None])


class Guard:
    failure = ""
    """The class of the first error. From then on nothing is counted, and the host is told so."""


def guarded(count: _Function) -> _Function:
    @functools.wraps(count)
    def wrapper(*args: Any, **kwargs: Any) -> None:
        try:
            if not Guard.failure:
                count(*args, **kwargs)
        except Exception as error:
            Guard.failure = f"{type(error).__name__} in {count.__qualname__}"

    return cast(_Function, wrapper)
