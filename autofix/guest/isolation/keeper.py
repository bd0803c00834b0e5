"""The process that confines a run, watches it, and ends whatever it leaves behind. Linux only.

It holds one end of the lifeline, a socket to the host. The host's end closes when it stops the run or dies.
"""

from __future__ import annotations

import os
import select
import signal
import socket
import sys
from contextlib import suppress

from . import family, foreign, landlock, linux, namespaces
from .cleanup import forget_openmp
from .run import KEEPER, SETUP_FAILED, Run
from .supervisor import Supervisor


def confine(run: Run, foreign_paths: dict[str, int]) -> None:
    if run.layer == "overlay":
        namespaces.enter(run, foreign_paths)
    elif run.layer == "landlock":
        landlock.enter(run)


def trial(folder: str) -> None:
    """Overwrite the file that the command names. The host then looks whether the real one is unharmed."""
    run = Run.read(folder)
    confine(run, foreign.find(run))
    try:
        with open(run.command[0], "w") as file:
            file.write("overwritten")
    except PermissionError:
        print("refused")
    else:
        print("written")


def supervised_trial(folder: str) -> None:
    """A connection of the run's own must pass, and a change of mode to the file that the command names must not."""
    run = Run.read(folder)
    lifeline, _other_end = os.pipe()
    supervisor = Supervisor(run)
    if child := os.fork():
        supervisor.take_charge()
        _watch(child, lifeline, supervisor)
        return
    supervisor.submit()
    with socket.socket(socket.AF_UNIX) as server, socket.socket(socket.AF_UNIX) as client:
        server.bind("")
        server.listen()
        client.connect(server.getsockname())
    try:
        os.chmod(run.command[0], 0o600)
    except PermissionError:
        print("refused")


def keep(run: Run, foreign_paths: dict[str, int], lifeline: int) -> None:
    """Returns only in the process that is to run the script."""
    forget_openmp()
    try:
        confine(run, foreign_paths)
        linux.prctl(linux.PR_SET_CHILD_SUBREAPER, 1)
        supervisor = Supervisor(run) if run.supervised else None
        script = os.fork()
    except (OSError, RuntimeError) as error:
        print(f"{SETUP_FAILED}: {error}.", file=sys.stderr)
        _report(lifeline, os.EX_SOFTWARE, stopped=False)
        return
    if script == 0:
        os.close(lifeline)
        os.environ[KEEPER] = str(os.getppid())
        # Without a terminal, getpass and the like cannot reach the user's either.
        os.setsid()
        linux.prctl(linux.PR_SET_PDEATHSIG, signal.SIGKILL)
        try:
            if supervisor:
                supervisor.submit()
        except OSError as error:
            print(f"{SETUP_FAILED}: {error}.", file=sys.stderr)
            os._exit(os.EX_SOFTWARE)
        return
    if supervisor:
        supervisor.take_charge()
    status = _watch(script, lifeline, supervisor)
    end_children()
    if supervisor:
        supervisor.clean_up()
    _report(lifeline, -signal.SIGKILL if status is None else status, stopped=status is None)


def _report(lifeline: int, status: int, stopped: bool) -> None:
    # The host reads the output to its end, and need not wait for this large process to be torn down.
    os.closerange(1, 3)
    with suppress(OSError):
        os.write(lifeline, b"%d %d\n" % (status, stopped))
    os._exit(0)


def _watch(script: int, lifeline: int, supervisor: Supervisor | None) -> int | None:
    """The script's exit status, or None where the lifeline closes first."""
    woken, wake = os.pipe2(os.O_NONBLOCK)
    signal.set_wakeup_fd(wake)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    events = select.poll()
    events.register(woken, select.POLLIN)
    events.register(lifeline, select.POLLIN)
    listener = supervisor.listener.descriptor if supervisor and supervisor.listener else -1
    if listener >= 0:
        events.register(listener, select.POLLIN)
    while True:
        child, status = os.waitpid(-1, os.WNOHANG)
        if child == script:
            return -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
        if child == 0:
            ready = dict(events.poll())
            if woken in ready:
                os.read(woken, 4096)
            elif lifeline in ready:
                return None
            elif supervisor and ready[listener] & select.POLLIN:
                supervisor.answer()


def end_children() -> None:
    """Kill this process's children until none is left. As a subreaper, it inherits theirs in turn."""
    with suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            children = [child for child, place in family.everyone().items() if place.parent == os.getpid()]
            for child in children:
                os.kill(child, signal.SIGKILL)
            for child in children:
                os.waitpid(child, 0)
