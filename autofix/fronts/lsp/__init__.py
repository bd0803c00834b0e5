"""The language server: findings as diagnostics, and repairs as quick fixes."""

from autofix.fronts.lsp.server import serve

__all__ = ["serve"]
