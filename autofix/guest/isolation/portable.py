"""The keeper outside Linux: a new interpreter for the script, and standard input as the lifeline."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress

from .hooks import first_environment
from .run import Run, entry_point


def keep(folder: str, stdin: str = "") -> None:
    run = Run.read(folder)
    script = subprocess.Popen(
        entry_point(sys.executable, "script:main", folder),
        stdin=int(stdin) if stdin else subprocess.DEVNULL,
        env=first_environment(run),
        start_new_session=True,
    )
    stopped = threading.Event()

    def watch_lifeline() -> None:
        os.read(0, 1)
        stopped.set()
        _end_tree(script.pid)

    threading.Thread(target=watch_lifeline, daemon=True).start()
    status = script.wait()
    _end_tree(script.pid)
    with suppress(OSError), open(run.part("exit"), "w") as file:
        file.write(f"{status} {stopped.is_set():d}\n")
    os._exit(0)


def _end_tree(script: int) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/T", "/F", "/PID", str(script)], capture_output=True, check=False)
    else:
        with suppress(OSError):
            os.killpg(script, signal.SIGKILL)
