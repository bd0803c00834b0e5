"""From the editor's settings and `[tool.autofix]` to a job. The editor's win."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from autofix.model.job import Access, InputError, Job, Options, Sources

SECTION = "autofix"
ProjectSettings = Callable[[Path], Mapping[str, Any]]
"""Reads and checks `[tool.autofix]` for a working folder."""


def section_of(settings: object) -> dict[str, Any]:
    """Editors send the settings with or without the section's name around them."""
    inner = settings.get(SECTION, settings) if isinstance(settings, dict) else None
    return {key: value for key, value in inner.items() if value is not None} if isinstance(inner, dict) else {}


def plan_job(
    script: Path, root: Path, unsaved: Sources, editor: Mapping[str, Any], read_project: ProjectSettings
) -> tuple[Job, Options]:
    """Relative paths start at `root`. This blocks while it looks for an interpreter that has torch."""
    from autofix.run.sandbox import find_python

    arguments = editor.get("args", [])
    if not isinstance(arguments, list) or not all(map(_is_word, arguments)):
        raise InputError(f"The setting {SECTION}.args must be a list of strings, not {arguments!r}.")
    cwd = root / _path(editor, "cwd")
    project = read_project(cwd)
    python = _path(editor, "python") or project.get("python")
    if python and (os.path.dirname(python) or os.path.exists(root / python)):  # a bare name is looked up on PATH
        python = root / python
    job = Job((str(script), *arguments), cwd, find_python(Path(python) if python else None), unsaved)
    access = Access(
        network=project.get("allow_network", False),
        writable=tuple(map(Path, project.get("writable", ()))),
        layer=project.get("sandbox"),
        weak_consent=project.get("allow_weak_sandbox", False),
        settings_file=project.get("settings_file"),
        settings=frozenset(project),
    )
    limits = {key: project[key] for key in ("timeout", "budget", "detach_style", "device") if key in project}
    select, ignore = (frozenset(project.get(key, ())) for key in ("select", "ignore"))
    return job, Options(access=access, select=select, ignore=ignore, **limits)


def _path(editor: Mapping[str, Any], key: str) -> str:
    value = editor.get(key, "")
    if not _is_word(value):
        raise InputError(f"The setting {SECTION}.{key} must be a path, not {value!r}.")
    return os.path.expanduser(str(value))


def _is_word(value: object) -> bool:
    return isinstance(value, str) and "\0" not in value
