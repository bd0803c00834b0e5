"""The second layer's guard: the kernel refuses every write outside the run's own folders."""

from __future__ import annotations

import os
import struct

from . import linux
from .run import SHARED_MEMORY, Run

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION, _PATH_BENEATH = 1, 1
_WRITE_FILE = 1 << 1
_REMOVE_AND_MAKE = sum(1 << bit for bit in range(4, 13))
_REMOVE_FILE, _MAKE_FILE = 1 << 5, 1 << 8
_REFER, _TRUNCATE, _REACH_SOCKET = 1 << 13, 1 << 14, 1 << 16
_SCOPE_ABSTRACT_SOCKETS, _SCOPE_SIGNALS = 1, 2


def enter(run: Run) -> None:
    version = linux.call("syscall", _CREATE_RULESET, None, 0, _ASK_VERSION)
    contents = _WRITE_FILE | (_TRUNCATE if version >= 3 else 0)
    writes = contents | _REMOVE_AND_MAKE | (_REFER if version >= 2 else 0)
    # Where the kernel has these rules, they hold with or without the supervisor.
    sockets = _REACH_SOCKET if version >= 9 and not run.has_network else 0
    scopes = _SCOPE_SIGNALS | (0 if run.has_network else _SCOPE_ABSTRACT_SOCKETS) if version >= 6 else 0
    handled = struct.pack("QQQ", writes | sockets, 0, scopes)
    ruleset = linux.call("syscall", _CREATE_RULESET, handled, len(handled), 0)
    # Locks and shared tensors live in /dev/shm, and CUDA names its threads in /proc.
    rules = {"/dev": contents, "/proc": contents, SHARED_MEMORY: contents | _REMOVE_FILE | _MAKE_FILE}
    rules.update(dict.fromkeys((run.folder, *run.writable), writes))
    for folder in filter(os.path.isdir, rules):
        handle = os.open(folder, os.O_PATH)
        linux.call("syscall", _ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", rules[folder], handle), 0)
        os.close(handle)
    linux.prctl(linux.PR_SET_NO_NEW_PRIVS, 1)
    linux.call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
