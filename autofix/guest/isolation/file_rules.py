"""The supervisor's rules for files, where Landlock has none.

A real file keeps its mode, owner, times and attributes. In /dev/shm, which a run must share with the machine, it may
touch only the files that it has made, and they go when it ends.
"""

from __future__ import annotations

import errno
import os
from contextlib import suppress
from typing import NamedTuple

from .run import SHARED_MEMORY, Run, within
from .seccomp import EQUALS, HAS_BITS, Call, Watch

_WRITES = os.O_WRONLY | os.O_RDWR
_CHANGES = _WRITES | os.O_CREAT | os.O_TRUNC
_NO_FOLLOW = 0x100
_CHATTR = (0x40086602, 0x401C5820)
_OPENMP = f"{SHARED_MEMORY}/__KMP_REGISTERED_LIB_"
"""Named after a process id, and OpenMP aborts if it cannot take over a stale one."""


class _Path(NamedTuple):
    """The positions of the arguments that name a file."""

    folder: int | None
    name: int | None
    follow: bool = True
    flags: int | None = None


_NAMED, _LINK, _OPENED = _Path(None, 0), _Path(None, 0, follow=False), _Path(0, None)
_LINK_AT, _SECOND, _SECOND_AT = _Path(0, 1, follow=False), _Path(None, 1, follow=False), _Path(2, 3, follow=False)
_ATTRIBUTES = {
    **dict.fromkeys(("chmod", "chown", "utime", "utimes", "setxattr", "removexattr", "truncate"), _NAMED),
    **dict.fromkeys(("lchown", "lsetxattr", "lremovexattr"), _LINK),
    **dict.fromkeys(("fchmod", "fchown", "fsetxattr", "fremovexattr", "ioctl"), _OPENED),
    **dict.fromkeys(("fchmodat", "futimesat"), _Path(0, 1)),
    **dict.fromkeys(("fchmodat2", "utimensat"), _Path(0, 1, flags=3)),
    "fchownat": _Path(0, 1, flags=4),
}
_OPENS = {"open": (_NAMED, 1), "openat": (_Path(0, 1), 2), "creat": (_NAMED, None)}
_ENTRIES = {
    "unlink": (_LINK, None),
    "unlinkat": (_LINK_AT, None),
    "mknod": (None, _LINK),
    "mknodat": (None, _LINK_AT),
    **dict.fromkeys(("rename", "link"), (_LINK, _SECOND)),
    **dict.fromkeys(("renameat", "renameat2", "linkat"), (_LINK_AT, _SECOND_AT)),
}
"""The name that a call takes, and the name that it makes."""


class FileRules:
    watches = (
        *(Watch(name) for name in (*_ATTRIBUTES, *_ENTRIES, "creat") if name != "ioctl"),
        *(Watch("ioctl", 1, EQUALS, request) for request in _CHATTR),
        Watch("open", 1, HAS_BITS, _CHANGES),
        Watch("openat", 2, HAS_BITS, _CHANGES),
    )

    def __init__(self, run: Run) -> None:
        self._folders = (run.folder, *run.writable)
        self._made: set[str] = set()
        # Ranks on one machine open the files that the others have just made.
        self._older = set(_shared_files()) if run.has_network else None

    def judge(self, call: Call) -> int | None:
        if call.name in _ATTRIBUTES:
            return -errno.EPERM if self._is_strange(_locate(call, _ATTRIBUTES[call.name])) else None
        allowed = self._may_open(call) if call.name in _OPENS else self._may_enter(call)
        return None if allowed else -errno.EACCES

    def clean_up(self) -> None:
        for path in self._made:
            with suppress(OSError):
                os.unlink(path)

    def _may_open(self, call: Call) -> bool:
        where, position = _OPENS[call.name]
        path, flags = _locate(call, where), os.O_WRONLY | os.O_CREAT if position is None else call.integer(position)
        if not within(path, SHARED_MEMORY):
            # Before Linux 6.2, Landlock lets a file be emptied as it is opened for reading.
            return bool(flags & _WRITES) or not (flags & os.O_TRUNC and self._is_strange(path))
        if flags & os.O_CREAT:
            self._note(path)
        changes_nothing = bool(flags & os.O_CREAT and flags & os.O_EXCL) or os.path.isdir(path)
        return changes_nothing or not self._is_strange(path)

    def _may_enter(self, call: Call) -> bool:
        taken, made = (_locate(call, where) if where else "" for where in _ENTRIES[call.name])
        if any(within(path, SHARED_MEMORY) and self._is_strange(path) for path in (taken, made)):
            return False
        if call.name.startswith("unlink"):
            self._made.discard(taken)
        self._note(made)
        return True

    def _note(self, path: str) -> None:
        if within(path, SHARED_MEMORY) and not within(path, *self._folders) and not os.path.lexists(path):
            self._made.add(path)

    def _is_strange(self, path: str) -> bool:
        """A pipe, a deleted file and the like have no path that exists."""
        if within(path, *self._folders) or path in self._made or path.startswith(_OPENMP):
            return False
        if self._older is not None and os.path.dirname(path) == SHARED_MEMORY:
            return path in self._older
        return os.path.lexists(path)


def _shared_files() -> list[str]:
    names = os.listdir(SHARED_MEMORY) if os.path.isdir(SHARED_MEMORY) else []
    return [os.path.join(SHARED_MEMORY, name) for name in names]


def _locate(call: Call, where: _Path) -> str:
    name = "" if where.name is None else call.text(where.name)
    follow = where.follow and not (where.flags is not None and call.integer(where.flags) & _NO_FOLLOW)
    return call.locate(name, -1 if where.folder is None else call.integer(where.folder), follow)
