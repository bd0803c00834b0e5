"""Watches a real job from inside, cheaply enough to be left on, and hands one run's facts over when it fails.

Unlike the tracer, it must not change the job: it seeds nothing, keeps no graph alive, and never ends the process.
`autofix run` loads this package by path, so it uses relative imports and Python 3.8 syntax.
"""

from __future__ import annotations

import json
import os
import sys
import time
from typing import NamedTuple

from ..isolation import run
from ..isolation.patching import when_imported
from .guard import guarded

VARIABLE = "_AUTOFIX_WATCH"
DEFAULT_OUTPUT = "autofix.trace"
_STARTED = "_autofix_watches"


class Settings(NamedTuple):
    output: str
    cwd: str
    started: float
    python: str
    """An interpreter that has autofix, and its search path."""
    path: list[str]

    @classmethod
    def of_this_process(cls, output: str | os.PathLike[str]) -> Settings:
        """A file beside the user's script must not take the place of a module that autofix imports."""
        cwd = os.getcwd()
        users = {os.path.realpath(cwd), os.path.dirname(os.path.realpath((sys.argv or [""])[0]))}
        home = os.path.abspath(os.path.join(__file__, *[os.pardir] * 4))
        path = [os.path.abspath(entry) for entry in sys.path if os.path.realpath(entry) not in users - {home}]
        return cls(os.path.abspath(output), cwd, time.time(), sys.executable, [*path, home])

    def environment(self) -> dict[str, str]:
        """What makes every interpreter that a command starts watch itself."""
        return {VARIABLE: json.dumps(self), "PYTHONPATH": run.search_path(os.environ.get("PYTHONPATH", ""))}


def join_job() -> None:
    """Called as a new interpreter starts under `autofix run`."""
    start(Settings(*json.loads(os.environ[VARIABLE])))


def start(settings: Settings) -> None:
    # The mark is on `sys`, because this package may be loaded twice: by path and by name.
    if run.VARIABLE not in os.environ and not hasattr(sys, _STARTED):
        setattr(sys, _STARTED, True)
        when_imported("torch", lambda _: _begin(settings))


@guarded
def _begin(settings: Settings) -> None:
    from .watcher import Watcher

    Watcher(settings)
