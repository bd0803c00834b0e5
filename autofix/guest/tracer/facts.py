"""Writes one JSON object per line, one file per process."""

from __future__ import annotations

import contextlib
import json
import os
import sys
import time
import uuid
from collections import deque
from typing import TYPE_CHECKING, Any, NoReturn

from .plan import OPENING

if TYPE_CHECKING:
    from .sites import Site

STOP_MARKER = "stop"
_SECONDS_BETWEEN_BEATS = 0.1

# Taken now, because the script or the sandbox may replace them.
_open, _write, _exit, _now = os.open, os.write, os._exit, time.monotonic


class Facts:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._forget()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._forget)

    def _forget(self) -> None:
        self._file: int | None = None
        self._pulse: int | None = None
        self._next_beat = 0.0
        self._sites: set[int] = set()
        self._recent: deque[tuple[str, dict[str, Any]]] = deque(maxlen=2 * OPENING)

    def write(self, fact: str, fields: dict[str, Any]) -> None:
        line = json.dumps({"fact": fact, **fields}, default=self._name_site) + "\n"
        if self._file is None:
            self._file = self._create(_own_name("jsonl"))
        data = line.encode()
        while data:
            data = data[_write(self._file, data) :]

    def beat(self, updates: int, is_hurried: bool) -> None:
        """Show the host how far the run has come. No result depends on it."""
        if is_hurried and _now() < self._next_beat:
            return
        self._next_beat = _now() + _SECONDS_BETWEEN_BEATS
        with contextlib.suppress(OSError):
            if self._pulse is None:
                self._pulse = self._create(_own_name("updates"), 0)
            os.lseek(self._pulse, 0, os.SEEK_SET)
            _write(self._pulse, b"%d" % updates)

    def hold(self, fact: str, fields: dict[str, Any]) -> None:
        """Keep an event that is only worth writing if a fault follows soon."""
        self._recent.append((fact, fields))

    def release(self) -> None:
        while self._recent:
            self.write(*self._recent.popleft())

    def stop_run(self) -> NoReturn:
        """End this process at once, and have the host end the others."""
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):
                stream.flush()
        self._create(STOP_MARKER)
        _exit(0)

    def _create(self, name: str, flags: int = os.O_APPEND) -> int:
        return _open(os.path.join(self._folder, name), os.O_WRONLY | os.O_CREAT | flags, 0o644)

    def _name_site(self, site: Site) -> int:
        if site.number not in self._sites:
            self._sites.add(site.number)
            self.write("site", {"number": site.number, "frames": site.frames})
        return site.number


def _own_name(suffix: str) -> str:
    return f"{os.getpid()}-{uuid.uuid4().hex[:8]}.{suffix}"
