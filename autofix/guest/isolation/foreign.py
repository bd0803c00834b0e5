"""Files and folders that overlayfs cannot copy up in a user namespace.

The namespace knows one user and one group. Any write to or below something with another owner, or with one of the
user's secondary groups, fails with EOVERFLOW, unless the upper layer has it already. So those that a run is likely to
write are put there beforehand.
"""

from __future__ import annotations

import os
import stat
from collections import deque
from contextlib import suppress
from itertools import islice
from typing import Iterator

from .run import Run

_MOST_ENTRIES = 3000
_MOST_BYTES = 64 << 20


def likely_folders(run: Run) -> list[str]:
    """Where a run usually writes: the project, what its arguments name, the home and temporary folders."""
    named = [argument.rpartition("=")[2] for argument in run.command]
    usual = ["/tmp", "/var/tmp", os.environ.get("TMPDIR", "/tmp"), os.path.expanduser("~")]
    return [os.path.realpath(os.path.join(run.cwd, path)) for path in (run.cwd, *named, *usual, *run.sources)]


def find(run: Run) -> dict[str, int]:
    """Each such path, parents first, with a mode that gives its new owner the access that the user really has."""
    found: dict[str, int] = {}
    spare = _MOST_BYTES
    chains = [parent for path in likely_folders(run) for parent in _parents(path)]
    for path in dict.fromkeys([*chains, *islice(_walk(os.path.realpath(run.cwd)), _MOST_ENTRIES)]):
        with suppress(OSError):
            status = os.lstat(path)
            if (status.st_uid, status.st_gid) == (os.geteuid(), os.getegid()):
                continue
            if stat.S_ISDIR(status.st_mode) and (path in chains or os.access(path, os.W_OK)):
                found[path] = own_mode(path)
            elif stat.S_ISREG(status.st_mode) and status.st_size <= spare and os.access(path, os.R_OK | os.W_OK):
                found[path] = own_mode(path)
                spare -= status.st_size
    return found


def own_mode(path: str) -> int:
    access = sum(right for right in (os.R_OK, os.W_OK, os.X_OK) if os.access(path, right))
    return stat.S_IMODE(os.stat(path).st_mode) & ~stat.S_IRWXU | access << 6


def _parents(path: str) -> list[str]:
    return [] if path == "/" else [*_parents(os.path.dirname(path)), path]


def _walk(top: str) -> Iterator[str]:
    """Breadth first, so that a large data set does not use up the search."""
    folders = deque([top])
    while folders:
        with suppress(OSError), os.scandir(folders.popleft()) as entries:
            for entry in islice(entries, _MOST_ENTRIES // 10):
                yield entry.path
                if entry.is_dir(follow_symlinks=False) and not entry.name.startswith("."):
                    folders.append(entry.path)
