"""Styled lines on a stream that may or may not be a terminal."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import TextIO

from rich.console import Console
from rich.text import Text

from autofix.fronts.report.escape import printable, printable_lines

_PIPED_WIDTH = 160
_NARROWEST = 40
_WIDEST_PROSE = 110
_ASCII_STAND_INS = str.maketrans("│✓✗…⋮", "|+x~:")


class _Console(Console):
    def on_broken_pipe(self) -> None:
        discard_output(self.file.fileno())


def discard_output(descriptor: int) -> None:
    """For a stream whose reader has left: the work goes on, and the exit code stays true."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


class Page:
    def __init__(self, stream: TextIO, record: bool = False) -> None:
        self.on_terminal = stream.isatty()
        self.console = _Console(
            file=stream,
            color_system=None if os.environ.get("NO_COLOR") else "auto",
            width=None if self.on_terminal else _PIPED_WIDTH,
            highlight=False,
            record=record,
            force_jupyter=False,
        )

    @property
    def width(self) -> int:
        return max(self.console.width, _NARROWEST)

    def line(self, *parts: Text | str | tuple[str, str], end: str = "\n") -> None:
        """Prints parts that are already printable, unwrapped. A pair is a text and its style."""
        text = Text.assemble(*parts)
        if self.console.options.ascii_only:
            text.plain = text.plain.translate(_ASCII_STAND_INS)
        self.console.print(text, soft_wrap=True, end=end)

    def say(self, prose: str, style: str = "", lead: str = "", lead_style: str = "") -> None:
        """Prints any text after `lead`, wrapped under itself on a terminal."""
        prefix = (lead, lead_style)
        for paragraph in printable_lines(prose):
            for row in self._wrapped(Text(paragraph, style), len(lead)):
                self.line(prefix, row)
                prefix = (" " * len(lead), "")

    def heading(self, label: str, label_style: str, title: str) -> None:
        for row in self._wrapped(Text.assemble((f"{label}: ", label_style), (printable(title), "bold")), 0):
            self.line(row)

    def _wrapped(self, text: Text, indent: int) -> Iterator[Text]:
        """The rows of a paragraph, with code in backticks set off."""
        text.highlight_regex("`[^`]+`", "cyan")
        room = max(min(self.width, _WIDEST_PROSE) - indent, _NARROWEST // 2)
        for row in text.wrap(self.console, room) if self.on_terminal else [text]:
            row.rstrip()
            yield row
