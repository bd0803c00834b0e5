"""Starts a run, shows it candidate sources, throws its writes away and ends it."""

from autofix.sandbox._blame import blame
from autofix.sandbox._input import ReplayedInput, replayable
from autofix.sandbox._interpreter import Interpreter, find_python
from autofix.sandbox._layers import LIMITS, ConsentNeeded, best_layer, weakness
from autofix.sandbox._notes import sandbox_notes
from autofix.sandbox._process import Exit, Process
from autofix.sandbox._sandbox import Sandbox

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
    "replayable",
    "sandbox_notes",
    "weakness",
]
