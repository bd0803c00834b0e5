"""Trace, diagnose, rewrite and check, in bounded rounds."""

from autofix.engine.session import Session

__all__ = ["Session"]
