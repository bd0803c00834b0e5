"""The first layer: private mount, network and process namespaces around a throw-away view of the disk."""

from __future__ import annotations

import fcntl
import os
import socket
import struct
from contextlib import suppress

from . import linux
from .run import Run
from .view import View

_SIOCSIFFLAGS, _IFF_UP = 0x8914, 0x1


def enter(run: Run, foreign: dict[str, int]) -> None:
    """Returns in a new process, the first of its namespace. The calling process ends."""
    unshare(linux.CLONE_NEWNS | linux.CLONE_NEWPID | (0 if run.has_network else linux.CLONE_NEWNET))
    if not run.has_network:
        with socket.socket() as handle:
            fcntl.ioctl(handle, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    View(run, _in_user_namespace(), foreign).enter()
    # Only now: LLVM's OpenMP answers a fork with a file in /dev/shm that is named after the new process id.
    if os.fork():
        os._exit(0)
    linux.mount("proc", "/proc", "proc", linux.MS_NOSUID | linux.MS_NODEV | linux.MS_NOEXEC)
    if os.geteuid():
        # The namespace's powers would let the script write the user's read-only files.
        linux.drop_capabilities()


def unshare(flags: int) -> None:
    """With a user namespace only if need be: without one, root keeps its access to other users' files."""
    user, group = os.geteuid(), os.getegid()
    try:
        linux.call("unshare", flags)
    except PermissionError:
        linux.call("unshare", flags | linux.CLONE_NEWUSER)
    else:
        return
    for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
        with open(f"/proc/self/{name}", "w") as file:
            file.write(text)


def _in_user_namespace() -> bool:
    """Ours, or that of a rootless container."""
    with suppress(FileNotFoundError), open("/proc/self/uid_map") as file:
        return file.read().split() != ["0", "0", str(2**32 - 1)]
    return False
