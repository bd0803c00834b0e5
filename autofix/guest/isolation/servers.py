"""Whether a socket address leads to a process of the run. Linux only."""

from __future__ import annotations

import os
import struct
from contextlib import suppress
from typing import Iterator

from . import family
from .run import within

_LISTENING = "0A"
_MAPPED = bytes(10) + b"\xff\xff"


def plain(address: bytes) -> bytes:
    """An IPv4 address that is written as IPv6, in its own four bytes."""
    return address[len(_MAPPED) :] if address.startswith(_MAPPED) else address


class Servers:
    def __init__(self, folder: str, keeper: int) -> None:
        self._folder, self._keeper = folder, keeper
        self._held: set[int] = set()

    def owns_port(self, protocol: str, port: int, address: bytes = b"") -> bool:
        """Whether something waits on this `tcp` or `udp` port of this machine, and all that does is the run's."""
        waiting = [
            inode
            for its_address, its_port, inode in _waiting(protocol)
            if its_port == port and (its_address == address or not any(its_address) or not any(address))
        ]
        return bool(waiting) and all(map(self._holds, waiting))

    def owns_name(self, name: str, path: str) -> bool:
        """The same for a unix socket: `name` as the caller gave it, and its real path unless it is abstract."""
        if within(path, self._folder):
            return True
        names = {os.fsencode(name).replace(b"\0", b"@"), os.fsencode(path)}
        with open("/proc/net/unix", "rb") as table:
            rows = [line.rstrip(b"\n").split(maxsplit=7) for line in table]
        return any(self._holds(int(row[6])) for row in rows[1:] if len(row) == 8 and row[7] in names)

    def _holds(self, inode: int) -> bool:
        if inode not in self._held:
            self._held = {each for process in family.descendants(self._keeper) for each in _sockets_of(process)}
        return inode in self._held


def _waiting(protocol: str) -> Iterator[tuple[bytes, int, int]]:
    """The address, port and inode of each socket that a stranger could reach."""
    for name in (protocol, f"{protocol}6"):
        with suppress(FileNotFoundError), open(f"/proc/net/{name}") as table:
            next(table)
            for row in map(str.split, table):
                if protocol == "tcp" and row[3] != _LISTENING:
                    break  # Those that listen come first, and the rest is slow to list.
                host, port = row[1].split(":")
                address = b"".join(struct.pack("=I", int(host[at : at + 8], 16)) for at in range(0, len(host), 8))
                yield plain(address), int(port, 16), int(row[9])


def _sockets_of(process: int) -> Iterator[int]:
    with suppress(OSError):
        for number in os.listdir(f"/proc/{process}/fd"):
            with suppress(OSError):
                target = os.readlink(f"/proc/{process}/fd/{number}")
                if target.startswith("socket:["):
                    yield int(target[len("socket:[") : -1])
