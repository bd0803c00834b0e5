"""The supervisor's rule for processes: a run may signal, renice or pin only its own."""

from __future__ import annotations

import errno
import os
import re

from . import family
from .seccomp import DIFFERS, Call, Watch

_SIGNALS = ("kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo", "pidfd_send_signal")


class ProcessRules:
    watches = (*map(Watch, _SIGNALS), Watch("setpriority"), Watch("sched_setaffinity", 0, DIFFERS, 0))

    def judge(self, call: Call) -> int | None:
        target = _target(call)
        # The run has a session of its own, and so its groups hold no stranger.
        if target == 0 or (call.name == "kill" and call.integer(1) == 0):
            return None
        if target > 0:
            exists, is_own = family.place_of(target) is not None, family.descends(target, os.getpid())
        else:
            exists = target == -1 or any(place.group == -target for place in family.everyone().values())
            is_own = any(place.group == -target for place in family.descendants(os.getpid()).values())
        return None if is_own or not exists else -errno.EPERM


def _target(call: Call) -> int:
    """As `kill` names it: a process, 0 for the caller's own, -1 for all, or a group if less."""
    if call.name == "setpriority":
        kind, who = call.integer(0), call.integer(1)
        return who if kind == os.PRIO_PROCESS else -who if kind == os.PRIO_PGRP else -1
    if call.name == "pidfd_send_signal":
        with open(f"/proc/{call.thread}/fdinfo/{call.integer(0)}") as file:
            found = re.search(r"^Pid:\s*(-?\d+)", file.read(), re.MULTILINE)
        return max(int(found[1]), 0) if found else -1  # It reads -1 once the process has gone.
    return call.integer(0)
