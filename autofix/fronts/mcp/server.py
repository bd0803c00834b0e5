"""Offers the tools over standard input and output."""

from __future__ import annotations

import functools
import os
import signal
import sys
from collections.abc import Awaitable, Callable
from importlib.metadata import version

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from autofix.fronts.mcp.results import Result
from autofix.fronts.mcp.setup import Setup
from autofix.fronts.mcp.tools import Tools
from autofix.fronts.mcp.worker import Worker
from autofix.fronts.report.crash import crash_log, crash_name
from autofix.model.job import InputError

_INSTRUCTIONS = (
    "Finds and repairs gradient faults in PyTorch training: autograd errors, NaN gradients, and weights that silently "
    "do not learn. Call `diagnose`, then `apply`. Grade a fix of your own with `verify` before you write it. Where a "
    "message names a flag that opens the sandbox, only the user can give it, to `autofix mcp`. The flags "
    "`--device`, `--steps` and `--timeout` are arguments of the same names here."
)


def serve(setup: Setup) -> None:
    server = MCPServer("autofix", instructions=_INSTRUCTIONS, version=version("torch-autofix"), log_level="WARNING")
    worker = Worker()
    tools, access = Tools(setup, worker), setup.access
    is_closed = not (access.writable or access.network or access.weak_consent)
    for tool, only_reads in (
        (tools.diagnose, is_closed),
        (tools.verify, is_closed),
        (tools.apply, False),
        (tools.explain, True),
    ):
        annotations = ToolAnnotations(read_only_hint=only_reads, open_world_hint=not is_closed)
        description = " ".join((tool.__doc__ or "").split())
        server.add_tool(_with_plain_errors(tool), description=description, annotations=annotations)
    _leave_on_signals(worker)
    server.run()


def _leave_on_signals(worker: Worker) -> None:
    """An exception would not end the server: the SDK waits for its thread that reads standard input."""

    def leave(number: int, _frame: object) -> None:
        worker.close()
        os._exit(128 + number)

    for number in signal.Signals:
        if callable(signal.getsignal(number)):
            signal.signal(number, leave)


def _with_plain_errors(tool: Callable[..., Awaitable[Result]]) -> Callable[..., Awaitable[Result]]:
    @functools.wraps(tool)
    async def call(**arguments: object) -> Result:
        try:
            return await tool(**arguments)
        except InputError as error:
            raise ToolError(str(error)) from None
        except Exception as error:
            print(crash_log(error), file=sys.stderr)
            message = f"This is a bug in autofix, not in the script ({crash_name(error)}). The server's log has more."
            raise ToolError(message) from None

    return call
