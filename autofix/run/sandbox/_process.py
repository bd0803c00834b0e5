"""One run, as the host sees it."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from autofix.model.job import Input, InputError
from autofix.run.sandbox._scratch import check_facts, check_room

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
    starved: bool = False
    """When we ended it, its standard input was open and had no more to give."""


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
        return self._kept.decode(errors="replace").replace(os.linesep, "\n")


class Streams:
    """A run's standard input, output and error."""

    def __init__(self, input: Input | None) -> None:
        self.input = input
        self._open = ExitStack()
        if input:
            self.stdin = self._open.enter_context(input.opened())
        else:
            self.stdin = os.open(os.devnull, os.O_RDONLY)
            self._open.callback(os.close, self.stdin)
        self.stdout, self.stderr = Tail(), Tail()

    def close(self) -> None:
        self._open.close()


@dataclass(frozen=True)
class Keeper:
    """The host's line to the process that watches a run."""

    report: Callable[[], bytes]
    """Blocks until every process of the run has ended. Gives the status and whether it was stopped."""
    stop: Callable[[], None]


class Process:
    """`wait` and `stop` raise `InputError` for a run that lacked room or input, so that nobody can judge by it."""

    def __init__(self, facts: Path, keeper: Keeper, streams: Streams, discard: Callable[[Process], None]) -> None:
        self.facts = facts
        self._keeper = keeper
        self._streams = streams
        self._discard = discard
        self._exit: Exit | None = None
        self._spoiled: InputError | None = None
        self._ended = threading.Event()
        threading.Thread(target=self._collect, daemon=True).start()

    def _collect(self) -> None:
        status, stopped = map(int, self._keeper.report().split() or (_KILLED, False))
        streams = self._streams
        try:
            # Now, before any run's writes are thrown away. A script may have hidden its errors, or died of one.
            check_room()
            self._check()
        except InputError as error:
            self._spoiled = error
        starved = bool(stopped and streams.input and streams.input.is_awaited)
        streams.close()
        self._exit = Exit(status, bool(stopped), streams.stdout.text(), streams.stderr.text(), starved)
        self._ended.set()

    def _check(self) -> None:
        check_facts(self.facts.parent)
        if self._streams.input:
            self._streams.input.check()

    def wait(self, seconds: float) -> Exit | None:
        """How the run ended, or None if it is still going after this long."""
        if not self._ended.wait(min(seconds, threading.TIMEOUT_MAX)):
            self._check()
            return None
        return self._outcome()

    def stop(self) -> Exit:
        """End every process of the run."""
        self._end()
        return self._outcome()

    def close(self) -> None:
        """Stop the run, and throw its writes and facts away."""
        self._end()
        self._discard(self)

    def _end(self) -> None:
        self._keeper.stop()
        self._ended.wait()

    def _outcome(self) -> Exit:
        if self._spoiled:
            raise self._spoiled
        assert self._exit is not None
        return self._exit
