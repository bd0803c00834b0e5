"""The fork server that outlives its sandbox, for a front that runs one job after another."""

from __future__ import annotations

import atexit
import json
import os
from dataclasses import replace
from pathlib import Path

from autofix.guest.isolation.cleanup import remove_tree
from autofix.guest.isolation.run import LOADED
from autofix.model.job import Job, Layer
from autofix.run.sandbox._interpreter import Interpreter
from autofix.run.sandbox._launchers import ForkLauncher
from autofix.run.sandbox._scratch import new_scratch

_servers: dict[bool, _KeptServer] = {}
"""One with torch, and one for programs."""


def borrow_server(job: Job, environment: dict[str, str], layer: Layer, _scratch: Path) -> ForkLauncher:
    environment = {name: value for name, value in environment.items() if name != "PWD"}
    setup = job.python, layer, environment
    if (server := _servers.get(job.is_program)) and not (server.setup == setup and server.is_current):
        _servers.pop(job.is_program).end()
    if job.is_program not in _servers:
        _servers[job.is_program] = _KeptServer(job, environment, layer)
    return _servers[job.is_program]


class _KeptServer(ForkLauncher):
    """It starts in a folder of its own, so that it imports nothing of any job."""

    def __init__(self, job: Job, environment: dict[str, str], layer: Layer) -> None:
        self.setup = job.python, layer, environment
        self._folder = new_scratch()
        self._interpreter: Interpreter | None = None
        self._stamps: dict[str, tuple[int, int] | None] = {}
        try:
            super().__init__(replace(job, cwd=self._folder), environment, layer, self._folder)
        except BaseException:
            remove_tree(str(self._folder))
            raise

    @property
    def is_current(self) -> bool:
        """It is alive, no module of it has been saved since, and no package has been installed or removed."""
        is_ready = self._interpreter is not None and self._server.poll() is None
        return is_ready and all(_stamp(path) == stamp for path, stamp in self._stamps.items())

    def interpreter(self) -> Interpreter:
        if self._interpreter is None:
            self._interpreter = super().interpreter()
            if not self._job.is_program:
                paths = json.loads((self._folder / LOADED).read_bytes())
                # A project on PYTHONPATH gets new files all the time, and each run looks for itself.
                self._stamps = {path: _stamp(path) for path in paths if _is_loaded_from(path)}
        return self._interpreter

    def close(self) -> None:
        """It stays."""

    def end(self) -> None:
        super().close()
        remove_tree(str(self._folder))


def _is_loaded_from(path: str) -> bool:
    return os.path.isabs(path) and (path.endswith("-packages") or not os.path.isdir(path))


def _stamp(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ctime_ns, status.st_ino


@atexit.register
def _end_servers() -> None:
    while _servers:
        _servers.popitem()[1].end()
