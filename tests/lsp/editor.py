"""pygls's language client, driven step by step against `autofix lsp`."""

import asyncio
import re
import sys
import time
from pathlib import Path

from lsprotocol import types
from pygls.lsp.client import LanguageClient
from pygls.uris import to_fs_path

SERVER = [sys.executable, "-m", "autofix", "lsp", "--stdio"]
_ROOT = str(Path(__file__).parents[2])
_SHARE = f"import sys; sys.path.append({_ROOT!r}); import tests.servers; tests.servers.share_servers()"
SHARING_SERVER = [sys.executable, "-c", f"{_SHARE}; from autofix.fronts.cli import main; main()", "lsp"]
"""Its runs all come from one import of torch."""
PATIENCE = 180
_UNITS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2)}


class Editor:
    def __init__(self, root, environment, encoding="utf-16", command=SERVER, takes_versions=True):
        self.environment, self.encoding = environment, encoding
        self.client = LanguageClient("tests", "1")
        self.settings, self.texts, self.versions, self._diagnostics = {}, {}, {}, {}
        self.messages, self.questions, self.progress, self._errors = [], [], [], []
        self.answer = None
        self._loop = asyncio.new_event_loop()
        self._listen()
        self.finish(self.client.start_io(*command, env=environment))
        capabilities = types.ClientCapabilities(
            general=types.GeneralClientCapabilities(position_encodings=[encoding]),
            window=types.WindowClientCapabilities(work_done_progress=True),
            workspace=types.WorkspaceClientCapabilities(
                configuration=True,
                workspace_edit=types.WorkspaceEditClientCapabilities(document_changes=takes_versions),
            ),
        )
        self.finish(self.client.initialize_async(types.InitializeParams(capabilities, root_uri=root.as_uri())))
        self.client.initialized(types.InitializedParams())

    def _listen(self):
        def hear(params):
            # pygls's words for an exception in a handler
            (self._errors if "Error in server" in params.message else self.messages).append(params.message)

        def answer(params):
            self.questions.append(params.message)
            return next((each for each in params.actions if each.title == self.answer), None)

        handlers = {
            types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS: lambda p: self._diagnostics.update({p.uri: list(p.diagnostics)}),
            types.WINDOW_SHOW_MESSAGE: hear,
            types.WINDOW_SHOW_MESSAGE_REQUEST: answer,
            types.WINDOW_WORK_DONE_PROGRESS_CREATE: lambda params: None,
            types.PROGRESS: lambda params: self.progress.append(params),
            types.WORKSPACE_CONFIGURATION: lambda params: [self.settings],
        }
        for method, handler in handlers.items():
            self.client.feature(method)(handler)

    def close(self):
        self.finish(self.client.shutdown_async(None))
        self.client.exit(None)
        self.finish(self.client.stop())
        self._loop.close()
        assert (self.client._server.returncode, self._errors) == (0, [])

    def finish(self, work):
        async def wait():
            return await asyncio.wait_for(work if asyncio.iscoroutine(work) else asyncio.wrap_future(work), PATIENCE)

        return self._loop.run_until_complete(wait())

    def wait_for(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not (value := condition()):
            assert time.monotonic() < deadline, self.messages
            self.finish(asyncio.sleep(0.02))
        return value

    def open(self, path, text=None):
        uri = path.as_uri()
        self.texts[uri], self.versions[uri] = path.read_bytes().decode() if text is None else text, 1
        item = types.TextDocumentItem(uri, "python", 1, self.texts[uri])
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        return uri

    def change(self, uri, text):
        self.texts[uri] = text
        self.versions[uri] += 1
        document = types.VersionedTextDocumentIdentifier(uri=uri, version=self.versions[uri])
        changes = [types.TextDocumentContentChangeWholeDocument(text)]
        self.client.text_document_did_change(types.DidChangeTextDocumentParams(document, changes))

    def start(self, *arguments, command="autofix.diagnose", request=None):
        params = types.ExecuteCommandParams(command=command, arguments=list(arguments))
        return self.client.protocol.send_request(types.WORKSPACE_EXECUTE_COMMAND, params, msg_id=request)

    def diagnose(self, uri):
        return self.finish(self.start(uri))["outcome"]

    def lenses(self, uri):
        params = types.CodeLensParams(types.TextDocumentIdentifier(uri))
        return [lens.command for lens in self.finish(self.client.text_document_code_lens_async(params))]

    def diagnostics(self, uri):
        self.lenses(uri)  # its answer comes after all that the server has sent so far
        return self._diagnostics.get(uri, [])

    def actions(self, uri, where=None, only=None):
        where = where or types.Range(types.Position(0, 0), types.Position(10_000, 0))
        params = types.CodeActionParams(types.TextDocumentIdentifier(uri), where, types.CodeActionContext([], only))
        return list(self.finish(self.client.text_document_code_action_async(params)))

    def apply(self, action):
        for change in action.edit.document_changes:
            uri = change.text_document.uri
            assert change.text_document.version == self.versions.get(uri)
            if uri not in self.texts:
                with open(to_fs_path(uri), encoding="utf-8", newline="") as file:
                    self.texts[uri], self.versions[uri] = file.read(), 1
                item = types.TextDocumentItem(uri, "python", 1, self.texts[uri])
                self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
            text = self.texts[uri]
            for edit in reversed(change.edits):
                start, end = (self._offset(uri, each) for each in (edit.range.start, edit.range.end))
                text = text[:start] + edit.new_text + text[end:]
            self.change(uri, text)

    def text_at(self, uri, where):
        return self.texts[uri][self._offset(uri, where.start) : self._offset(uri, where.end)]

    def _offset(self, uri, position):
        text, (codec, width) = self.texts[uri], _UNITS[self.encoding]
        start = [0, *(found.end() for found in re.finditer(r"\r\n|\r|\n", text))][position.line]
        return start + len(text[start:].encode(codec)[: position.character * width].decode(codec))
