"""The supervisor's rule for sockets: a run reaches its own, and no others."""

from __future__ import annotations

import errno
import os
import socket
import struct

from .network import is_local
from .run import Run
from .seccomp import DIFFERS, EQUALS, Call, Watch
from .servers import Servers, plain

UNWATCHED = socket.MSG_DONTROUTE | socket.MSG_EOR | socket.MSG_NOSIGNAL
"""The flags of the one message that is sent before anyone can answer: that which hands over the listener."""

_MESSAGE = struct.Struct("=QI52x")
"""An mmsghdr, which starts with a msghdr, which starts with the address and its length."""
_MOST_MESSAGES, _LONGEST_ADDRESS = 1024, 128


class SocketRules:
    watches = (
        Watch("connect"),
        Watch("sendto", 5, DIFFERS, 0),
        Watch("sendmsg", 2, DIFFERS, UNWATCHED),
        Watch("sendmmsg"),
        Watch("socket", 0, EQUALS, socket.AF_PACKET),
    )

    def __init__(self, run: Run) -> None:
        self._among_ranks = run.among_ranks
        self._servers = Servers(run.folder, os.getpid())

    def judge(self, call: Call) -> int | None:
        if call.name == "socket":
            return -errno.EPERM
        for pointer, length in _destinations(call):
            if pointer and length:
                refusal = self._refusal(call, call.read(pointer, min(length, _LONGEST_ADDRESS)))
                if refusal is not None and not (self._among_ranks and _has_torch(call.thread)):
                    return refusal
        return None

    def _refusal(self, call: Call, address: bytes) -> int | None:
        kind = os.getxattr(f"/proc/{call.thread}/fd/{call.integer(0)}", "system.sockprotoname").decode()
        (family,) = struct.unpack_from("=H", address)
        if kind.startswith("NETLINK") or (family == socket.AF_UNSPEC and call.name == "connect"):
            return None  # A question to the kernel, or the end of a connection.
        if family == socket.AF_UNIX:
            return self._unix(call, os.fsdecode(address[2:]))
        if family not in (socket.AF_INET, socket.AF_INET6):
            return -errno.ENETUNREACH
        protocol = "tcp" if "TCP" in kind else "udp" if kind.startswith("UDP") else ""
        host = plain(address[4:8] if family == socket.AF_INET else address[8:24])
        if not (protocol and is_local(socket.inet_ntop(socket.AF_INET if len(host) == 4 else socket.AF_INET6, host))):
            return -errno.ENETUNREACH
        if self._servers.owns_port(protocol, int.from_bytes(address[2:4], "big"), host):
            return None
        # A datagram that nobody waits for is lost without an error.
        return call.arguments[2] if (protocol, call.name) == ("udp", "sendto") else -errno.ECONNREFUSED

    def _unix(self, call: Call, name: str) -> int | None:
        path = ""
        if not name.startswith("\0"):
            name = name.partition("\0")[0]
            path = call.locate(name)
            if not os.path.exists(path):
                return -errno.ENOENT
        return None if self._servers.owns_name(name, path) else -errno.ECONNREFUSED


def _destinations(call: Call) -> list[tuple[int, int]]:
    """Where each address lies in the caller's memory, and its length."""
    if call.name == "connect":
        return [(call.arguments[1], call.integer(2))]
    if call.name == "sendto":
        return [(call.arguments[4], call.integer(5))]
    size = _MESSAGE.size * (1 if call.name == "sendmsg" else min(call.integer(2), _MOST_MESSAGES))
    return list(_MESSAGE.iter_unpack(call.read(call.arguments[1], size).ljust(size, b"\0")))


def _has_torch(thread: int) -> bool:
    """Ranks meet in torch's native code. Python's sockets in the same process have a guard of their own."""
    with open(f"/proc/{thread}/maps", "rb") as maps:
        return any(b"/libtorch" in line for line in maps)
