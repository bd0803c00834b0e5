"""A seccomp filter that holds a system call until another process has answered for it."""

from __future__ import annotations

import errno
import fcntl
import os
import struct
from contextlib import suppress
from typing import Iterable, NamedTuple

from . import linux

EQUALS, HAS_BITS, DIFFERS = "equals", "has bits", "differs"

_ARCHITECTURES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}
"""The column in the table below, and the kernel's name for the calling convention."""
_NUMBERS: dict[str, tuple[int, int | None]] = {
    "chmod": (90, None),
    "chown": (92, None),
    "connect": (42, 203),
    "creat": (85, None),
    "fchmod": (91, 52),
    "fchmodat": (268, 53),
    "fchmodat2": (452, 452),
    "fchown": (93, 55),
    "fchownat": (260, 54),
    "fremovexattr": (199, 16),
    "fsetxattr": (190, 7),
    "futimesat": (261, None),
    "io_uring_setup": (425, 425),
    "ioctl": (16, 29),
    "kill": (62, 129),
    "lchown": (94, None),
    "link": (86, None),
    "linkat": (265, 37),
    "lremovexattr": (198, 15),
    "lsetxattr": (189, 6),
    "mknod": (133, None),
    "mknodat": (259, 33),
    "open": (2, None),
    "openat": (257, 56),
    "openat2": (437, 437),
    "pidfd_send_signal": (424, 424),
    "removexattr": (197, 14),
    "rename": (82, None),
    "renameat": (264, 38),
    "renameat2": (316, 276),
    "rt_sigqueueinfo": (129, 138),
    "rt_tgsigqueueinfo": (297, 240),
    "sched_setaffinity": (203, 122),
    "seccomp": (317, 277),
    "sendmmsg": (307, 269),
    "sendmsg": (46, 211),
    "sendto": (44, 206),
    "setpriority": (141, 140),
    "setxattr": (188, 5),
    "socket": (41, 198),
    "tgkill": (234, 131),
    "tkill": (200, 130),
    "truncate": (76, 45),
    "unlink": (87, None),
    "unlinkat": (263, 35),
    "utime": (132, None),
    "utimensat": (280, 88),
    "utimes": (235, None),
}
_FIRST_UNKNOWN = 463
"""From here on are newer ways to do the same, such as setxattrat. They fail as on an older kernel."""

_LOAD, _RETURN, _IF_EQUAL, _IF_AT_LEAST, _IF_BITS = 0x20, 0x06, 0x15, 0x35, 0x45
_NUMBER_AT, _ARCHITECTURE_AT, _ARGUMENTS_AT = 0, 4, 16
_ALLOW, _ASK, _FAIL = 0x7FFF0000, 0x7FC00000, 0x50000
_SET_FILTER, _KEEP_SPECULATION, _NEW_LISTENER, _KILLABLE_WAIT = 1, 4, 8, 32
_RECEIVE, _SEND, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082104
_GO_ON, _WAKE_ON_THIS_CORE = 1, 1
_REQUEST, _RESPONSE = struct.Struct("=QI4xi12x6Q"), struct.Struct("=QqiI")
_LONGEST_PATH = 4096


class Watch(NamedTuple):
    """A call to hold: always, or if the low half of an argument passes a test."""

    name: str
    argument: int = 0
    test: str = ""
    value: int = 0


class Call(NamedTuple):
    name: str
    thread: int
    arguments: tuple[int, ...]

    def integer(self, position: int) -> int:
        """An argument of C's type `int`."""
        return (self.arguments[position] + 2**31) % 2**32 - 2**31

    def read(self, address: int, size: int) -> bytes:
        """The caller's memory, as far as it is mapped."""
        memory = os.open(f"/proc/{self.thread}/mem", os.O_RDONLY)
        try:
            return os.pread(memory, size, address)
        finally:
            os.close(memory)

    def text(self, position: int) -> str:
        address = self.arguments[position]
        return os.fsdecode(self.read(address, _LONGEST_PATH).partition(b"\0")[0]) if address else ""

    def locate(self, name: str, folder: int = -1, follow: bool = True) -> str:
        """The real path of a name as the caller means it. A negative `folder` is its working folder."""
        own = f"/proc/{self.thread}"
        path = os.path.join(f"{own}/cwd" if folder < 0 else f"{own}/fd/{folder}", name)
        for alias, meaning in (("/proc/self/", "/"), ("/proc/thread-self/", "/"), ("/dev/fd/", "/fd/")):
            if path.startswith(alias):
                path = own + meaning + path[len(alias) :]
        if follow:
            return os.path.realpath(path)
        parent, last = os.path.split(path)
        return os.path.normpath(os.path.join(os.path.realpath(parent), last))


