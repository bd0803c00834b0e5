"""Runs that the user has asked for: one for each script, taking turns on the GPU."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

from autofix.files.saved import report_file
from autofix.fronts.lsp.board import Board
from autofix.fronts.lsp.documents import Documents, real
from autofix.fronts.lsp.settings import SECTION, ProjectSettings, plan_job, section_of
from autofix.fronts.lsp.window import Window
from autofix.fronts.lsp.worker import Worker
from autofix.fronts.report.crash import crash_log, crash_name
from autofix.model.job import Cancelled, InputError, Job, Options
from autofix.model.report import Report

_CLEAN_UP_SECONDS = 10.0
_POLL_SECONDS = 0.05


class Runs:
    def __init__(self, server: LanguageServer, board: Board, read_project: ProjectSettings) -> None:
        self._server, self._board, self._read_project = server, board, read_project
        self._window = Window(server)
        self._tasks: dict[Path, asyncio.Task[str]] = {}
        self._workers: list[Worker] = []
        self._turn = asyncio.Lock()
        self._on_device: Worker | None = None
        self.pushed_settings: dict[str, Any] = {}
        """What the editor has sent unasked."""

    def is_running(self, script: Path) -> bool:
        return real(script) in self._tasks

    def cancel(self, script: Path | None) -> None:
        """None cancels every run."""
        for running, task in self._tasks.items():
            if script is None or running == real(script):
                task.cancel()

    async def diagnose(self, uri: str, script: Path, token: types.ProgressToken | None) -> str:
        """The report's outcome, or `cancelled` or `error`."""
        self.cancel(script)
        key = real(script)
        task = self._tasks[key] = asyncio.create_task(self._run(uri, script, token))
        self._refresh_lenses()
        try:
            await asyncio.wait([task])
        finally:
            task.cancel()
            if self._tasks.get(key) is task:
                del self._tasks[key]
                self._refresh_lenses()
        return "cancelled" if task.cancelled() else task.result()

    def wait_for_workers(self) -> None:
        """Cancelled workers still have scripts to end and scratch folders to remove."""
        deadline = time.monotonic() + _CLEAN_UP_SECONDS
        for worker in self._workers:
            worker.thread.join(max(deadline - time.monotonic(), 0))

    async def _run(self, uri: str, script: Path, token: types.ProgressToken | None) -> str:
        try:
            async with self._window.progress(f"autofix {script.name}", token, partial(self.cancel, script)) as show:
                settings = await self._settings(uri)
                documents = Documents(self._server.workspace)
                root = documents.folder_of(real(script)) or script.parent
                job, options = await asyncio.to_thread(
                    plan_job, script, root, documents.unsaved(), settings, self._read_project
                )
                report = await self._work_with_consent(job, options, show)
        except Cancelled:
            return "cancelled"
        except InputError as error:
            self._window.say(types.MessageType.Error, _in_editor_terms(str(error)))
        except Exception as error:
            self._window.log(crash_log(error))
            cause = crash_name(error)
            message = f"This is a bug in autofix, not in your script ({cause}). Please report it with the server's log."
            self._window.say(types.MessageType.Error, message)
        else:
            self._window.conclude(script.name, report)
            return report.outcome
        return "error"

    async def _work_with_consent(self, job: Job, options: Options, show: Callable[[str], None]) -> Report:
        from autofix.run.sandbox import ConsentNeeded

        try:
            return await self._work(job, options, show)
        except ConsentNeeded as need:
            if not await self._window.consents(need.warning):
                raise Cancelled from need
        access = options.access.with_consent()
        return await self._work(job, replace(options, access=access), show)

    async def _work(self, job: Job, options: Options, show: Callable[[str], None]) -> Report:
        from autofix.run.sandbox import sandbox_notes

        worker = Worker(job, options, show, partial(self._board.post, report_file(job.command, job.cwd)))
        if options.device != "cpu":
            await self._wait_for_the_device(worker, show)
        self._workers = [*(earlier for earlier in self._workers if earlier.thread.is_alive()), worker]
        report = (await worker.run()).report
        notes = await asyncio.to_thread(sandbox_notes, report.sandbox, options.access)
        return replace(report, notes=(*map(_in_editor_terms, report.notes), *notes))

    async def _wait_for_the_device(self, worker: Worker, show: Callable[[str], None]) -> None:
        """Any script may fill the GPU. A cancelled one holds it until its worker has ended its processes."""

        def is_taken() -> bool:
            return self._on_device is not None and self._on_device.thread.is_alive()

        if is_taken():
            show("Waiting for another run to end")
        async with self._turn:
            while is_taken():
                await asyncio.sleep(_POLL_SECONDS)
            self._on_device = worker

    async def _settings(self, uri: str) -> dict[str, Any]:
        workspace = self._server.client_capabilities.workspace
        if workspace and workspace.configuration:
            params = types.ConfigurationParams([types.ConfigurationItem(uri, SECTION)])
            with suppress(JsonRpcException):
                answers = await self._server.workspace_configuration_async(params)
                return self.pushed_settings | section_of(answers[0] if answers else None)
        return self.pushed_settings

    def _refresh_lenses(self) -> None:
        workspace = self._server.client_capabilities.workspace
        if workspace and workspace.code_lens and workspace.code_lens.refresh_support:
            self._server.workspace_code_lens_refresh(None)


def _in_editor_terms(message: str) -> str:
    message = message.replace("`--device cpu`", '`device = "cpu"` in [tool.autofix]')
    return message.replace("--python PATH", f"the editor's choice of interpreter, or the setting {SECTION}.python")
