"""Trace, diagnose, rewrite and check, in bounded rounds."""

from autofix.engine.notebook import NotebookSession, open_session
from autofix.engine.session import Session

__all__ = ["NotebookSession", "Session", "open_session"]
