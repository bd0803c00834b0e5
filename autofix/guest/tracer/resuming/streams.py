"""The standard streams. A run that resumes prints what the skipped training printed."""

from __future__ import annotations

import contextlib
import io
import os
import stat
import sys
from typing import Any

from ..patching import wrap
from .heap import Unsaveable

_MOST_BYTES = 32 << 20


class Streams:
    def __init__(self) -> None:
        self.reads = 0
        """Of standard input, which cannot be wound on."""
        self._stream: Any = sys.__stdout__
        self._printed = 0
        self._spool: io.FileIO | None = None
        self._process: int | None = None
        if self._stream:
            wrap(self._stream, "write", self._write)
        for name in ("read", "readline", "readlines") if sys.__stdin__ else ():
            wrap(sys.__stdin__, name, self._read)

    def begin(self, spool: str | None) -> None:
        """At the first backward call."""
        self._process, self._spool = os.getpid(), io.FileIO(spool, "w") if spool else None

    def _read(self, real: Any, *args: Any, **kwargs: Any) -> Any:
        self.reads += 1
        return real(*args, **kwargs)

    def _write(self, write: Any, text: str) -> Any:
        written = write(text)
        if self._process == os.getpid():
            data = text.encode("utf-8", "surrogatepass")
            self._printed += len(data)
            if self._spool and self._printed <= _MOST_BYTES:
                with contextlib.suppress(OSError):
                    self._spool.write(data)
        return written

    def printed(self) -> int:
        if self._spool is None or self._spool.tell() != self._printed:
            raise Unsaveable("the script prints too much")
        self._stream.flush()
        return self._printed

    def catch_up(self, spool: str, printed: int) -> None:
        with io.FileIO(spool) as file:
            file.seek(self._printed)
            self._stream.write(file.read(max(printed - self._printed, 0)).decode("utf-8", "ignore"))
        self._stream.flush()
        self._printed = printed


def wind_on() -> None:
    """A shell may have sent the output to a file that has just been put back."""
    for stream in (1, 2):
        if stat.S_ISREG(os.fstat(stream).st_mode):
            os.lseek(stream, 0, os.SEEK_END)
