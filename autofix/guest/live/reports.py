"""Learns that the job has failed, has autofix's own interpreter diagnose the facts, and prints the answer."""

from __future__ import annotations

import atexit
import contextlib
import json
import linecache
import multiprocessing.process
import os
import subprocess
import sys
import tempfile
import threading
import traceback
from typing import TYPE_CHECKING, Any

import torch

from ..tracer.errors import fault_behind, hint
from ..tracer.patching import wrap
from ..tracer.sites import Site, is_users
from . import Settings, failure
from .guard import guarded

if TYPE_CHECKING:
    from .watcher import Watcher

_DIAGNOSE = "import sys; sys.path[:] = sys.argv[1:]; from autofix.fronts.postmortem import main; main()"
_UNDIAGNOSED = "autofix: a gradient fault could not be diagnosed ({}).\n"
_PATIENCE = 120


class Reports:
    def __init__(self, watcher: Watcher, settings: Settings) -> None:
        self._watcher, self._settings = watcher, settings
        self._sources: dict[str, str] = {}
        self._files_seen = 0
        self._cells: dict[str, str] = {}
        self._held: str | None = None
        """The facts of an error that the job has caught and formatted, until it is seen to go on or to end."""
        self.latest: tuple[int, str] | None = None
        self._rank: int | None = None
        wrap(sys, "excepthook", self._after_hook)
        wrap(threading, "excepthook", self._after_hook)
        wrap(traceback.TracebackException, "__init__", self._formatted)
        # A forked process ends without `atexit`.
        wrap(multiprocessing.process.BaseProcess, "_bootstrap", self._after_process)
        atexit.register(self._at_exit)
        self._shell: Any = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
        if self._shell is not None:
            self._adopt_cells()
            wrap(self._shell.compile, "cache", self._cell_compiled)
            self._shell.events.register("post_run_cell", self._after_cell)

    def tick(self) -> None:
        """Sources are read early: a job of days outlives many an edit."""
        if len(is_users) != self._files_seen:
            self._files_seen = len(is_users)
            for file in [os.path.realpath(file) for file, is_own in list(is_users.items()) if is_own]:
                if file not in self._sources:
                    with contextlib.suppress(OSError), open(file, "rb") as source:
                        self._sources[file] = source.read().decode("latin-1")
        if self._rank is None and torch.distributed.is_available() and torch.distributed.is_initialized():
            self._rank = torch.distributed.get_rank()

    def recovered(self) -> None:
        self._held = self.latest = None

    def spoilt(self, site: Site, backward: int, birth: dict[str, Any] | None) -> None:
        self._tell(self._request(failure.of_nan(self._watcher, site, backward, birth)))

    def _after_hook(self, hook: Any, *args: Any) -> None:
        hook(*args)
        self._failed(args[1] if len(args) > 1 else args[0].exc_value)

    def _formatted(self, init: Any, summary: Any, *args: Any, **kwargs: Any) -> None:
        init(summary, *args, **kwargs)
        self._hold(args[1] if len(args) > 1 else kwargs.get("exc_value"))

    def _after_process(self, bootstrap: Any, *args: Any, **kwargs: Any) -> Any:
        self.recovered()
        try:
            return bootstrap(*args, **kwargs)
        finally:
            self._failed(None)

    def _at_exit(self) -> None:
        """The job may have replaced the hook."""
        self._failed(getattr(sys, "last_value", None))

    def _after_cell(self, result: Any) -> None:
        if result is not None and result.success:
            self.recovered()
        self._failed(result and result.error_in_exec)

    def _cell_compiled(self, cache: Any, *args: Any, **kwargs: Any) -> Any:
        name = cache(*args, **kwargs)
        self._adopt_cells()
        return name

    @guarded
    def _adopt_cells(self) -> None:
        """A cell has a file name, and no file."""
        for name, count in self._shell.compile._filename_map.items():
            if self._cells.get(os.path.realpath(name)) != f"In [{count}]":
                is_users[name] = True
                self._cells[os.path.realpath(name)] = f"In [{count}]"
                self._sources[os.path.realpath(name)] = "".join(linecache.getlines(name)).encode().decode("latin-1")

    @guarded
    def _hold(self, shown: BaseException | None) -> None:
        found = fault_behind(shown)
        if found and self.latest != (id(found[0]), str(found[0])):
            self.latest = id(found[0]), str(found[0])
            self._held = self._request(failure.of_error(self._watcher, *found))

    @guarded
    def _failed(self, shown: BaseException | None) -> None:
        self._hold(shown)
        held, self._held = self._held, None
        if held:
            self._tell(held)
        elif shown is None or hint(shown) == "not-finite":  # After another error, reading a device could hang.
            self._watcher.spoilage.look()

    def _request(self, facts: list[dict[str, Any]]) -> str:
        sites: dict[int, Site] = {}
        facts = json.loads(json.dumps(facts, default=lambda site: sites.setdefault(site.number, site).number))
        facts += [{"fact": "site", "number": number, "frames": site.frames} for number, site in sites.items()]
        self.tick()
        rank = os.environ.get("RANK", "") if self._rank is None else str(self._rank)
        return json.dumps(
            {
                **self._settings._asdict(),
                "facts": facts,
                "rank": int(rank) if rank.isdecimal() else None,
                "sources": self._sources,
                "cells": self._cells,
                "encoding": _encoding(),
            }
        )

    def _tell(self, request: str) -> None:
        """In a session of its own it still saves the trace if a launcher ends this rank meanwhile."""
        environment = {name: value for name, value in os.environ.items() if not name.startswith("_AUTOFIX_")}
        try:
            with tempfile.TemporaryFile() as given:
                given.write(request.encode())
                given.seek(0)
                done = subprocess.run(
                    [self._settings.python, "-I", "-c", _DIAGNOSE, *self._settings.path],
                    stdin=given,
                    capture_output=True,
                    env=environment,
                    start_new_session=True,
                    timeout=_PATIENCE,
                )
            text = done.stdout.decode(_encoding(), "replace")
            if done.returncode:
                text += _UNDIAGNOSED.format(done.stderr.decode(errors="replace").strip().rpartition("\n")[2])
        except (OSError, subprocess.TimeoutExpired) as error:
            text = _UNDIAGNOSED.format(type(error).__name__)
        sys.stderr.write(text.replace(os.linesep, "\n"))
        sys.stderr.flush()


def _encoding() -> str:
    return getattr(sys.stderr, "encoding", None) or "utf-8"
