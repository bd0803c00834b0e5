"""The Pythons of a run whose command is another program, such as a shell: when each had its turn, and how it ended.

A plan counts backward calls, so it fits only one training. Processes that hold torch at the same time share a *turn*.
A run passes over the turns before `Run.turn`, and is over when another one follows a turn that has shown something.
"""

from __future__ import annotations

import atexit
import json
import os
import re
import sys
import time
from typing import Any, NamedTuple, NoReturn

from .patching import Function, real, wrap
from .run import Run

DIRECT = "_AUTOFIX_DIRECT"
"""Set for a Python that the program starts itself, with no other Python in between."""
MARK = "run.json"
"""The file that is mapped into every process that has joined the run. A fork keeps it, and an `exec` does not."""
_TURN = "_AUTOFIX_TURN"
_NEXT = "next"
_TRAINS = re.compile(rb'^\{"fact": "(?:backward|update|fault|hint)"', re.MULTILINE)
# Later runs are given these seeds again, in order, so they must all be one process's.
_SEEDS = re.compile(rb'^\{"fact": "seed"', re.MULTILINE)

_mapped: object = None
_signed_in = 0


class Ending(NamedTuple):
    process: int
    command: list[str]
    status: int | None = None
    """None while it runs, and after a signal has ended it."""
    error: str = ""
    """The traceback of an exception that nothing caught."""
    stderr: int = 0
    """The inode of its standard error."""


def join(run: Run) -> None:
    import mmap

    global _mapped
    with real.open_file(run.part(MARK), "rb") as file:
        _mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def sign_in(run: Run, command: list[str]) -> None:
    """From now on, the way in which this process ends is written down."""
    global _signed_in
    if _signed_in == os.getpid():
        return
    _signed_in = process = os.getpid()
    stderr = os.fstat(2).st_ino if sys.stderr else 0

    def write(status: int | None, error: str = "") -> None:
        if os.getpid() == process:
            _write(_entry(run, f"{process}.ending"), json.dumps(Ending(process, command, status, error, stderr)))

    def leave(exit: Function, status: int) -> None:
        write(status, _last_error() if status else "")
        exit(status)

    def at_exit() -> None:
        # A test runner leaves a caught error in the same place.
        traceback = getattr(sys, "last_traceback", None)
        is_uncaught = traceback is not None and traceback.tb_frame.f_back is None
        write(int(is_uncaught), _last_error() if is_uncaught else "")

    write(None)
    wrap(os, "_exit", leave)
    atexit.register(at_exit)


def is_early(run: Run) -> bool:
    """Whether this process has, or would have, one of the turns that the run passes over."""
    return run.is_program and _own_turn(run) < run.turn


def take_turn(run: Run) -> None:
    """Called once torch is imported. In the turn after the run's last, it does not return."""
    if _TURN in os.environ:
        return
    turn = _own_turn(run)
    if turn > run.turn and turn > max(turns(run), default=-1) and _shows(run, "", _TRAINS, _SEEDS):
        _wait_for_the_end(run, turn)
    sign_in(run, sys.argv)
    _write(_entry(run, f"{turn}-{os.getpid()}.turn"), "")
    os.environ[_TURN] = str(turn)


def turns(run: Run) -> dict[int, set[int]]:
    """The processes of each turn, without their descendants."""
    found: dict[int, set[int]] = {}
    for name in _names(run, ".turn"):
        turn, process = map(int, name[: -len(".turn")].split("-"))
        found.setdefault(turn, set()).add(process)
    return found


def endings(run: Run) -> list[Ending]:
    return [Ending(*json.loads(_read(_entry(run, name)))) for name in _names(run, ".ending")]


def has_trained(run: Run, process: int) -> bool:
    return _shows(run, f"{process}-", _TRAINS)


def is_over(run: Run) -> bool:
    return bool(_names(run, _NEXT))


def write_fact(run: Run, fact: str, **fields: Any) -> None:
    with real.open_file(os.path.join(run.part("facts"), "program.jsonl"), "a", encoding="utf-8") as file:
        file.write(json.dumps({"fact": fact, **fields}) + "\n")


def _own_turn(run: Run) -> int:
    if _TURN in os.environ:
        return int(os.environ[_TURN])
    taken = turns(run)
    last = max(taken, default=-1)
    running = {ending.process for ending in endings(run) if ending.status is None}
    return last if running & taken.get(last, set()) else last + 1


def _wait_for_the_end(run: Run, turn: int) -> NoReturn:
    write_fact(run, "next-turn", turn=turn, name=os.path.basename(sys.argv[0]))
    _write(_entry(run, _NEXT), "")
    while True:
        time.sleep(60)


def _shows(run: Run, prefix: str, *facts: re.Pattern[bytes]) -> bool:
    folder = run.part("facts")
    names = (name for name in real.listdir(folder) if name.startswith(prefix))
    contents = (_read(os.path.join(folder, name)) for name in names if name.endswith(".jsonl"))
    return any(fact.search(content) for content in contents for fact in facts)


def _last_error() -> str:
    if getattr(sys, "last_value", None) is None:
        return ""
    import traceback

    return "".join(traceback.format_exception(sys.last_type, sys.last_value, sys.last_traceback))


def _entry(run: Run, name: str) -> str:
    return os.path.join(run.part("roll"), name)


def _names(run: Run, suffix: str) -> list[str]:
    return sorted(name for name in real.listdir(run.part("roll")) if name.endswith(suffix))


def _read(path: str) -> bytes:
    with real.open_file(path, "rb") as file:
        return bytes(file.read())


def _write(path: str, text: str) -> None:
    """Whole or not at all, since other processes read it."""
    draft = f"{path}.{os.getpid()}"
    with real.open_file(draft, "w", encoding="utf-8") as file:
        file.write(text)
    real.replace(draft, path)
