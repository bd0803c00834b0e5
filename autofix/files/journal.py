"""The record of each apply: what lets a killed one be rolled back, and a finished one be undone."""

from __future__ import annotations

import json
from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from autofix.files.files import create_durably, rename_durably
from autofix.files.state import state_folder
from autofix.model.job import InputError
from autofix.model.report import FileChange

VERSION = 1
_ENTRIES_KEPT = 100
_LOCK_WAIT = 30.0

State = Literal["applying", "applied", "undoing", "abandoned"]
"""An entry's file is named NUMBER.STATE, so that one rename moves it on."""


@dataclass
class Entry:
    file: Path
    root: Path
    """The working folder of the apply."""
    changes: tuple[FileChange, ...]

    def save(self) -> None:
        files = [
            {
                "path": str(change.path),
                "before": b64encode(change.before).decode(),
                "after": b64encode(change.after).decode(),
            }
            for change in self.changes
        ]
        create_durably(self.file, json.dumps({"version": VERSION, "root": str(self.root), "files": files}).encode())

    def mark(self, state: State) -> None:
        target = self.file.with_suffix(f".{state}")
        rename_durably(self.file, target)
        self.file = target


@contextmanager
def locked() -> Iterator[None]:
    """Keeps other autofix processes out. The system frees the lock when its holder dies."""
    from filelock import FileLock  # slow to import, and most runs write nothing

    try:
        _folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(_folder() / "lock", timeout=_LOCK_WAIT):
            yield
    except OSError as error:
        raise InputError(
            f"Cannot keep the journal in {_folder()}: {error}. Set XDG_STATE_HOME to a folder that you can write to."
        ) from error


def entry_files(*states: State) -> list[Path]:
    """Newest first."""
    return sorted((file for state in states for file in _folder().glob(f"{'[0-9]' * 8}.{state}")), reverse=True)


def begin(changes: Sequence[FileChange], root: Path) -> Entry:
    for old in entry_files("applied")[_ENTRIES_KEPT - 1 :]:
        old.unlink()
    earlier = entry_files("applying", "applied", "undoing", "abandoned")
    file = _folder() / f"{int(earlier[0].stem) + 1 if earlier else 1:08}.applying"
    entry = Entry(file, root, tuple(changes))
    entry.save()
    return entry


def load(file: Path) -> Entry:
    try:
        record = json.loads(file.read_bytes())
        if record["version"] != VERSION:
            raise InputError(
                f"The journal entry {file} is of format {record['version']}; this autofix reads {VERSION}."
            )
        changes = (FileChange(Path(f["path"]), b64decode(f["before"]), b64decode(f["after"])) for f in record["files"])
        return Entry(file, Path(record["root"]), tuple(changes))
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"The journal entry {file} is damaged. Remove it to go on.") from error


def _folder() -> Path:
    return state_folder() / "journal"
