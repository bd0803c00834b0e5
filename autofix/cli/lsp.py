"""`autofix lsp`"""

from __future__ import annotations


def lsp() -> None:
    """Serve editors over standard input and output."""
    from autofix.lsp import serve

    serve()
