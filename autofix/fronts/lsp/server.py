"""Connects the protocol's messages to the runs and the board."""

from __future__ import annotations

import asyncio
import logging
import re
from importlib.metadata import version
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from autofix.fronts.lsp.actions import FIX_ALL, QUICK_FIX
from autofix.fronts.lsp.board import Board
from autofix.fronts.lsp.documents import path_of
from autofix.fronts.lsp.runs import Runs
from autofix.fronts.lsp.settings import ProjectSettings, section_of
from autofix.fronts.lsp.transport import Protocol, exchange, invalid_params

DIAGNOSE = "autofix.diagnose"
CANCEL = "autofix.cancel"
_POLL_SECONDS = 0.5
_MAY_TRAIN = re.compile(r"torch|\bbackward\b|__main__")


def serve(read_project: ProjectSettings = lambda cwd: {}) -> None:
    """Serve one editor over standard input and output, until it leaves."""
    logging.getLogger("pygls").setLevel(logging.ERROR)  # it warns of every cancel that comes after the answer
    # Whole texts, because pygls misplaces partial changes after a form feed or U+2028.
    server = LanguageServer("autofix", version("torch-autofix"), types.TextDocumentSyncKind.Full, protocol_cls=Protocol)
    board = Board(server)
    runs = Runs(server, board, read_project)
    _offer_runs(server, runs)
    _offer_findings(server, board)
    try:
        asyncio.run(exchange(server.protocol))  # on the way out, this cancels every run
    finally:
        runs.wait_for_workers()


def _offer_runs(server: LanguageServer, runs: Runs) -> None:
    @server.feature(types.INITIALIZE)
    def initialize(params: types.InitializeParams) -> None:
        runs.pushed_settings = section_of(params.initialization_options)

    @server.feature(types.WORKSPACE_DID_CHANGE_CONFIGURATION)
    def configure(params: types.DidChangeConfigurationParams) -> None:
        runs.pushed_settings = section_of(params.settings) or runs.pushed_settings

    @server.feature(types.TEXT_DOCUMENT_CODE_LENS)
    def lenses(params: types.CodeLensParams) -> list[types.CodeLens]:
        uri = params.text_document.uri
        script, document = path_of(uri), server.workspace.get_text_document(uri)
        if script and runs.is_running(script):
            command = types.Command(title="Stop diagnosing", command=CANCEL, arguments=[uri])
        elif script and document.version is not None and _MAY_TRAIN.search(document.source):
            command = types.Command(title="Run and diagnose", command=DIAGNOSE, arguments=[uri])
        else:
            return []
        return [types.CodeLens(types.Range(types.Position(0, 0), types.Position(0, 0)), command)]

    @server.command(DIAGNOSE)
    async def diagnose(params: types.ExecuteCommandParams) -> dict[str, str]:
        uri, script = _script_of(params)
        return {"outcome": await runs.diagnose(uri, script, params.work_done_token)}

    @server.command(CANCEL)
    async def cancel(params: types.ExecuteCommandParams) -> None:
        runs.cancel(_script_of(params)[1] if params.arguments else None)


def _script_of(params: types.ExecuteCommandParams) -> tuple[str, Path]:
    uri = params.arguments[0] if params.arguments else None
    if not isinstance(uri, str):
        raise invalid_params(f"The first argument of {params.command} must be the script's URI.")
    if not (script := path_of(uri)):
        raise invalid_params(f"{uri} is not a file. Save the script once, so that it has a folder to run in.")
    if script.suffix == ".ipynb":
        raise invalid_params("For a notebook, use %autofix in a cell, or `autofix propose` in a terminal.")
    return uri, script


def _offer_findings(server: LanguageServer, board: Board) -> None:
    @server.feature(types.INITIALIZED)
    async def watch_the_disk(_params: types.InitializedParams) -> None:
        """For saved reports, and for changes to files that are not open. Not every editor can watch files for us."""
        while True:
            try:
                board.read_saved()
                board.publish()
            except Exception:
                logging.getLogger(__name__).exception("Cannot show the saved reports")
            await asyncio.sleep(_POLL_SECONDS)

    @server.feature(types.TEXT_DOCUMENT_DID_OPEN)
    @server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
    @server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
    def follow_the_text(_params: Any) -> None:
        board.publish()

    @server.feature(types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions([QUICK_FIX, FIX_ALL]))
    def actions(params: types.CodeActionParams) -> list[types.CodeAction]:
        return board.actions(params)
