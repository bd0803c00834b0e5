"""The first layer: private mount, network and process namespaces around a throw-away view of the disk."""

from __future__ import annotations

import fcntl
import os
import socket
import struct

from . import linux
from .run import Run
from .view import View

_SIOCSIFFLAGS, _IFF_UP = 0x8914, 0x1


def enter(run: Run, foreign: dict[str, int]) -> None:
    """Returns in a new process, the first of its namespace. The calling process ends."""
    user_namespace = _unshare(linux.CLONE_NEWNS | linux.CLONE_NEWPID | (0 if run.network else linux.CLONE_NEWNET))
    if not run.network:
        with socket.socket() as handle:
            fcntl.ioctl(handle, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    View(run, user_namespace, foreign).enter()
    # Only now: LLVM's OpenMP answers a fork with a file in /dev/shm that is named after the new process id.
    if os.fork():
        os._exit(0)
    linux.mount("proc", "/proc", "proc", linux.MS_NOSUID | linux.MS_NODEV | linux.MS_NOEXEC)
    if os.geteuid():
        # The namespace's powers would let the script write the user's read-only files.
        linux.drop_capabilities()


def _unshare(flags: int) -> bool:
    """Whether it took a user namespace. Root does better without: it keeps its access to other users' files."""
    user, group = os.geteuid(), os.getegid()
    try:
        linux.call("unshare", flags)
    except PermissionError:
        linux.call("unshare", flags | linux.CLONE_NEWUSER)
    else:
        return False
    for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
        with open(f"/proc/self/{name}", "w") as file:
            file.write(text)
    return True
