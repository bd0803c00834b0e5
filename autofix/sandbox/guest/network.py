"""Keeps Python's sockets on this machine where there is no network namespace to do it.

An audit hook would be simpler, but it would also run for every frame that the tracer looks at.
"""

from __future__ import annotations

import errno
import os
from typing import Any

from .patching import Function, wrap


def guard(socket: Any) -> None:
    def reach(original: Function, handle: Any, *arguments: Any) -> Any:
        address = arguments[-1] if arguments else None
        if (
            handle.family in (socket.AF_INET, socket.AF_INET6)
            and isinstance(address, tuple)
            and not is_local(address[0])
        ):
            if original.__name__ == "connect_ex":
                return errno.ENETUNREACH
            raise OSError(errno.ENETUNREACH, "Network is unreachable")
        return original(handle, *arguments)

    def look_up(original: Function, host: Any, *arguments: Any, **options: Any) -> Any:
        if not is_local(host):
            raise socket.gaierror(socket.EAI_AGAIN, "Temporary failure in name resolution")
        return original(host, *arguments, **options)

    for name in ("connect", "connect_ex", "sendto"):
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
