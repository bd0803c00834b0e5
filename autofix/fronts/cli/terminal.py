"""Standard output, questions and the progress line."""

from __future__ import annotations

import functools
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import RenderableType
from rich.text import Text

from autofix.fronts.report.escape import printable
from autofix.fronts.report.page import Page, discard_output
from autofix.model.job import InputError
from autofix.run.sandbox import ReplayedInput, replayable


def emit(output: bytes) -> None:
    try:
        sys.stdout.buffer.write(output)
        sys.stdout.buffer.flush()
    except OSError as error:
        discard_output(sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise InputError(f"Cannot write to standard output: {error.strerror}.") from error


def is_interactive() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


@functools.cache
def script_input() -> ReplayedInput | None:
    """Our standard input, for the script's runs, unless it is a terminal."""
    return replayable(0)


def ask(question: str) -> str | None:
    """One line from standard input, or None at its end. What a script has read there is data, and never an answer."""
    page = Page(sys.stderr)
    page.line((question, "bold"), " ", end="")
    answer = _next_line().decode(errors="replace")
    if not (answer and is_interactive()):  # no Enter was echoed
        page.line()
    return answer.strip() if answer else None


def _next_line() -> bytes:
    given = script_input()
    if given and given.was_read:
        return b""
    return (given and given.unread_line()) or sys.stdin.buffer.readline()


def confirm(question: str) -> bool:
    return (ask(f"{question} [y/N]") or "").lower() in ("y", "yes")


class Progress:
    """One line on a terminal that says what the engine is doing, and is gone afterwards."""

    def __init__(self) -> None:
        self._activity = "Starting"
        self._started = time.monotonic()

    def update(self, activity: str) -> None:
        self._activity = activity

    @contextmanager
    def shown(self) -> Iterator[None]:
        page = Page(sys.stderr)
        if not page.on_terminal or page.console.is_dumb_terminal:
            yield
            return
        from rich.live import Live
        from rich.spinner import Spinner

        spinner = Spinner("line" if page.console.options.ascii_only else "dots", style="cyan")

        def frame() -> RenderableType:
            elapsed = f" {time.monotonic() - self._started:.0f} s"
            spinner.update(text=Text.assemble(printable(self._activity), (elapsed, "dim")))
            return spinner

        with Live(get_renderable=frame, console=page.console, transient=True, refresh_per_second=8):
            yield
