"""`autofix explain`"""

from __future__ import annotations

import os
import shlex
import stat
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from autofix.fronts.cli.parsing import working_folder

if TYPE_CHECKING:
    from autofix.fronts.explaining import Explanation


def explain(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="KIND | FILE | ERROR",
            help="The kind that a finding names, an error, or a file that holds one. - reads standard input.",
            show_default=False,
        ),
    ] = None,
) -> None:
    """Explain a kind of fault or an error, or list the kinds.

    A kind's page has a broken example, why it fails, the repair, and the tempting edit that is wrong. For an error,
    pasted, piped in or in a file, it says which kinds fit and what to run.
    """
    from autofix.fronts.explaining import explained, explained_error
    from autofix.kinds.logs import read_log

    if not words or words == ["-"]:
        log = read_log(sys.stdin.buffer) if words or _is_redirected() else ""
        if words or log.strip():
            _show_fits(explained_error(log, working_folder(), "the input"))
        else:
            _list_kinds()
    elif isinstance(answer := explained(" ".join(words), working_folder()), str):
        _show_page(answer)
    else:
        _show_fits(answer)


def _is_redirected() -> bool:
    """Not a socket: programs that start others hand them one, and never close it."""
    try:
        mode = os.fstat(sys.stdin.fileno()).st_mode
    except OSError:
        return False
    return stat.S_ISFIFO(mode) or stat.S_ISREG(mode)


def _show_fits(explanation: Explanation) -> None:
    from autofix.fronts.report.escape import printable
    from autofix.fronts.report.page import Page
    from autofix.kinds import summary

    page, kinds = Page(sys.stdout), explanation.kinds
    page.say(explanation.heading, "bold")
    page.line()
    for kind in kinds:
        text = explanation.advice or summary(kind)
        page.say(text, lead=f"  {kind}".ljust(max(map(len, kinds)) + 4), lead_style="bold")
    page.line()
    command = shlex.join(["autofix", "propose", *(explanation.command or ["COMMAND..."])])
    page.line("Find the line behind it with: ", (printable(command), "bold"))
    page.say(explanation.remark)
    page.say(f"Read more with `autofix explain {kinds[0] if len(kinds) == 1 else 'KIND'}`.")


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
