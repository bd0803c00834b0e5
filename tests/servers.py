"""Lets the sandboxes of one process fork their runs from the same server, which saves each an import of torch."""

import os
import tempfile
import threading
from dataclasses import replace
from pathlib import Path

from autofix.run.sandbox import _sandbox
from autofix.run.sandbox._launchers import ForkLauncher

# No run reads these, and they differ from test to test.
_UNREAD = ("PWD", "PYTEST_CURRENT_TEST")
_servers = {}
_lock = threading.Lock()


class _Server(ForkLauncher):
    """It outlives its sandboxes. When this process ends, it ends too and removes its folder."""

    def __init__(self, job, environment, layer):
        scratch = Path(tempfile.mkdtemp(prefix="server-")).resolve()
        self.users, self.is_tied_to_folder, self._interpreter = 0, _is_tied_to_folder(environment, layer), None
        super().__init__(job if self.is_tied_to_folder else replace(job, cwd=scratch), environment, layer, scratch)

    def interpreter(self):
        with _lock:
            self._interpreter = self._interpreter or super().interpreter()
        return self._interpreter

    def close(self):
        self.users -= 1

    def end(self):
        self._control.close()
        self._server.wait()


def _is_tied_to_folder(environment, layer):
    """Only an overlay's runs enter the job's folder themselves, and Python resolves its search path once."""
    search_path = environment.get("PYTHONPATH") or os.sep
    return layer != "overlay" or not all(map(os.path.isabs, search_path.split(os.pathsep)))


def _borrow(job, environment, layer, _scratch):
    environment = {name: value for name, value in environment.items() if name not in _UNREAD}
    folder = _is_tied_to_folder(environment, layer) and job.cwd
    key = job.python, job.is_program, layer, folder, frozenset(environment.items())
    if key not in _servers:
        for idle in [other for other, server in _servers.items() if server.is_tied_to_folder and not server.users]:
            _servers.pop(idle).end()
        _servers[key] = _Server(job, environment, layer)
    _servers[key].users += 1
    return _servers[key]


_OWN_LAUNCHER = _sandbox._LAUNCHER


def share_servers():
    if _OWN_LAUNCHER is ForkLauncher:
        _sandbox._LAUNCHER = _borrow


def stop_sharing(monkeypatch):
    monkeypatch.setattr(_sandbox, "_LAUNCHER", _OWN_LAUNCHER)
