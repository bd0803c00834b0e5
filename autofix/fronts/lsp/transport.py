"""Runs pygls's message loop over standard input and output, so that a signal can end it."""

from __future__ import annotations

import asyncio
import os
import sys
import threading
from contextlib import suppress

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.io_ import run_async
from pygls.protocol import LanguageServerProtocol
from pygls.protocol.json_rpc import RPCMessage, RPCRequest
from pygls.protocol.language_server import lsp_method

_CHUNK_BYTES = 1 << 16


class Protocol(LanguageServerProtocol):
    def handle_message(self, message: RPCMessage) -> None:
        """Outside the server's life cycle a request gets the protocol's error, and a notification is dropped."""
        method = getattr(message, "method", None)
        if self._shutdown:
            error = types.ResponseError(types.ErrorCodes.InvalidRequest, "The server has been shut down.")
        elif self._workspace is None and method != types.INITIALIZE:
            error = types.ResponseError(types.ErrorCodes.ServerNotInitialized, "The server is not initialized yet.")
        elif self._workspace is not None and method == types.INITIALIZE:
            error = types.ResponseError(types.ErrorCodes.InvalidRequest, "The server is initialized already.")
        else:
            error = None
        if error is None or method == types.EXIT:
            super().handle_message(message)
        elif isinstance(message, RPCRequest):
            self._send_response(message.id, error=error)

    @lsp_method(types.WORKSPACE_EXECUTE_COMMAND)
    async def lsp_workspace__execute_command(self, params: types.ExecuteCommandParams) -> object:  # type: ignore[override]
        """Unlike pygls's, this lets `$/cancelRequest` reach the command, and hands it the progress token."""
        if params.command not in self.fm.commands:
            raise invalid_params(f"There is no command {params.command!r}.")
        return await self.fm.commands[params.command](params)


def invalid_params(message: str) -> JsonRpcException:
    return JsonRpcException(message, types.ErrorCodes.InvalidParams)


async def exchange(protocol: LanguageServerProtocol) -> None:
    """Until the input ends.

    pygls's `start_io` reads in a thread that it waits for, so a signal would not end it before the next message.
    """
    loop, reader, descriptor = asyncio.get_running_loop(), asyncio.StreamReader(), sys.stdin.fileno()

    def read() -> None:
        with suppress(RuntimeError):  # the loop has ended
            with suppress(OSError):
                while data := os.read(descriptor, _CHUNK_BYTES):
                    loop.call_soon_threadsafe(reader.feed_data, data)
            loop.call_soon_threadsafe(reader.feed_eof)

    protocol.set_writer(_Output())
    threading.Thread(target=read, daemon=True).start()
    with suppress(asyncio.IncompleteReadError):  # the editor died within a message
        await run_async(threading.Event(), reader, protocol)


class _Output:
    def __init__(self) -> None:
        self._descriptor = sys.stdout.fileno()

    def write(self, data: bytes) -> None:
        # If the editor is gone, the input ends too.
        with suppress(OSError), open(self._descriptor, "wb", closefd=False) as stream:
            stream.write(data)

    def close(self) -> None:
        """It stays open for the runs that end while the server exits."""
