"""The keeper's answers to the system calls that Landlock cannot judge.

Landlock's network rules know ports, but not addresses or owners, and a run picks its ports as it goes. Its rules for
signals and unix sockets need a newer kernel than most have, and it has none for a file's mode.

A thread could change an argument after it is judged. That takes intent, and the sandbox is for accidents.
"""

from __future__ import annotations

import errno
import os
import socket
import struct

from . import seccomp
from .file_rules import FileRules
from .process_rules import ProcessRules
from .run import Run
from .socket_rules import UNWATCHED, SocketRules

_WAYS_AROUND = ("io_uring_setup", "openat2")
"""Their callers fall back on calls that are judged."""
_HANDLE = struct.Struct("i")


class Supervisor:
    """Made before a fork. The child then calls `submit`, and the parent `take_charge`."""

    def __init__(self, run: Run) -> None:
        self._files = FileRules(run)
        rules: list[FileRules | ProcessRules | SocketRules] = [] if run.network else [SocketRules(run)]
        if run.layer == "landlock":
            rules += [self._files, ProcessRules()]
        self._watches = [*map(seccomp.Watch, _WAYS_AROUND), *(watch for rule in rules for watch in rule.watches)]
        self._judges = {watch.name: rule.judge for rule in rules for watch in rule.watches}
        self._parent, self._child = socket.socketpair()
        self.listener: seccomp.Listener | None = None

    def submit(self) -> None:
        self._parent.close()
        with self._child:
            listener = seccomp.install(self._watches)
            self._child.sendmsg([b"."], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, _HANDLE.pack(listener))], UNWATCHED)
            os.close(listener)

    def take_charge(self) -> None:
        """There is no listener where the child has failed to submit."""
        self._child.close()
        with self._parent:
            for _, _, handle in self._parent.recvmsg(1, socket.CMSG_SPACE(_HANDLE.size))[1]:
                self.listener = seccomp.Listener(_HANDLE.unpack(handle)[0])

    def answer(self) -> None:
        """One call, once the listener is readable."""
        assert self.listener
        if request := self.listener.receive():
            ticket, call = request
            try:
                result = self._judges[call.name](call) if call.name in self._judges else -errno.ENOSYS
            except (OSError, ValueError, OverflowError, struct.error):
                result = -errno.EPERM  # What cannot be read is not let out.
            self.listener.answer(ticket, result)

    def clean_up(self) -> None:
        """Once every process of the run has ended."""
        self._files.clean_up()
