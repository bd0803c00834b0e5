"""Grades an edit by its runs alone: it must keep the invariants, and do what one of the readings says."""

from autofix.judge.behaviours import builds_on_itself, parting, starved, survives
from autofix.judge.grading import Judgement, judge
from autofix.judge.invariants import hidden_write
from autofix.judge.labels import Labels
from autofix.judge.numbers import compare
from autofix.judge.progress import still_fails, still_shows
from autofix.judge.trial import Trial

__all__ = [
    "Judgement",
    "Labels",
    "Trial",
    "builds_on_itself",
    "compare",
    "hidden_write",
    "judge",
    "parting",
    "starved",
    "still_fails",
    "still_shows",
    "survives",
]
