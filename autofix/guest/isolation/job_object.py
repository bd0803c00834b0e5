"""A Windows job object: it holds a process and all that descend from it, and they end when its owner does."""

from __future__ import annotations

import ctypes
import struct
import subprocess
import sys
import time
from typing import Any

assert sys.platform == "win32"

_ACCOUNTING, _LIMITS = 1, 9
_KILL_ON_CLOSE, _NO_CRASH_DIALOG = 0x2000, 0x400
_SUSPENDED = 0x4
_LIMITS_BYTES = 144 if sys.maxsize > 2**32 else 112
_FLAGS_AT, _ACCOUNTING_BYTES, _ACTIVE_AT = 16, 48, 40
_PATIENCE_SECONDS = 10.0

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateJobObjectW.restype = ctypes.c_void_p


class JobObject:
    def __init__(self) -> None:
        self._handle = ctypes.c_void_p(_checked(_kernel.CreateJobObjectW(None, None)))
        limits = ctypes.create_string_buffer(_LIMITS_BYTES)
        struct.pack_into("I", limits, _FLAGS_AT, _KILL_ON_CLOSE | _NO_CRASH_DIALOG)
        _checked(_kernel.SetInformationJobObject(self._handle, _LIMITS, limits, len(limits)))

    def start(self, command: list[str], **options: Any) -> subprocess.Popen[bytes]:
        """Suspended until it is inside: a virtual environment's `python` starts a child at once."""
        process = subprocess.Popen(command, creationflags=_SUSPENDED, **options)
        handle = ctypes.c_void_p(process._handle)
        try:
            _checked(_kernel.AssignProcessToJobObject(self._handle, handle))
            if ctypes.WinDLL("ntdll").NtResumeProcess(handle):
                raise OSError("the script's process cannot be resumed")
        except OSError:
            process.kill()
            raise
        return process

    def end(self) -> None:
        """Waits until they are gone, since their open files cannot be removed."""
        _kernel.TerminateJobObject(self._handle, 1)
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while self._active() and time.monotonic() < deadline:
            time.sleep(0.01)

    def _active(self) -> int:
        counts = ctypes.create_string_buffer(_ACCOUNTING_BYTES)
        _kernel.QueryInformationJobObject(self._handle, _ACCOUNTING, counts, len(counts), None)
        return int(struct.unpack_from("I", counts, _ACTIVE_AT)[0])


def _checked(result: int | None) -> int:
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return result
