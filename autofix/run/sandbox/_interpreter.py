"""Choosing the interpreter that runs the user's script."""

from __future__ import annotations

import importlib.util
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from autofix.model.job import InputError

ADVICE = "Name the interpreter that runs your script with --python PATH."
_HAS_TORCH = "import sys; del sys.path[0]; import importlib.util; print(bool(importlib.util.find_spec('torch')))"
_IS_OLD = "import sys; sys.version_info < (3, 8) and sys.stdout.write(sys.version.split()[0])"


@dataclass(frozen=True)
class Interpreter:
    path: Path
    python_version: str
    torch_version: str


def find_python(explicit: Path | None) -> Path:
    """Symlinks are kept: a virtual environment's `python` is one, and its target has other packages."""
    if explicit is not None:
        return _named(explicit.expanduser())
    candidates = list(dict.fromkeys(path.absolute() for path in _candidates()))
    return next(filter(has_torch, candidates), candidates[0])


def check_executable(python: Path) -> None:
    if not python.is_file():
        raise InputError(f"There is no interpreter at {python}. {ADVICE}")
    if not os.access(python, os.X_OK):
        raise InputError(f"The interpreter {python} is not executable. {ADVICE}")


def start_failure(python: Path, output: str) -> InputError:
    """Why the interpreter ended without a word from our code."""
    version = _ask(python, _IS_OLD)
    if version[:1].isdigit():
        return InputError(f"{python} is Python {version}, and scripts need 3.8 or newer. {ADVICE}")
    last = output.strip().rpartition("\n")[2] or "it printed nothing"
    return InputError(f"{python} ended before it had imported torch ({last}). {ADVICE}")


def _named(name: Path) -> Path:
    if name.is_dir():
        if python := _in_environment(name):
            return python.absolute()
        raise InputError(f"The folder {name} is not a Python environment. {ADVICE}")
    on_path = shutil.which(name) if len(name.parts) == 1 and not name.exists() else None
    python = Path(on_path or name)
    check_executable(python)
    return python.absolute()


def _in_environment(folder: Path) -> Path | None:
    places = ("bin/python", "bin/python3", "Scripts/python.exe", "python.exe")
    return next((folder / place for place in places if (folder / place).is_file()), None)


def _candidates() -> Iterator[Path]:
    for variable in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        if os.environ.get(variable) and (python := _in_environment(Path(os.environ[variable]))):
            yield python
    ours = Path(sys.executable)
    if has_torch(ours):
        yield ours
    yield from (Path(found) for name in ("python", "python3") if (found := shutil.which(name)))
    yield ours


def has_torch(python: Path) -> bool:
    if python == Path(sys.executable):
        return importlib.util.find_spec("torch") is not None
    return _ask(python, _HAS_TORCH).endswith("True")


def _ask(python: Path, code: str) -> str:
    try:
        answer = subprocess.run([python, "-Bc", code], stdin=subprocess.DEVNULL, capture_output=True, timeout=10)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return answer.stdout.decode(errors="replace").strip()
