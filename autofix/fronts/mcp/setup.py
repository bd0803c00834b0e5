"""From a tool's arguments to a job. The agent writes those, and the project's files: neither may open the sandbox."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from autofix.model.job import Access, Device, InputError, Job, Options
from autofix.model.wording import listed
from autofix.run.sandbox import job_for

_ONLY_BY_FLAG = ("python", "allow_network", "writable", "sandbox", "allow_weak_sandbox")


@dataclass(frozen=True)
class Task:
    job: Job
    options: Options
    require: Literal["sound", "exact"]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Setup:
    """What the user has given to `autofix mcp` itself."""

    root: Path
    python: Path | None
    access: Access
    device: Device | None
    read_settings: Callable[[Path], Mapping[str, Any]]
    """Reads and checks `[tool.autofix]` for a working folder."""

    def folder(self, cwd: str) -> Path:
        if "\0" in cwd or not os.path.isdir(folder := self.root / os.path.expanduser(cwd)):
            raise InputError(f"There is no folder {cwd} to run in. A relative path starts at {self.root}.")
        return folder.resolve()

    def task(
        self, command: Sequence[str], cwd: Path, timeout: float | None, device: Device | None, steps: int | None = None
    ) -> Task:
        settings = self.read_settings(cwd)
        job = replace(job_for(command, cwd, self.python, is_trusted=False), keeps_server=True)
        limits = {key: settings[key] for key in ("timeout", "budget", "detach_style") if key in settings}
        select, ignore = (frozenset(settings.get(key, ())) for key in ("select", "ignore"))
        options = Options(steps=steps, access=self.access, select=select, ignore=ignore, **limits)
        notes = []
        if unused := [f"`{key.replace('_', '-')}`" for key in _ONLY_BY_FLAG if settings.get(key)]:
            notes.append(
                f"Not taken from {settings['settings_file']}: {listed(unused)}. Only flags of `autofix mcp` set that."
            )
        device = device or self.device or settings.get("device", options.device)
        options = replace(options, timeout=timeout or options.timeout, device=device)
        return Task(job, options, settings.get("require", "sound"), tuple(notes))
