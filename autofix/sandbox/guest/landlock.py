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
_REFER, _TRUNCATE = 1 << 13, 1 << 14


def enter(run: Run) -> None:
    version = linux.call("syscall", _CREATE_RULESET, None, 0, _ASK_VERSION)
    contents = _WRITE_FILE | (_TRUNCATE if version >= 3 else 0)
    writes = contents | _REMOVE_AND_MAKE | (_REFER if version >= 2 else 0)
    ruleset = linux.call("syscall", _CREATE_RULESET, struct.pack("Q", writes), 8, 0)
    # Locks and shared tensors live in /dev/shm, and CUDA names its threads in /proc.
    rules = {"/dev": contents, "/proc": contents, **dict.fromkeys((SHARED_MEMORY, run.folder, *run.writable), writes)}
    for folder in filter(os.path.isdir, rules):
        handle = os.open(folder, os.O_PATH)
        linux.call("syscall", _ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", rules[folder], handle), 0)
        os.close(handle)
    linux.prctl(linux.PR_SET_NO_NEW_PRIVS, 1)
    linux.call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
