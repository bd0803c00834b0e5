"""Holds a candidate's run against the reference, and grades it."""

from autofix.check.grading import Judgement, judge
from autofix.check.numbers import compare, same_direction
from autofix.check.progress import still_fails
from autofix.check.silencers import silencer
from autofix.check.trial import Trial

__all__ = ["Judgement", "Trial", "compare", "judge", "same_direction", "silencer", "still_fails"]
