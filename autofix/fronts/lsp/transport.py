"""Messages over standard input and output.

pygls's own loop leaves a malformed request unanswered, loses every message after a wrong Content-Length, and cannot be
stopped by a signal while it waits for input.
"""

from __future__ import annotations

import asyncio
import json
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, BinaryIO

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.protocol import LanguageServerProtocol
from pygls.protocol.language_server import lsp_method

# Not anchored at the start: after a length that was too short, the rest of that body comes first.
_LENGTH = re.compile(rb"content-length: *(\d{1,8})\s*$", re.IGNORECASE)


class Protocol(LanguageServerProtocol):
    @lsp_method(types.WORKSPACE_EXECUTE_COMMAND)
    async def lsp_workspace__execute_command(self, params: types.ExecuteCommandParams) -> object:  # type: ignore[override]
        """Unlike pygls's, this lets `$/cancelRequest` reach the command, and hands it the progress token."""
        if params.command not in self.fm.commands:
            raise invalid_params(f"There is no command {params.command!r}.")
        return await self.fm.commands[params.command](params)


def invalid_params(message: str) -> JsonRpcException:
    return JsonRpcException(message, types.ErrorCodes.InvalidParams)


async def exchange(protocol: LanguageServerProtocol) -> None:
    """Until the input ends."""
    loop = asyncio.get_running_loop()
    bodies: asyncio.Queue[bytes | None] = asyncio.Queue()

    def read() -> None:
        # Not sys.stdin, whose lock Python needs in order to exit. RuntimeError: the loop has ended.
        with suppress(RuntimeError), open(sys.stdin.fileno(), "rb", closefd=False) as stream:
            with suppress(OSError):
                for body in _bodies(stream):
                    loop.call_soon_threadsafe(bodies.put_nowait, body)
            loop.call_soon_threadsafe(bodies.put_nowait, None)

    output = _Output()
    protocol.set_writer(output)
    threading.Thread(target=read, daemon=True).start()
    while (body := await bodies.get()) is not None:
        _receive(protocol, body, output)


class _Output:
    def __init__(self) -> None:
        self._descriptor = sys.stdout.fileno()

    def write(self, data: bytes) -> None:
        # If the editor is gone, the input ends too.
        with suppress(OSError), open(self._descriptor, "wb", closefd=False) as stream:
            stream.write(data)

    def close(self) -> None:
        """It stays open for the runs that end while the server exits."""

    def refuse(self, request: object, code: types.ErrorCodes, message: str) -> None:
        error = {"code": code.value, "message": message}
        body = json.dumps({"jsonrpc": "2.0", "id": request if isinstance(request, int | str) else None, "error": error})
        self.write(f"Content-Length: {len(body)}\r\n\r\n{body}".encode())


def _bodies(stream: BinaryIO) -> Iterator[bytes]:
    length = None
    while line := stream.readline():
        if found := _LENGTH.search(line):
            length = int(found[1])
        elif length is not None and not line.strip():
            yield stream.read(length)
            length = None


def _receive(protocol: LanguageServerProtocol, body: bytes, output: _Output) -> None:
    try:
        data: Any = json.loads(body)
    except (ValueError, RecursionError):
        output.refuse(None, types.ErrorCodes.ParseError, "The message is not JSON.")
        return
    request = data.get("id") if isinstance(data, dict) else None
    if not _is_message(data):
        output.refuse(request, types.ErrorCodes.InvalidRequest, "The message is not JSON-RPC 2.0.")
        return
    if "method" in data and protocol.get_message_type(data["method"]) is None:
        data["params"] = None  # pygls cannot turn down a method that it does not know if this is missing
    try:
        protocol.handle_message(protocol.structure_message(data))
    except Exception:  # pygls has logged it
        if request is not None and "method" in data:
            output.refuse(request, types.ErrorCodes.InvalidParams, f"The parameters do not fit {data['method']}.")


def _is_message(data: object) -> bool:
    if not isinstance(data, dict) or data.get("jsonrpc") != "2.0" or not isinstance(data.get("id"), int | str | None):
        return False
    return isinstance(data["method"], str) if "method" in data else "result" in data or "error" in data
