"""Which of the files that git does not hold may be part of an edit, and which are just the job's input."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from autofix.files.git import git, line, names

_CODE = (".py", ".ipynb", ".sh", ".bash", ".slurm", ".sbatch")
_SETTINGS = (".json", ".jsonnet", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".gin", ".env")
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
_CACHES = ("__pycache__", "node_modules", "site-packages", ".git", ".ipynb_checkpoints", ".idea", ".vscode", ".tox")
_MOST_FILES = 500
"""A folder with more is a data set, or the logs of earlier runs."""


@dataclass(frozen=True)
class Untracked:
    code: tuple[Path, ...]
    """With settings. Written since the revision, which so must run without them."""
    data: tuple[Path, ...]
    """Other files that are written since, and not ignored."""
    folders: tuple[Path, ...]
    """Too large to look through. Both versions see them."""


def untracked(root: Path, commit: str, apart_from: Collection[Path]) -> Untracked:
    """What is older than the commit was there then as it is now."""
    since = int(line(git(root, "rev-list", "--timestamp", "--max-count=1", commit)).split()[0])
    listing = ("ls-files", "-z", "--others")
    unignored = {root / name for name in names(git(root, *listing, "--exclude-standard"))}
    files = {path for path in unignored if path.suffix == ".py" and not _is_installed(path, root)}
    folders = []
    for entry in (root / name for name in names(git(root, *listing, "--directory"))):
        inside = list(islice(_files(entry), _MOST_FILES + 1))
        if len(inside) > _MOST_FILES:
            folders.append(entry)
        else:
            files.update(path for path in inside if _written(path) >= since)
    left_out = set(apart_from)
    own = sorted(path for path in files if not path.is_symlink() and left_out.isdisjoint((path, *path.parents)))
    code = [path for path in own if path.suffix in (*_CODE, *_SETTINGS) or path.name.startswith(".env")]
    data = unignored.intersection(own).difference(code)
    return Untracked(tuple(code), tuple(sorted(data)), tuple(each for each in folders if each not in left_out))


def _files(entry: Path) -> Iterator[Path]:
    if os.path.isfile(entry):
        yield entry
    for folder, inner, files in os.walk(entry) if not entry.is_symlink() else ():
        if _is_made_by_a_tool(Path(folder)):
            inner.clear()
        else:
            yield from filter(os.path.isfile, (Path(folder, name) for name in files))


def _written(path: Path) -> float:
    """Moving a file into place changes only the second of these."""
    status = path.stat()
    return max(status.st_mtime, status.st_ctime)


def _is_made_by_a_tool(folder: Path) -> bool:
    is_cache = folder.name in _CACHES or folder.name.endswith((".egg-info", ".dist-info"))
    is_cache = is_cache or (folder.name.startswith(".") and folder.name.endswith("_cache"))
    return is_cache or any(os.path.exists(folder / mark) for mark in _ENVIRONMENT_MARKS)


def _is_installed(path: Path, root: Path) -> bool:
    return any(_is_made_by_a_tool(folder) for folder in path.parents if folder.is_relative_to(root) and folder != root)
