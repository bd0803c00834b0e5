"""`[tool.autofix]` in the nearest pyproject.toml: defaults for the flags of the same names."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple, get_args

from autofix.fronts.cli.flags import SECONDS, Format, Requirement, is_seconds
from autofix.model.job import DetachStyle, Device, InputError, Layer
from autofix.model.report import KINDS

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


class _Type(NamedTuple):
    description: str
    admits: Callable[[object], bool]


def _one_of(literal: object) -> _Type:
    choices = get_args(literal)
    return _Type("one of " + ", ".join(f'"{choice}"' for choice in choices), lambda value: value in choices)


def _is_path(value: object) -> bool:
    return isinstance(value, str) and value != "" and "\0" not in value


_SWITCH = _Type("true or false", lambda value: isinstance(value, bool))
_KINDS = _Type(
    "a list of the kinds that `autofix explain` names",
    lambda value: isinstance(value, list) and all(kind in KINDS for kind in value),
)
_TYPES = {
    "python": _Type("a path", _is_path),
    "device": _one_of(Device),
    "timeout": _Type(SECONDS, is_seconds),
    "budget": _Type(SECONDS, is_seconds),
    "steps": _Type("a whole number above 0", lambda value: type(value) is int and value > 0),
    "detach-style": _one_of(DetachStyle),
    "format": _one_of(Format),
    "require": _one_of(Requirement),
    "allow-network": _SWITCH,
    "writable": _Type("a list of paths", lambda value: isinstance(value, list) and all(map(_is_path, value))),
    "select": _KINDS,
    "ignore": _KINDS,
    "sandbox": _one_of(Layer),
    "allow-weak-sandbox": _SWITCH,
}


def find_settings_file(cwd: Path) -> Path | None:
    files = (folder / "pyproject.toml" for folder in (cwd, *cwd.parents))
    return next((file for file in files if os.path.isfile(file)), None)


def load_settings(cwd: Path) -> dict[str, object]:
    """The settings by parameter name, with paths taken from the file's folder. `settings_file` names the file."""
    file = find_settings_file(cwd)
    if file is None:
        return {}
    table = _read_table(file)
    for key, value in table.items():
        if key not in _TYPES:
            close = get_close_matches(key, _TYPES, n=1)
            hint = f"Did you mean `{close[0]}`?" if close else f"The settings are: {', '.join(_TYPES)}."
            raise InputError(f"{file}: [tool.autofix] has no setting `{key}`. {hint}")
        if not _TYPES[key].admits(value):
            raise InputError(f"{file}: `{key}` in [tool.autofix] must be {_TYPES[key].description}, not {value!r}.")
    if isinstance(python := table.get("python"), str) and os.path.dirname(python):  # a bare name is looked up on PATH
        table["python"] = _located(python, file)
    if isinstance(folders := table.get("writable"), list):
        table["writable"] = [_located(folder, file) for folder in folders]
    return {"settings_file": file, **{key.replace("-", "_"): value for key, value in table.items()}}


def _read_table(file: Path) -> dict[str, object]:
    try:
        tools = tomllib.loads(file.read_text(encoding="utf-8-sig")).get("tool")
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the settings in {file}: {error}") from error
    table = tools.get("autofix", {}) if isinstance(tools, dict) else {}
    if not isinstance(table, dict):
        raise InputError(f"{file}: tool.autofix must be a table, not {table!r}.")
    return table


def _located(path: str, file: Path) -> str:
    return str(file.parent / os.path.expanduser(path))
