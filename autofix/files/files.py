"""Gives one file new contents, and keeps its mode, owner, attributes and links."""

from __future__ import annotations

import hashlib
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO


def replace_contents(path: Path, contents: bytes) -> None:
    """By a rename where possible. Otherwise in place, which a kill can tear: journal the old contents first."""
    if path.stat().st_nlink == 1:
        with suppress(PermissionError):  # a read-only folder, or an owner that a new file cannot be given
            _replace_by_rename(path, contents)
            return
    with path.open("r+b") as file:
        _write_through(file, contents)


def could_be_torn(contents: bytes, one: bytes, other: bytes) -> bool:
    """Whether an interrupted overwrite of one version with the other can have left `contents`."""
    shorter, longer = sorted((len(one), len(other)))
    return shorter <= len(contents) <= longer and all(
        byte in one[index : index + 1] + other[index : index + 1] for index, byte in enumerate(contents)
    )


def create_durably(path: Path, contents: bytes) -> None:
    """`path` appears whole or not at all, readable by its owner alone."""
    rename_durably(_write_draft(path, contents), path)


def rename_durably(source: Path, target: Path) -> None:
    os.replace(source, target)
    with suppress(OSError):  # Windows and some network file systems cannot sync a folder
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def remove_draft(path: Path) -> None:
    """Removes what an interrupted write to `path` left beside it."""
    with suppress(OSError):
        _draft_of(path).unlink()


def _replace_by_rename(path: Path, contents: bytes) -> None:
    try:
        draft = _write_draft(path, contents)
        old, new = path.stat(), draft.stat()
        if (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid):
            os.chown(draft, old.st_uid, old.st_gid)
        shutil.copystat(path, draft)
        os.utime(draft)  # with the old time, Python would go on running the cached bytecode
        rename_durably(draft, path)
    finally:
        remove_draft(path)


def _write_draft(path: Path, contents: bytes) -> Path:
    remove_draft(path)
    draft = _draft_of(path)
    with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        _write_through(file, contents)
    return draft


def _draft_of(path: Path) -> Path:
    return path.with_name(f".autofix-{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]}.tmp")


def _write_through(file: BinaryIO, contents: bytes) -> None:
    file.write(contents)
    file.truncate()
    file.flush()
    os.fsync(file.fileno())
