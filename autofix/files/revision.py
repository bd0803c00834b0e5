"""How a git revision differs from the working tree. Nothing in the repository is written."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from autofix.model.job import ABSENT, InputError
from autofix.model.report import FileChange

_NO_FILE, _SUBMODULE, _LINK = "000000", "160000", "120000"
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")


@dataclass(frozen=True)
class Revision:
    changes: tuple[FileChange, ...]
    """From the revision to the working tree. A file that one side lacks is `ABSENT` there."""
    shared: tuple[Path, ...]
    """Untracked files and folders that are taken for data, which both sides see."""


def read_revision(name: str, cwd: Path, script: Path | None = None) -> Revision:
    """If `script` has been renamed since, the revision has it under its new name too."""
    root = Path(_line(_git(cwd, "rev-parse", "--show-toplevel", failure="--against needs a git repository"))).resolve()
    unknown = f"There is no git revision {name!r}"
    if name.startswith(("-", "^")) or not name:
        raise InputError(f"{unknown}.")
    found = _line(_git(root, "rev-parse", "--verify", "--quiet", name, failure=unknown))
    commit = _line(_git(root, "rev-parse", "--verify", "--quiet", found + "^{commit}", failure=unknown))
    sources = dict(_sources(root, commit, script))
    if script and sources.get(script) == ABSENT:
        raise InputError(f"{name} has no {script.name}. If you have renamed it, `git add` both names.")
    changes = (FileChange(path, before, _on_disk(path)) for path, before in sorted(sources.items()))
    shared = (path for path in _untracked(root, "--directory", "--no-empty-directory") if _is_data(path, root))
    return Revision(tuple(change for change in changes if change.before != change.after), tuple(shared))


def _sources(root: Path, commit: str, script: Path | None) -> Iterator[tuple[Path, bytes]]:
    """Of two entries for one path, the later holds."""
    yield from ((path, ABSENT) for path in _untracked(root, "--", "*.py") if not _is_installed(path, root))
    options = ("--raw", "-z", "--no-abbrev", "--find-renames", "--ignore-submodules=none")
    fields = iter(_names(_git(root, "diff", *options, commit, "--")))
    for header in fields:
        old_mode, new_mode, old_id, _, status = header.removeprefix(":").split()
        old_name = next(fields)
        old, new = root / old_name, root / (next(fields) if status.startswith("R") else old_name)
        if old_mode == new_mode == _SUBMODULE and old == new:
            yield from _sources(old, old_id, script)
        elif old_mode == _NO_FILE and new_mode != _LINK:
            yield new, ABSENT
        elif {old_mode, new_mode} & {_SUBMODULE, _LINK} or old.is_dir() or any(map(Path.is_file, old.parents)):
            raise InputError(f"{old_name} has changed as a link, folder or submodule, which --against cannot undo.")
        else:
            # As a checkout would write it: with this machine's line ends, and through its filters.
            content = _git(root, "cat-file", "--filters", f"{commit}:{old_name}")
            yield new, content if new == script else ABSENT
            yield old, content


def _untracked(root: Path, *options: str) -> list[Path]:
    return [root / name for name in _names(_git(root, "ls-files", "-z", "--others", "--exclude-standard", *options))]


def _is_installed(path: Path, root: Path) -> bool:
    """In a virtual environment that git has not been told to ignore."""
    folders = (folder for folder in (path, *path.parents) if folder.is_relative_to(root) and folder != root)
    return any(os.path.exists(folder / mark) for folder in folders for mark in _ENVIRONMENT_MARKS)


def _is_data(path: Path, root: Path) -> bool:
    is_code = path.suffix == ".py" or path.name == "__pycache__" or os.path.exists(path / "__init__.py")
    return not (is_code or _is_installed(path, root))


def _on_disk(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return ABSENT
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def _git(folder: Path, *words: str, failure: str = "git failed") -> bytes:
    try:
        done = subprocess.run(["git", *words], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
    except OSError as error:
        raise InputError(f"--against needs git, which could not be run: {error.strerror}.") from error
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().removeprefix("fatal: ")
        raise InputError(f"{failure}: {said}" if said else f"{failure}.")
    return done.stdout


def _line(output: bytes) -> str:
    return os.fsdecode(output).removesuffix("\n")


def _names(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]
