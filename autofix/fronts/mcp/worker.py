"""The engine's one thread. Calls take turns on it, report their progress, and can be cancelled."""

from __future__ import annotations

import asyncio
import itertools
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from autofix.engine import Session
from autofix.fronts.mcp.setup import Task
from autofix.model.job import Cancelled
from autofix.notebook.session import NotebookSession, open_session

_T = TypeVar("_T")
_REPORT_SECONDS = 1.0


class Call:
    """One call of a tool, as the engine's thread sees it."""

    def __init__(self) -> None:
        self.activity = "Waiting for an earlier call"
        self._cancelled = threading.Event()
        self._session: Session | NotebookSession | None = None

    def tell(self, activity: str) -> None:
        self.activity = activity

    def cancel(self) -> None:
        self._cancelled.set()
        if self._session:
            self._session.cancel()

    @contextmanager
    def session(self, task: Task) -> Iterator[Session | NotebookSession]:
        """A new one each time, which knows no earlier run and no earlier version of a file."""
        with open_session(task.job, task.options, self.tell) as self._session:
            if self._cancelled.is_set():
                raise Cancelled
            yield self._session


class Worker:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(max_workers=1)
        self._calls: set[Call] = set()

    def close(self) -> None:
        """Ends every call, and waits until its runs have ended."""
        for call in list(self._calls):
            call.cancel()
        self._thread.shutdown(cancel_futures=True)

    async def run(self, work: Callable[[Call], _T], report: Callable[[float, None, str], Awaitable[None]]) -> _T:
        call, started = Call(), time.monotonic()

        def begin() -> _T:
            call.tell("Starting")
            return work(call)

        self._calls.add(call)
        outcome = asyncio.wrap_future(self._thread.submit(begin))
        try:
            # Also while nothing changes: clients give up on a call that stays silent.
            for count in itertools.count(1):
                if (await asyncio.wait([outcome], timeout=_REPORT_SECONDS))[0]:
                    break
                await report(count, None, f"{call.activity} ({time.monotonic() - started:.0f} s)")
        except BaseException:
            outcome.cancel()
            call.cancel()
            raise
        finally:
            self._calls.remove(call)
        return outcome.result()
