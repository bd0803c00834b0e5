"""The fork server: imports torch once, then forks a keeper for each run that the host asks for."""

from __future__ import annotations

import array
import gc
import importlib
import io
import json
import os
import platform
import signal
import socket
import sys
import tempfile
import weakref
from contextlib import suppress

from . import hooks, script
from .cleanup import forget_openmp, remove_tree
from .fresh import needs_fresh_process
from .run import LOADED, Run, entry_point


def describe(purpose: str) -> dict[str, str]:
    """Import torch, and say which versions these are or why it failed. A program's Pythons import their own."""
    if purpose == "program":
        return {"python": platform.python_version(), "torch": ""}
    try:
        hooks.tracer().preload()
    except Exception as error:
        return {"error": f"{type(error).__name__}: {error}"}
    return {"python": platform.python_version(), "torch": str(sys.modules["torch"].__version__)}


def greet(purpose: str) -> None:
    """All that is left of the server where there are no forks."""
    print("\n" + json.dumps(describe(purpose)))


def serve(scratch: str, layer: str, descriptor: str, purpose: str) -> None:
    from . import foreign, keeper, linux

    control = socket.socket(fileno=int(descriptor))
    hooks.prepare(redirected=layer != "overlay")
    greeting = _preload(scratch, purpose)
    linux.prctl(linux.PR_SET_CHILD_SUBREAPER, 1)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    foreign_paths: dict[str, int] = {}
    sandbox = ""
    with suppress(ConnectionError):
        control.sendall(json.dumps(greeting).encode())
    while request := _receive(control):
        run, (lifeline, *streams) = request
        if sandbox != os.path.dirname(run.folder):  # a server that is kept serves one after another
            sandbox = os.path.dirname(run.folder)
            foreign_paths = foreign.find(run) if layer == "overlay" else {}
        if os.fork() == 0:
            control.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            for target, source in enumerate(streams):
                os.dup2(source, target)
                os.close(source)
            os.chdir(run.cwd)
            fresh = needs_fresh_process(run)
            keeper.keep(run, foreign_paths, lifeline)
            _become_script(run, fresh or (layer == "overlay" and run.needs_shadow))
        for handle in (lifeline, *streams):
            os.close(handle)
    # The host has died: when it closes in good order it kills the server and cleans up itself.
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    keeper.end_children()
    remove_tree(scratch)
    os._exit(0)


def _preload(scratch: str, purpose: str) -> dict[str, str]:
    # Importing torch makes a cache folder, and the server is not confined.
    tempfile.tempdir = scratch
    gc.disable()  # the import makes little garbage, and looking for it takes a tenth of its time
    greeting = describe(purpose)
    tempfile.tempdir = None
    for name in [name for name, value in os.environ.items() if value.startswith(scratch)]:
        del os.environ[name]
    # Every run would otherwise spend its last moments on unregistering torch's operators.
    for finalizer in list(getattr(weakref.finalize, "_registry", ())):
        finalizer.atexit = False
    if purpose == "kept":
        files = [vars(module).get("__file__") for module in list(sys.modules.values()) if hasattr(module, "__dict__")]
        with open(os.path.join(scratch, LOADED), "w", encoding="utf-8") as file:
            json.dump([path for path in (*sys.path, *files) if isinstance(path, str)], file)
    forget_openmp()
    gc.freeze()
    gc.enable()
    return greeting


def _receive(control: socket.socket) -> tuple[Run, list[int]] | None:
    handles = array.array("i")
    try:
        folder, extras, _, _ = control.recvmsg(65536, socket.CMSG_SPACE(4 * handles.itemsize))
    except ConnectionError:
        return None
    if not folder:
        return None
    handles.frombytes(extras[0][2])
    return Run.read(os.fsdecode(folder)), list(handles)


def _reopen_input() -> None:
    """The server's object remembers the position and the nature of its own input."""
    old = sys.stdin
    raw = io.FileIO(0, closefd=False)
    raw.name = "<stdin>"
    new = io.TextIOWrapper(io.BufferedReader(raw), old.encoding, old.errors, newline="\n")
    vars(new)["mode"] = "r"
    vars(sys).update(stdin=new, __stdin__=new)


def _become_script(run: Run, fresh: bool) -> None:
    os.environ.update(hooks.first_environment(run), PWD=run.cwd)
    if fresh:
        forget_openmp()
        os.execv(sys.executable, entry_point(sys.executable, "script:main", run.folder))
    _reopen_input()
    hooks.activate(run)
    importlib.invalidate_caches()
    script.execute(run)
