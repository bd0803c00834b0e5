"""The language server: findings as diagnostics, and repairs as quick fixes."""

from autofix.lsp.server import serve

__all__ = ["serve"]
