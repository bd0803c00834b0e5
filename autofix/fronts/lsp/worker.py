"""One engine session on a thread of its own, so that the server goes on answering."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

from autofix.fronts.lsp.diagnostics import Result
from autofix.model.job import Cancelled, Job, Options

if TYPE_CHECKING:
    from autofix.engine import Session

_T = TypeVar("_T")


class Worker:
    """Both callbacks are called on the event loop, and never after a cancel."""

    def __init__(
        self, job: Job, options: Options, on_progress: Callable[[str], None], on_result: Callable[[Result], None]
    ) -> None:
        self._job, self._options = job, options
        self._on_progress, self._on_result = on_progress, on_result
        self._loop = asyncio.get_running_loop()
        self._cancelled = threading.Event()
        self._session: Session | None = None
        self._outcome: Future[Result] = Future()
        self.thread = threading.Thread(target=self._work, daemon=True)

    async def run(self) -> Result:
        """Cancelling this ends the script."""
        self._outcome.set_running_or_notify_cancel()
        self.thread.start()
        try:
            return await asyncio.wrap_future(self._outcome)
        except asyncio.CancelledError:
            self._cancelled.set()
            if self._session:
                self._session.cancel()
            raise

    def _work(self) -> None:
        try:
            self._outcome.set_result(self._diagnose())
        except Exception as error:
            self._outcome.set_exception(error)

    def _diagnose(self) -> Result:
        from autofix.engine import Session

        with Session(self._job, self._options, lambda message: self._tell(self._on_progress, message)) as session:
            self._session = session
            if self._cancelled.is_set():
                raise Cancelled
            result = Result(session.propose())
            self._tell(self._on_result, result)
            findings = result.report.findings
            for index, finding in enumerate(findings):
                for pick in (pick for pick in range(len(finding.repairs)) if pick != finding.picked):
                    if (variant := session.propose({index: pick})).outcome == "proposed" and len(variant.findings) > 1:
                        result = Result(result.report, {**result.variants, (index, pick): variant})
                        self._tell(self._on_result, result)
            return result

    def _tell(self, callback: Callable[[_T], None], value: _T) -> None:
        def unless_cancelled() -> None:
            if not self._cancelled.is_set():
                callback(value)

        with suppress(RuntimeError):  # the loop has ended
            self._loop.call_soon_threadsafe(unless_cancelled)
