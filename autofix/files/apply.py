"""Writes a repair to the user's files, all or none, and takes it back."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from autofix.files import journal
from autofix.files.files import could_be_torn, remove_draft, replace_contents
from autofix.files.merge import Conflict
from autofix.files.revert import reverted
from autofix.model.job import InputError
from autofix.model.report import FileChange


def apply_changes(changes: Iterable[FileChange], root: Path) -> None:
    """`root` is the working folder, by which `undo_last` finds this apply again."""
    resolved = [replace(change, path=change.path.resolve()) for change in changes]
    with journal.locked():
        for change in resolved:
            if _contents(change.path) != change.before:
                raise InputError(f"{change.path} has changed since autofix read it. Nothing was written.")
            _require_writable(change.path)
        entry = journal.begin(resolved, root.resolve())
        try:
            for change in resolved:
                _write(change.path, change.after)
        except BaseException:  # Ctrl-C too
            with suppress(InputError):  # then the entry stays, and the next start tries again
                _restore(entry)
            raise
        entry.mark("applied")


def undo_last(cwd: Path) -> tuple[Path, ...]:
    """Takes back the latest apply that concerns `cwd`, keeps the edits made since, and names its files."""
    with journal.locked():
        entries = map(journal.load, journal.entry_files("applied"))
        entry = next((entry for entry in entries if _concerns(entry, cwd.resolve())), None)
        if entry is None:
            raise InputError("There is no apply to undo in this folder.")
        changes = tuple(_up_to_date(change, entry) for change in entry.changes)
        if changes != entry.changes:
            # The entry now describes the same repair of the edited files, so a killed undo is finished like any other.
            entry.changes = changes
            entry.save()
        entry.mark("undoing")
        if edited := _restore(entry):
            raise InputError(
                f"The repair was taken back, except in what changed during the undo: {', '.join(map(str, edited))}. "
                f"The earlier contents are in {entry.file}."
            )
    return tuple(change.path for change in entry.changes)


def recover() -> list[str]:
    """Settles every apply or undo that was killed half way, and says what it did."""
    try:
        if not journal.entry_files("applying", "undoing"):
            return []
        with journal.locked():
            return [_settle(file) for file in journal.entry_files("applying", "undoing")]
    except (InputError, OSError) as error:
        return [f"An interrupted write could not be rolled back. {error}"]


def _up_to_date(change: FileChange, entry: journal.Entry) -> FileChange:
    """The change as if the edits made since had come before it."""
    try:
        now = change.path.read_bytes()
        before = reverted(change, now)
    except (OSError, Conflict) as error:
        cause = f"it cannot be read ({error.strerror})" if isinstance(error, OSError) else error
        raise InputError(
            f"{change.path} has changed since the repair was written: {cause}. Nothing was undone.\n"
            f"Take that change back and undo again. Or, to keep the repair for good, delete {entry.file}."
        ) from error
    if before != now:
        _require_writable(change.path)
    return FileChange(change.path, before, now)


def _settle(file: Path) -> str:
    entry = journal.load(file)
    names = ", ".join(str(change.path) for change in entry.changes)
    if file.suffix == ".applying" and all(_contents(change.path) == change.after for change in entry.changes):
        entry.mark("applied")
        return f"An interrupted apply had written all its files: {names}."
    if edited := _restore(entry):
        return (
            f"An interrupted write was rolled back, except in what you have changed since: "
            f"{', '.join(map(str, edited))}. The earlier contents are in {entry.file}."
        )
    return f"An interrupted write was rolled back. As before the repair: {names}."


def _restore(entry: journal.Entry) -> list[Path]:
    """Puts back the old contents and closes the entry. Files that someone else has changed are left, and named."""
    edited = []
    for change in entry.changes:
        remove_draft(change.path)
        contents = _contents(change.path)
        if contents is None or not could_be_torn(contents, change.before, change.after):
            edited.append(change.path)
        elif contents != change.before:
            _write(change.path, change.before)
    if edited:
        entry.mark("abandoned")
    else:
        entry.file.unlink()
    return edited


def _concerns(entry: journal.Entry, cwd: Path) -> bool:
    """The apply was run in `cwd`, or wrote below it, or was run above it in the project that it wrote to."""
    paths = [change.path for change in entry.changes]
    if cwd == entry.root or any(path.is_relative_to(cwd) for path in paths):
        return True
    return cwd.is_relative_to(entry.root) and any(cwd.is_relative_to(path.parent) for path in paths)


def _contents(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except OSError:
        return None


def _require_writable(path: Path) -> None:
    # A rename would get past the file's own permissions.
    if not os.access(path, os.W_OK):
        raise InputError(f"{path} is read-only. Nothing was written.")


def _write(path: Path, contents: bytes) -> None:
    try:
        replace_contents(path.resolve(), contents)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
