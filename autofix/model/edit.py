"""The rewrites worth trying for one reading of a fault, and the words for it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from autofix.model.job import Sources
from autofix.model.report import Finding

MOST_CANDIDATES = 16
"""For one reading."""
MOST_ANSWERS = 3


@dataclass(frozen=True)
class Candidate:
    title: str
    sources: Sources
    """The files that it changes."""
    assumes: str = ""
    declined: str = ""
    """Why the rewrite could not be made."""
    finding: Finding | None = None
    """The fault as this edit shows it, where that is not as its option does."""
    keeps_aliases: bool = False
    """Every tensor keeps its values and every write still lands, also in code that has not run."""


@dataclass(frozen=True)
class Option:
    """A reading in the user's words, with the edits that may express it."""

    finding: Finding
    candidates: Callable[[], Iterable[Candidate]] = tuple
    """Smallest and likeliest first."""
    answer: str = ""
    """What the model learns under it, as a sentence."""
    question: str = ""
    """What to ask where this is the first answer."""


def question_of(options: Iterable[Option]) -> str:
    return next(filter(None, (option.question for option in options)), "What should be trained?")
