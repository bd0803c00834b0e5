"""What the magic shows: one output area, as HTML and as plain text."""

from __future__ import annotations

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from uuid import uuid4

from rich.terminal_theme import TerminalTheme

from autofix.fronts.report.page import Page

# Middle tones, which can be read on a light page and on a dark one.
_GREY = (128, 128, 128)
_TONES = [_GREY, (220, 60, 60), (40, 150, 70), (180, 130, 0), (60, 125, 220), (170, 80, 190), (20, 145, 160), _GREY]
_THEME = TerminalTheme(_GREY, _GREY, _TONES)
_FRAME = '<pre style="white-space: pre-wrap; line-height: 1.3">{code}</pre>'


class Output:
    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._area: str | None = None
        self._activity = ""

    def progress(self, activity: str) -> None:
        if not hasattr(self._shell, "kernel") and activity.startswith(f"{self._activity} ("):
            return  # how far a run has come, which a terminal would show as a new line each second
        self._activity = activity
        with self.page() as page:
            page.say(f"{activity} ...", "dim")

    @contextmanager
    def page(self) -> Iterator[Page]:
        """What is written to the page replaces what was shown before."""
        page = Page(io.StringIO(), record=True)
        yield page
        text = page.console.export_text(clear=False)
        if not hasattr(self._shell, "kernel"):
            sys.stdout.write(text)
            return
        html = page.console.export_html(theme=_THEME, code_format=_FRAME, inline_styles=True)
        is_update, self._area = self._area is not None, self._area or uuid4().hex
        data = {"text/plain": text, "text/html": html}
        self._shell.display_pub.publish(data, transient={"display_id": self._area}, update=is_update)
