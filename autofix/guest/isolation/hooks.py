"""What every Python process of a run installs in itself: the tracer, and its layer's share of the sandbox."""

from __future__ import annotations

import functools
import importlib.util
import os
import sys
from types import ModuleType
from typing import Any

from . import bytecode, lost_facts, network, redirect, roll
from .cleanup import forget_openmp
from .moving import rename_or_move
from .patching import Function, replace_builtins, when_imported, wrap
from .run import CACHE, STARTUP, USERS_CACHE, VARIABLE, Run, entry_point, search_path
from .shadow import Shadow

_TRACER = "_autofix_tracer"
_traced = False


def tracer() -> ModuleType:
    if _TRACER not in sys.modules:
        folder = os.path.normpath(os.path.join(STARTUP, os.pardir, os.pardir, "tracer"))
        spec = importlib.util.spec_from_file_location(_TRACER, os.path.join(folder, "__init__.py"))
        assert spec and spec.loader
        sys.modules[_TRACER] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[_TRACER])
    return sys.modules[_TRACER]


def first_environment(run: Run) -> dict[str, str]:
    """The environment of a run's first process."""
    environment = run.environment(os.environ)
    lost_facts.or_give_up(run, bytecode.plant, run, environment[USERS_CACHE])
    if run.layer != "overlay":
        # Native code can write here too: sockets, compilers' output.
        names = ("TMPDIR", "TEMP", "TMP") if os.name == "nt" else ("TMPDIR",)
        environment.update(dict.fromkeys(names, run.part("tmp")))
    return environment


def prepare(redirected: bool) -> None:
    """Replace functions before other modules take references to them."""
    if redirected:
        redirect.prepare()
    replace_builtins({os.rename: rename_or_move, os.replace: rename_or_move})


def activate(run: Run) -> None:
    if run.layer != "overlay":
        redirect.shadow = Shadow(run, run.writable)
    elif run.needs_shadow:
        redirect.shadow = Shadow(run, writable=[os.sep])
    if not run.network and (run.layer != "overlay" or run.among_ranks):
        when_imported("socket", functools.partial(network.guard, run))
    if run.supervised:
        when_imported("signal", lambda module: wrap(module, "signal", _restart_held_calls))
    # Launchers often give their children a PYTHONPATH, or a whole environment, of their own.
    wrap(os, "putenv", _keep_search_path)
    when_imported("subprocess", lambda module: wrap(module.Popen, "__init__", functools.partial(_keep_child_in, run)))
    if _is_instrumented(run):
        _loading().install(run.plan, run.part("facts"), _has_taps(run))
    if _has_taps(run):
        # pytest keeps bytecode of its own for the test files, and that has no taps.
        when_imported("_pytest.assertion.rewrite", lambda module: wrap(module, "_read_pyc", lambda *_, **__: None))
    when_imported("torch", lambda _: _trace(run))


def _loading() -> ModuleType:
    return importlib.import_module(f"{tracer().__name__}.taps.loading")


def _is_instrumented(run: Run) -> bool:
    """An earlier Python of the command also says what it reaches, since the training may read what it wrote."""
    return _has_taps(run) or any(map((run.plan or {}).get, ("saving", "route")))


def _has_taps(run: Run) -> bool:
    return bool(run.plan and run.plan.get("taps")) and not roll.is_early(run)


def join_run() -> None:
    """Called as a new interpreter starts."""
    if VARIABLE in os.environ:
        run = Run.read(os.environ[VARIABLE])
        if sys.pycache_prefix == run.part(CACHE):  # Another installation of Python, which found nothing there.
            sys.pycache_prefix = os.environ.get(USERS_CACHE) or None
        prepare(redirected=run.layer != "overlay" or run.needs_shadow)
        activate(run)
        is_replaced = redirect.shadow and redirect.shadow.replaces(sys.argv[0])
        if run.is_program:
            _join_program(run)
        if is_replaced or (_has_taps(run) and sys.argv[0].endswith(".py") and not sys.argv[0].startswith(STARTUP)):
            _start_again(run, sys.argv)
        if _is_instrumented(run):
            _loading().runs_unmarked(sys.argv[0])


def _join_program(run: Run) -> None:
    """A Python that the program itself starts is run as a script is, so that its error and its status are seen."""
    roll.join(run)
    if roll.DIRECT not in os.environ or sys.argv[0].startswith(STARTUP):
        return
    if sys.argv[0] == "-m":  # the module's name is not in `argv`
        import runpy

        wrap(runpy, "_run_module_as_main", lambda _, name, *__: _start_again(run, ["-m", name, *sys.argv[1:]]))
    elif sys.argv[0] in ("-c", "-", ""):
        del os.environ[roll.DIRECT]
    else:
        _start_again(run, sys.argv)


def _start_again(run: Run, words: list[str]) -> None:
    """Python opens its script in C, past the redirection and the taps, so we run the script in its stead."""
    import subprocess

    flags = tuple(subprocess._args_from_interpreter_flags())  # type: ignore[attr-defined]
    command = entry_point(sys.executable, "script:child", run.folder, *words, flags=flags)
    if sys.platform == "win32":
        os._exit(subprocess.call(command, close_fds=False))
    os.execv(sys.executable, command)


def finish(error: BaseException | None) -> None:
    if _traced:
        tracer().finish(error)


def _trace(run: Run) -> None:
    global _traced
    facts = importlib.import_module(f"{tracer().__name__}.facts").Facts
    if run.is_program:
        lost_facts.or_give_up(run, roll.take_turn, run)
    if roll.is_early(run):
        tracer().pass_over(run.plan, run.part("roll"))
        return
    for name in ("write", "stop_run"):
        wrap(facts, name, functools.partial(lost_facts.or_give_up, run))
    tracer().install(run.plan, run.part("facts"))
    _traced = True
    forget_openmp()


def _restart_held_calls(set_handler: Function, signalnum: int, handler: Any) -> Any:
    """A DataLoader handles SIGCHLD, and a child that ends would make a call that waits for the supervisor fail."""
    earlier = set_handler(signalnum, handler)
    signal = sys.modules["signal"]
    if signalnum == signal.SIGCHLD:
        signal.siginterrupt(signalnum, False)
    return earlier


def _keep_search_path(putenv: Function, name: Any, value: Any) -> None:
    putenv(name, search_path(os.fsdecode(value)) if os.fsdecode(name) == "PYTHONPATH" else value)


def _keep_child_in(run: Run, start: Function, /, *arguments: Any, **options: Any) -> None:
    if options.get("env") is not None:
        given = {os.fsdecode(name): os.fsdecode(value) for name, value in options["env"].items()}
        options["env"] = run.environment(given)
    start(*arguments, **options)
