"""`autofix lsp`"""

from __future__ import annotations

from typing import Annotated

import typer


def lsp(
    stdio: Annotated[bool, typer.Option("--stdio", help="Changes nothing; some editors always pass it.")] = False,
) -> None:
    """Serve editors over standard input and output."""
    from autofix.fronts.cli.settings import load_settings
    from autofix.fronts.lsp import serve

    serve(load_settings)
