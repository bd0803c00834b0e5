"""The latest result of each script, from the editor or a terminal, and the diagnostics that the editor has of them."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from autofix.files.saved import load_report, saved_reports
from autofix.fronts.lsp.actions import code_actions
from autofix.fronts.lsp.diagnostics import Result, shown_findings
from autofix.fronts.lsp.documents import Documents


class Board:
    def __init__(self, server: LanguageServer) -> None:
        self._server = server
        self._results: dict[Path, Result] = {}
        """By the script's report file, oldest first."""
        self._stamps: dict[Path, tuple[int, int]] = {}
        self._published: dict[str, list[types.Diagnostic]] = {}

    def post(self, report_file: Path, result: Result) -> None:
        """A run in the editor replaces the script's saved report."""
        with suppress(OSError):
            report_file.unlink()
        self._put(report_file, result)
        self.publish()

    def read_saved(self) -> None:
        stamps = saved_reports()
        for file in sorted(stamps, key=stamps.__getitem__):
            if stamps[file] != self._stamps.get(file) and (report := load_report(file)):
                self._put(file, Result(report))
        self._stamps = stamps

    def publish(self) -> None:
        """Sends what has changed."""
        if not self._results and not self._published:
            return
        documents = Documents(self._server.workspace)
        current: dict[str, list[types.Diagnostic]] = {}
        for result in reversed(self._results.values()):
            for shown in shown_findings(result, documents):
                listed, new = current.setdefault(shown.uri, []), shown.diagnostic
                if all((other.code, other.range) != (new.code, new.range) for other in listed):  # a shared module
                    listed.append(new)
        for uri in {**self._published, **current}:
            if current.get(uri) != self._published.get(uri):
                params = types.PublishDiagnosticsParams(uri=uri, diagnostics=current.get(uri, []))
                self._server.text_document_publish_diagnostics(params)
        self._published = current

    def actions(self, params: types.CodeActionParams) -> list[types.CodeAction]:
        workspace = self._server.client_capabilities.workspace
        edits = workspace and workspace.workspace_edit
        documents = Documents(self._server.workspace, bool(edits and edits.document_changes))
        actions: list[types.CodeAction] = []
        for result in reversed(self._results.values()):
            for action in code_actions(result, params, documents):
                if all((other.kind, other.edit) != (action.kind, action.edit) for other in actions):
                    actions.append(action)
        return actions

    def _put(self, report_file: Path, result: Result) -> None:
        self._results.pop(report_file, None)
        if result.report.findings:
            self._results[report_file] = result
