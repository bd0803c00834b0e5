"""Runs the command in this process as `python` would, and ends the process."""

from __future__ import annotations

import atexit
import builtins
import gc
import io
import os
import pkgutil
import runpy
import signal
import sys
from contextlib import suppress
from importlib.machinery import SourceFileLoader, SourcelessFileLoader
from types import ModuleType
from typing import NoReturn

from . import hooks, program, roll
from .cleanup import forget_openmp
from .run import Run

_FLUSH_FAILED = 120


def main(folder: str) -> None:
    execute(Run.read(folder))


def child(folder: str, *command: str) -> None:
    run = Run.read(folder)
    is_direct = os.environ.pop(roll.DIRECT, None) is not None
    if is_direct:
        roll.sign_in(run, list(command))
    _execute(list(command), is_main=is_direct, keeps_files=True)


def execute(run: Run) -> NoReturn:
    if run.is_program:
        _exit(program.supervise(run), interrupted=False)
    _execute(run.command, is_main=True, keeps_files=bool(run.writable))


def _execute(command: list[str], is_main: bool, keeps_files: bool) -> NoReturn:
    process = os.getpid()
    ours = sys.modules["__main__"]
    error = None
    try:
        _run(command, _replace_main(ours))
    except BaseException as raised:
        error = _without_our_frames(raised)
    status = _show(error)
    # A child made by os.fork can get here too.
    is_main = is_main and os.getpid() == process
    try:
        if "threading" in sys.modules:
            sys.modules["threading"]._shutdown()
        if is_main:
            hooks.finish(error)
        atexit._run_exitfuncs()
    except BaseException:
        sys.excepthook(*sys.exc_info())
    if keeps_files or not is_main:
        _flush_open_files()
    _exit(status, interrupted=isinstance(error, KeyboardInterrupt))


def _replace_main(ours: ModuleType) -> ModuleType:
    module = ModuleType("__main__")
    vars(module).update(__builtins__=builtins, __annotations__={})
    # multiprocessing has a second name for it.
    for name in ("__main__", "__mp_main__"):
        if sys.modules.get(name) is ours:
            sys.modules[name] = module
    return module


def _run(command: list[str], module: ModuleType) -> None:
    if hasattr(sys, "orig_argv"):
        sys.orig_argv = [sys.executable, *command]
    path = os.path.join(os.getcwd(), command[0])
    if command[0] == "-m":
        sys.argv = ["-m", *command[2:]]
        _search_first(os.getcwd())
        runpy._run_module_as_main(command[1])  # type: ignore[attr-defined]
        return
    sys.argv = list(command)
    if pkgutil.get_importer(path) is not None:
        sys.path.insert(0, path)
        runpy._run_module_as_main("__main__", alter_argv=False)  # type: ignore[attr-defined]
        return
    _search_first(os.path.dirname(os.path.realpath(path)))
    compiled = path.endswith(".pyc")
    loader = (SourcelessFileLoader if compiled else SourceFileLoader)("__main__", path)
    vars(module).update(__file__=path, __cached__=None, __loader__=loader)
    code = loader.get_code("__main__") if compiled else compile(loader.get_data(path), path, "exec", dont_inherit=True)
    assert code is not None
    exec(code, vars(module))


def _search_first(folder: str) -> None:
    if not getattr(sys.flags, "safe_path", False):
        sys.path.insert(0, folder)


def _without_our_frames(error: BaseException) -> BaseException:
    kept = []
    traceback = error.__traceback__
    while traceback:
        if traceback.tb_frame.f_globals.get("__package__") != __package__:
            kept.append(traceback)
        traceback = traceback.tb_next
    for outer in reversed(kept):
        outer.tb_next, traceback = traceback, outer
    return error.with_traceback(traceback)


def _show(error: BaseException | None) -> int:
    """Print what Python prints for an uncaught exception, and return the exit status."""
    if error is None:
        return 0
    if isinstance(error, SystemExit):
        if error.code is None or isinstance(error.code, int):
            return error.code or 0
        with suppress(Exception):
            print(error.code, file=sys.stderr)
        return 1
    sys.last_type, sys.last_value, sys.last_traceback = details = type(error), error, error.__traceback__
    try:
        sys.excepthook(*details)
    except SystemExit as leaving:
        return _show(leaving)
    except BaseException as second:
        print("Error in sys.excepthook:", file=sys.stderr)
        sys.__excepthook__(type(second), _without_our_frames(second), second.__traceback__)
        print("\nOriginal exception was:", file=sys.stderr)
        sys.__excepthook__(*details)
    return 1


def _flush_open_files() -> None:
    """The teardown that we skip would close them."""
    for value in gc.get_objects():
        if issubclass(type(value), (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)):
            with suppress(Exception):
                value.flush()


def _exit(status: int, interrupted: bool) -> NoReturn:
    """Leave at once: tearing down an interpreter with torch in it takes longer than a short run."""
    for stream in (sys.stdout, sys.stderr):
        try:
            if stream is not None and not getattr(stream, "closed", False):
                stream.flush()
        except Exception:
            status = _FLUSH_FAILED
    forget_openmp()
    if interrupted and os.name == "posix":
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.kill(os.getpid(), signal.SIGINT)
    os._exit(status & 0xFF)
