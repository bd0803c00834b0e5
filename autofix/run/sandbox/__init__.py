"""Starts a run, shows it candidate sources, throws its writes away and ends it."""

from autofix.run.sandbox._blame import blame
from autofix.run.sandbox._command import job_for
from autofix.run.sandbox._input import ReplayedInput, replayable
from autofix.run.sandbox._interpreter import Interpreter, find_python
from autofix.run.sandbox._layers import LIMITS, ConsentNeeded, best_layer, weakness
from autofix.run.sandbox._notes import sandbox_notes
from autofix.run.sandbox._process import Exit, Process
from autofix.run.sandbox._sandbox import Sandbox

__all__ = [
    "LIMITS",
    "ConsentNeeded",
    "Exit",
    "Interpreter",
    "Process",
    "ReplayedInput",
    "Sandbox",
    "best_layer",
    "blame",
    "find_python",
    "job_for",
    "replayable",
    "sandbox_notes",
    "weakness",
]
