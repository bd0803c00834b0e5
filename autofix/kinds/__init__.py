"""One Markdown page for each kind of fault. `autofix explain` prints them, and the manual links to them."""

from __future__ import annotations

import difflib
from pathlib import Path

from autofix.model.job import InputError
from autofix.model.report import KINDS

__all__ = ["page_path", "page_text", "summary"]


def page_path(kind: str) -> Path:
    """The kind's page on disk. Raises `InputError`, with the near matches, if there is no such kind."""
    if kind not in KINDS:
        raise InputError(f"There is no kind of fault {kind!r}. {_hint(kind)}")
    return Path(__file__).resolve().with_name(f"{kind}.md")


def page_text(kind: str) -> str:
    return page_path(kind).read_text(encoding="utf-8")


def summary(kind: str) -> str:
    """The sentence under the page's title."""
    return " ".join(page_text(kind).split("\n\n")[1].split())


def _hint(typed: str) -> str:
    word = typed.strip().lower().replace("_", "-").replace(" ", "-")
    near = [kind for kind in KINDS if word and word in kind] or difflib.get_close_matches(word, KINDS)
    return (f"Did you mean {', '.join(near)}? " if near else "") + "`autofix explain` lists them all."
