"""The keeper outside Linux: a new interpreter for the script, and standard input as the lifeline."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any, Callable

from .hooks import first_environment
from .run import SETUP_FAILED, Run, entry_point

_KILLED = -9


def keep(folder: str, stdin: str = "") -> None:
    run = Run.read(folder)
    command = entry_point(sys.executable, "script:main", folder)
    if run.layer == "seatbelt":
        command = entry_point(sys.executable, "seatbelt:start", folder, *command, flags=("-I", "-S", "-B"))
    try:
        script, end_tree = _start(
            command, stdin=int(stdin) if stdin else subprocess.DEVNULL, env=first_environment(run), cwd=run.cwd
        )
    except OSError as error:
        print(f"{SETUP_FAILED}: {error}.", file=sys.stderr, flush=True)
        return _report(run, 1, stopped=False)
    stopped = threading.Event()

    def watch_lifeline() -> None:
        os.read(0, 1)
        stopped.set()
        end_tree()

    threading.Thread(target=watch_lifeline, daemon=True).start()
    status = script.wait()
    was_stopped = stopped.is_set()
    end_tree()
    _report(run, _KILLED if was_stopped else status, was_stopped)


def _start(command: list[str], **options: Any) -> tuple[subprocess.Popen[bytes], Callable[[], None]]:
    """The process, and the way to end it with its descendants."""
    if sys.platform == "win32":
        from .job_object import JobObject

        job = JobObject()
        return job.start(command, **options), job.end
    script = subprocess.Popen(command, start_new_session=True, **options)

    def end_group() -> None:
        with suppress(OSError):
            os.killpg(script.pid, signal.SIGKILL)

    return script, end_group


def _report(run: Run, status: int, stopped: bool) -> None:
    with suppress(OSError), open(run.part("exit"), "w") as file:
        file.write(f"{status} {stopped:d}\n")
    os._exit(0)
