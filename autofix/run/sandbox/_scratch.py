"""The temporary folder, in which runs keep their writes and facts, and the errors for one that is full."""

from __future__ import annotations

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from autofix.guest.isolation.run import WHOLE
from autofix.model.disk import NO_ROOM
from autofix.model.job import InputError

_LEAST_BYTES = 256 * 1024
_ADVICE = "Make room there, or set TMPDIR to a larger folder."


def new_scratch() -> Path:
    with scratch_errors():
        # Below macOS's own folder, the path of a DataLoader's socket would be longer than the 104 bytes allowed.
        is_too_deep = sys.platform == "darwin" and tempfile.gettempdir().startswith("/var/folders/")
        return Path(tempfile.mkdtemp(prefix="autofix-", dir="/tmp" if is_too_deep else None)).resolve()


@contextmanager
def scratch_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in NO_ROOM:
            raise _full() from error
        raise InputError(f"Cannot write in the temporary folder: {error.strerror}. Set TMPDIR to another.") from error


def check_room() -> None:
    """By a write, because a quota does not show in the free space."""
    with scratch_errors(), tempfile.TemporaryFile() as probe:
        probe.write(os.urandom(_LEAST_BYTES))


def check_facts(run: Path) -> None:
    """Raises if a process of the run could not write its facts."""
    if (run / WHOLE).exists():
        return
    code = next((int(marker.suffix[1:]) for marker in run.glob(f"{WHOLE}.*")), 0)
    if code in NO_ROOM:
        raise _full()
    check_room()
    reason = os.strerror(code) if code else "its folder was damaged"
    raise InputError(
        f"A run could not record what it saw in {tempfile.gettempdir()} ({reason}), so there is no result."
    )


def _full() -> InputError:
    return InputError(
        f"The temporary folder {tempfile.gettempdir()} is full, so there is no result. "
        f"A run keeps all that it writes there, checkpoints included. {_ADVICE}"
    )
