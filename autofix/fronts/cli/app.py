"""Puts the subcommands together."""

from __future__ import annotations

import sys
from typing import Annotated

import typer

from autofix.fronts.cli.apply import apply
from autofix.fronts.cli.check import check
from autofix.fronts.cli.demo import demo
from autofix.fronts.cli.doctor import doctor
from autofix.fronts.cli.exits import clean_exit, complain
from autofix.fronts.cli.explain import explain
from autofix.fronts.cli.lsp import lsp
from autofix.fronts.cli.mcp import mcp
from autofix.fronts.cli.parsing import ConfiguredCommand, ScriptCommand
from autofix.fronts.cli.propose import propose
from autofix.fronts.cli.run import RunCommand, run
from autofix.fronts.cli.trace import trace
from autofix.fronts.cli.undo import undo
from autofix.fronts.cli.verify import verify

# Plain help: typer's rich help takes longer to import than all the rest.
app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
app.command(cls=ScriptCommand)(propose)
app.command(cls=ScriptCommand)(apply)
app.command(cls=ScriptCommand)(verify)
app.command(cls=ScriptCommand)(check)
app.command(cls=RunCommand)(run)
app.command(cls=ScriptCommand)(trace)
app.command()(undo)
app.command(context_settings={"ignore_unknown_options": True})(explain)  # a pasted error may hold a dash
app.command(cls=ConfiguredCommand)(doctor)
app.command()(demo)
app.command()(lsp)
app.command()(mcp)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"autofix {version('torch-autofix')}")
        raise typer.Exit


@app.callback()
def _start(
    version: Annotated[
        bool, typer.Option("--version", is_eager=True, callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Find the cause of a PyTorch autograd error, repair the source, and check the repair by running it."""
    from autofix.files.apply import recover

    for event in recover():
        complain(event)


def main() -> None:
    with clean_exit():
        app(sys.argv[1:], prog_name="autofix")  # given the arguments, typer does not expand `*` in them on Windows
