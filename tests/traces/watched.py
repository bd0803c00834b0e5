"""Runs a program under `autofix.watch()` in a fork of an interpreter that has imported torch already."""

import multiprocessing
import os
import runpy
import sys
import tempfile
from pathlib import Path

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["torch", "torch._dynamo"])


def watched(folder, *command, watch=True, hurried=False):
    """Its exit code, output and error output. `hurried` has the watch save time from the start, as late in a job."""
    with tempfile.TemporaryDirectory() as streams:
        process = _FORKS.Process(target=_run, args=(str(folder), command, streams, watch, hurried))
        process.start()
        process.join(240)
        process.kill()
        return process.exitcode, *(Path(streams, name).read_text() for name in "12")


def _run(folder, command, streams, watch, hurried):
    for number in (1, 2):
        os.dup2(os.open(Path(streams, str(number)), os.O_WRONLY | os.O_CREAT), number)
    os.chdir(folder)
    sys.argv, sys.path[0] = list(command), folder
    if watch:
        import autofix

        autofix.watch()
    if hurried:
        from autofix.guest.live import origins

        origins._OPENING_TICKS, origins._NEW_FOR_TICKS, origins._SHARE = 0, 0, 0
    try:
        runpy.run_path(os.path.abspath(command[0]), run_name="__main__")
    except Exception:
        sys.excepthook(*sys.exc_info())
        sys.exit(1)
