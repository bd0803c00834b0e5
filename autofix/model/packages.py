"""Installed packages, known by where their files lie."""

from __future__ import annotations

from pathlib import Path


def package_of(file: Path) -> Path | None:
    """The folder, or the single module, in `site-packages` that holds the file."""
    return next(
        (path for path in (file, *file.parents) if path.parent.name in ("site-packages", "dist-packages")), None
    )
