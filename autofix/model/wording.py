"""Lists and places, as a sentence gives them."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from autofix.model.packages import package_of

LineNamer = Callable[[Sequence[tuple[Path, int]]], str]
"""Words for some lines. No message spells a line number itself, since a notebook counts by cells."""


def listed(items: Iterable[str]) -> str:
    *first, last = list(dict.fromkeys(items)) or [""]
    return f"{', '.join(first)} and {last}" if first else last


def name_lines(lines: Sequence[tuple[Path, int]]) -> str:
    """Without their file."""
    numbers = sorted({line for _, line in lines})
    return f"line{'s' if len(numbers) > 1 else ''} {listed(map(str, numbers))}"


def namer_for(script: Path | None, root: Path) -> LineNamer:
    """Adds the file, as seen from `root`, unless all the lines are in the script that was run."""

    def with_files(lines: Sequence[tuple[Path, int]]) -> str:
        files = dict.fromkeys(file for file, _ in lines)
        if files.keys() <= {script}:
            return name_lines(lines)
        return " and ".join(
            f"{name_lines([line for line in lines if line[0] == file])} of {_short_name(file, root)}" for file in files
        )

    return with_files


def _short_name(file: Path, root: Path) -> str:
    package = package_of(file)
    try:
        return Path(os.path.relpath(file, package.parent if package else root)).as_posix()
    except ValueError:  # on another Windows drive
        return file.name
