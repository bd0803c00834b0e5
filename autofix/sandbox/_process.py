"""One run, as the host sees it."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

TAIL_BYTES = 64 * 1024
_KILLED = -9
_DRAIN_SECONDS = 2.0


@dataclass(frozen=True)
class Exit:
    status: int
    """Negative: ended by that signal."""
    stopped: bool
    """We ended it."""
    stdout: str
    """The last 64 KiB."""
    stderr: str


class Tail:
    """Drains a pipe and keeps the end of what came through."""

    def __init__(self) -> None:
        self._kept = b""
        reader, self.writer = os.pipe()
        self._thread = threading.Thread(target=self._drain, args=(reader,), daemon=True)
        self._thread.start()

    def _drain(self, reader: int) -> None:
        while chunk := os.read(reader, TAIL_BYTES):
            self._kept = (self._kept + chunk)[-TAIL_BYTES:]
        os.close(reader)

    def text(self) -> str:
        # Outside Linux a detached process can outlive its run and hold the pipe open.
        self._thread.join(_DRAIN_SECONDS)
        return self._kept.decode(errors="replace")


@dataclass(frozen=True)
class Keeper:
    """The host's line to the process that watches a run."""

    report: Callable[[], bytes]
    """Blocks until every process of the run has ended. Gives the status and whether it was stopped."""
    stop: Callable[[], None]


class Process:
    def __init__(self, facts: Path, keeper: Keeper, stdout: Tail, stderr: Tail, discard: Callable[[Process], None]):
        self.facts = facts
        self._keeper = keeper
        self._discard = discard
        self._exit: Exit | None = None
        self._ended = threading.Event()
        threading.Thread(target=self._collect, args=(stdout, stderr), daemon=True).start()

    def _collect(self, stdout: Tail, stderr: Tail) -> None:
        status, stopped = map(int, self._keeper.report().split() or (_KILLED, False))
        self._exit = Exit(status, bool(stopped), stdout.text(), stderr.text())
        self._ended.set()

    def wait(self, seconds: float) -> Exit | None:
        """How the run ended, or None if it is still going after this long."""
        self._ended.wait(min(seconds, threading.TIMEOUT_MAX))
        return self._exit

    def stop(self) -> Exit:
        """End every process of the run."""
        self._keeper.stop()
        self._ended.wait()
        assert self._exit is not None
        return self._exit

    def close(self) -> None:
        """Stop the run, and throw its writes and facts away."""
        self.stop()
        self._discard(self)
