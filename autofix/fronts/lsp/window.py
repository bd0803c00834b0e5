"""What the user is told and asked while a script runs."""

from __future__ import annotations

import uuid
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

from autofix.fronts.report.escape import printable, printable_lines
from autofix.model.report import Report

_ACCEPT = "Run anyway"


class Window:
    def __init__(self, server: LanguageServer) -> None:
        self._server = server

    def say(self, level: types.MessageType, message: str) -> None:
        self._server.window_show_message(types.ShowMessageParams(level, _plain(f"autofix: {message}")))

    def log(self, text: str) -> None:
        self._server.window_log_message(types.LogMessageParams(types.MessageType.Log, "\n".join(printable_lines(text))))

    def conclude(self, name: str, report: Report) -> None:
        sentences = [f"{name}:"]
        if report.findings:
            places = (
                f"{finding.culprit.file.name}:{finding.culprit.line} ({finding.kind})" for finding in report.findings
            )
            endings = {"proposed": "", "undecided": " The repair depends on what you meant: choose a quick fix."}
            ending = endings.get(report.outcome, " No checked repair gets the script to its end.")
            count = "a fault" if len(report.findings) == 1 else f"{len(report.findings)} faults"
            sentences = [f"Found {count} at {', '.join(places)}.{ending}"]
        sentences += report.notes
        if report.script_error:
            self.log(report.script_error)
            sentences.append(report.script_error.rpartition("\n")[2])
        is_good = report.outcome in ("healthy", "proposed", "undecided")
        self.say(types.MessageType.Info if is_good else types.MessageType.Warning, " ".join(sentences))

    async def consents(self, question: str) -> bool:
        answers = [types.MessageActionItem(_ACCEPT), types.MessageActionItem("Do not run")]
        params = types.ShowMessageRequestParams(types.MessageType.Warning, _plain(f"autofix: {question}"), answers)
        try:
            answer = await self._server.window_show_message_request_async(params)
        except JsonRpcException:
            return False
        return answer is not None and answer.title == _ACCEPT

    @asynccontextmanager
    async def progress(
        self, title: str, token: types.ProgressToken | None, cancel: Callable[[], object]
    ) -> AsyncIterator[Callable[[str], None]]:
        bars = self._server.work_done_progress
        token = await self._new_token() if token is None else token
        if token is None:
            yield self.log
            return
        bars.begin(token, types.WorkDoneProgressBegin(_plain(title), cancellable=True))
        bars.tokens[token].add_done_callback(lambda _: cancel())
        try:
            yield lambda message: bars.report(token, types.WorkDoneProgressReport(message=_plain(message)))
        finally:
            bars.end(token, types.WorkDoneProgressEnd())

    async def _new_token(self) -> types.ProgressToken | None:
        window = self._server.client_capabilities.window
        if window and window.work_done_progress:
            with suppress(JsonRpcException):
                token = str(uuid.uuid4())
                await self._server.work_done_progress.create_async(token)
                return token
        return None


def _plain(text: str) -> str:
    """VS Code turns `[label](target)` in a message into a link, which can run a command."""
    return printable(text).replace("](", "] (")
