"""Keeps Python's sockets on this machine where there is no network namespace to do it.

An audit hook would be simpler, but it would also run for every frame that the tracer looks at.
"""

from __future__ import annotations

import errno
import os
from typing import Any

from .patching import Function, wrap
from .run import KEEPER, Run
from .servers import Servers


def guard(run: Run, socket: Any) -> None:
    # Among ranks the supervisor lets torch's processes through, so this guard hides the machine's servers too.
    servers = Servers(run.folder, int(os.environ[KEEPER])) if run.among_ranks and KEEPER in os.environ else None

    def refusal(handle: Any, address: Any) -> int:
        if handle.family in (socket.AF_INET, socket.AF_INET6) and isinstance(address, tuple):
            if run.among_ranks and str(address[1]) == os.environ.get("MASTER_PORT"):
                return 0
            if not is_local(address[0]):
                return errno.ENETUNREACH
            protocol = "tcp" if handle.type == socket.SOCK_STREAM else "udp"
            return errno.ECONNREFUSED if servers and not servers.owns_port(protocol, address[1]) else 0
        if servers and handle.family == socket.AF_UNIX and isinstance(address, (str, bytes)):
            name = os.fsdecode(address)
            return 0 if servers.owns_name(name, "" if "\0" in name else os.path.realpath(name)) else errno.ECONNREFUSED
        return 0

    def reach(original: Function, handle: Any, *arguments: Any) -> Any:
        code = refusal(handle, arguments[-1]) if arguments else 0
        if not code:
            return original(handle, *arguments)
        if original.__name__ == "connect_ex":
            return code
        if code == errno.ECONNREFUSED and original.__name__ == "sendto" and isinstance(arguments[-1], tuple):
            return len(arguments[0])  # A datagram that nobody waits for is lost without an error.
        raise OSError(code, "Network is unreachable" if code == errno.ENETUNREACH else os.strerror(code))

    def look_up(original: Function, host: Any, *arguments: Any, **options: Any) -> Any:
        if not (is_local(host) or (run.among_ranks and host == os.environ.get("MASTER_ADDR"))):
            raise socket.gaierror(socket.EAI_AGAIN, "Temporary failure in name resolution")
        return original(host, *arguments, **options)

    for name in ("connect", "connect_ex", "sendto", "sendmsg"):
        if hasattr(socket.socket, name):
            wrap(socket.socket, name, reach)
    for name in ("getaddrinfo", "gethostbyname", "gethostbyname_ex"):
        wrap(socket, name, look_up)


def is_local(host: str | bytes | None) -> bool:
    """Decided without a look-up, and without sending anything."""
    import ipaddress
    import socket

    name = os.fsdecode(host or "localhost").lower()
    try:
        address = ipaddress.ip_address(name.partition("%")[0])
    except ValueError:
        return name.partition(".")[0] in ("localhost", socket.gethostname().lower().partition(".")[0])
    if address.is_loopback or address.is_unspecified:
        return True
    try:
        # Only an address of this machine can be bound.
        with socket.socket(socket.AF_INET if address.version == 4 else socket.AF_INET6) as probe:
            probe.bind((name, 0))
    except OSError:
        return False
    return not address.is_multicast