def install(watches: Iterable[Watch]) -> int:
    """Filter this process and all that it starts. Returns the descriptor for a `Listener`."""
    numbers, architecture = _for_this_machine()
    unknown = (_RETURN, 0, 0, _FAIL | errno.ENOSYS)
    program = [(_LOAD, 0, 0, _ARCHITECTURE_AT), (_IF_EQUAL, 1, 0, architecture), unknown]
    program += [(_LOAD, 0, 0, _NUMBER_AT), (_IF_AT_LEAST, 0, 1, _FIRST_UNKNOWN), unknown]
    for watch in watches:
        if watch.name in numbers:
            body = [*_condition(watch), (_RETURN, 0, 0, _ASK)]
            program += [(_LOAD, 0, 0, _NUMBER_AT), (_IF_EQUAL, 0, len(body), numbers[watch.name]), *body]
    program.append((_RETURN, 0, 0, _ALLOW))
    code = linux.Buffer(b"".join(struct.pack("HBBI", *instruction) for instruction in program))
    header = struct.pack("HP", len(program), code.address)
    linux.prctl(linux.PR_SET_NO_NEW_PRIVS, 1)
    flags = _NEW_LISTENER | _KEEP_SPECULATION
    with suppress(OSError):  # Linux 5.19 and newer
        return linux.call("syscall", numbers["seccomp"], _SET_FILTER, flags | _KILLABLE_WAIT, header)
    return linux.call("syscall", numbers["seccomp"], _SET_FILTER, flags, header)


def _condition(watch: Watch) -> list[tuple[int, int, int, int]]:
    """Instructions that skip the next one unless the test holds."""
    jumps = {EQUALS: (_IF_EQUAL, 0, 1), DIFFERS: (_IF_EQUAL, 1, 0), HAS_BITS: (_IF_BITS, 0, 1)}
    return [(_LOAD, 0, 0, _ARGUMENTS_AT + 8 * watch.argument), (*jumps[watch.test], watch.value)] if watch.test else []


def _for_this_machine() -> tuple[dict[str, int], int]:
    machine = os.uname().machine
    if machine not in _ARCHITECTURES or struct.calcsize("P") != 8:
        raise OSError(errno.ENOSYS, f"the system calls of this processor ({machine}) are not known")
    column, architecture = _ARCHITECTURES[machine]
    return {name: number for name, row in _NUMBERS.items() if (number := row[column]) is not None}, architecture


class Listener:
    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self._names = {number: name for name, number in _for_this_machine()[0].items()}
        with suppress(OSError):  # Linux 6.6 and newer
            fcntl.ioctl(descriptor, _SET_FLAGS, _WAKE_ON_THIS_CORE)

    def receive(self) -> tuple[int, Call] | None:
        """A ticket and its call, or None where the caller has given up."""
        request = bytearray(_REQUEST.size)
        try:
            fcntl.ioctl(self.descriptor, _RECEIVE, request)
        except (FileNotFoundError, InterruptedError):
            return None
        ticket, thread, number, *arguments = _REQUEST.unpack(request)
        return ticket, Call(self._names[number], thread, tuple(arguments))

    def answer(self, ticket: int, result: int | None) -> None:
        """None lets the call go on. Otherwise it is not made, and returns this: an error's number if negative."""
        fields = (0, 0, _GO_ON) if result is None else (max(result, 0), min(result, 0), 0)
        while True:
            with suppress(InterruptedError):
                with suppress(FileNotFoundError):
                    fcntl.ioctl(self.descriptor, _SEND, _RESPONSE.pack(ticket, *fields))
                return
