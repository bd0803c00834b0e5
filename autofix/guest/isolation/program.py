"""Runs a command that is not just Python, such as a shell script, and tells what its exit status would hide."""

from __future__ import annotations

import os
import shlex
import sys
import time
from contextlib import suppress
from typing import Iterator

from . import family, lost_facts, roll
from .run import KEEPER, Run, split_variables

_POLL_SECONDS = 0.2
"""Importing torch takes longer, so no process that uses it is missed."""
_GRACE_SECONDS = 3.0
"""How long a process that is left in the background has to begin importing torch."""
_NOT_STARTED, _SIGNALLED = 127, 128


def supervise(run: Run) -> int:
    """The status of the command, or 1 if it went on after one of its Pythons had failed."""
    import subprocess

    variables, words = split_variables(run.command)
    try:
        command = subprocess.Popen(words, env={**os.environ, **variables, roll.DIRECT: "1"})
    except OSError as error:
        print(f"{words[0]} cannot be started: {error.strerror}.", file=sys.stderr)
        return _NOT_STARTED
    watch = _Watch(run)
    while command.poll() is None and not roll.is_over(run):
        watch.look()
        with suppress(subprocess.TimeoutExpired):
            command.wait(_POLL_SECONDS)
    # As after `nohup python train.py &`.
    deadline = time.monotonic() + _GRACE_SECONDS
    while not command.returncode and not roll.is_over(run):
        others = watch.look()
        if any(others.values()):
            deadline = time.monotonic() + _GRACE_SECONDS
        if not others or time.monotonic() > deadline:
            break
        time.sleep(_POLL_SECONDS)
    failures = list(_failures(run))
    for ending in failures:
        _tell(ending, is_swallowed=not command.returncode)
    status = command.returncode or int(bool(failures))
    return status if status >= 0 else _SIGNALLED - status


class _Watch:
    """Finds the processes that use torch and have not joined the run. Linux only."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._told: set[int] = set()

    def look(self) -> dict[int, bool]:
        """The run's other processes, and whether each has loaded torch."""
        found = {}
        for process in family.descendants(int(os.environ[KEEPER])) if KEEPER in os.environ else ():
            maps = _about(process, "maps")
            if maps and process != os.getpid():
                found[process] = b"/libtorch_python" in maps
                if found[process] and process not in self._told and not self._has_joined(maps):
                    self._tell_of(process)
        return found

    def _has_joined(self, maps: bytes) -> bool:
        return os.fsencode(os.path.join(os.path.basename(self._run.folder), roll.MARK)) in maps

    def _tell_of(self, process: int) -> None:
        self._told.add(process)
        # Without the script's arguments, which a trace file does not hold.
        words = os.fsdecode(_about(process, "cmdline")).split("\0")
        script = next((word for word in words[1:] if word.endswith(".py")), words[0])
        lost_facts.or_give_up(self._run, roll.write_fact, self._run, "untraced", name=os.path.basename(script))


def _about(process: int, name: str) -> bytes:
    """Empty for a process that has ended."""
    with suppress(OSError), open(f"/proc/{process}/{name}", "rb") as file:
        return file.read()
    return b""


def _failures(run: Run) -> Iterator[roll.Ending]:
    """Not the probes, such as `python -c "import apex" || ...`, nor a server that the command kills when it is done."""
    turns = roll.turns(run)
    last = turns[max(turns)] if turns else set()
    for ending in roll.endings(run):
        if ending.status == 0:
            continue
        is_script = ending.command[:1] != ["-c"]
        has_failed = ending.status is not None and is_script and (ending.error or ending.process in last)
        if has_failed or roll.has_trained(run, ending.process):
            yield ending


def _tell(ending: roll.Ending, is_swallowed: bool) -> None:
    if ending.stderr != os.fstat(2).st_ino:  # it went into a log
        print(ending.error, end="", file=sys.stderr)
    if is_swallowed:
        how = "was killed" if ending.status is None else f"exited with {ending.status}"
        print(f"`python {shlex.join(ending.command)}` {how}, which the command did not pass on.", file=sys.stderr)
