"""`autofix explain`"""

from __future__ import annotations

import sys
from typing import Annotated

import typer


def explain(
    kind: Annotated[
        str | None, typer.Argument(metavar="[KIND]", help="The kind that a finding names.", show_default=False)
    ] = None,
) -> None:
    """Explain a kind of fault, or list the kinds.

    A page has a broken example, why it fails, the repair, and the tempting edit that is wrong.
    """
    if kind is None:
        _list_kinds()
    else:
        _show_page(kind)


def _list_kinds() -> None:
    from autofix.fronts.report.page import Page
    from autofix.kinds import summary
    from autofix.model.report import KINDS

    page, width = Page(sys.stdout), max(map(len, KINDS)) + 2
    for kind in KINDS:
        page.say(summary(kind), lead=kind.ljust(width), lead_style="bold")
    page.line()
    page.say("Read one with `autofix explain KIND`.")


def _show_page(kind: str) -> None:
    from autofix.fronts.cli.terminal import emit
    from autofix.fronts.report.page import Page
    from autofix.kinds import page_text

    text, page = page_text(kind), Page(sys.stdout)
    if page.on_terminal:
        from rich.markdown import Markdown

        page.console.print(Markdown(text, code_theme="ansi_dark"), width=min(page.width, 104))
    else:
        emit(text.encode())
