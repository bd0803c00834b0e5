"""What we tell about a bug of our own.

Users publish it, so it holds no value: any argument, variable or exception message can contain a token.
"""

from __future__ import annotations

import errno
import traceback
from collections.abc import Iterator


def crash_name(error: BaseException) -> str:
    code = errno.errorcode.get(error.errno or 0) if isinstance(error, OSError) and type(error.errno) is int else None
    return f"{type(error).__name__}, {code}" if code else type(error).__name__


def crash_log(error: BaseException) -> str:
    """Each exception's type and the lines of code that led to it, the earliest first."""
    return "\n".join(
        f"Traceback (most recent call last):\n{''.join(traceback.format_tb(each.__traceback__))}{crash_name(each)}\n"
        for each in _with_causes(error, set())
    )


def _with_causes(error: BaseException | None, seen: set[int]) -> Iterator[BaseException]:
    if error is not None and id(error) not in seen:
        seen.add(id(error))
        yield from _with_causes(error.__cause__ or error.__context__, seen)
        yield error
