"""What every Python process of a run installs in itself: the tracer, and its layer's share of the sandbox."""

from __future__ import annotations

import functools
import importlib.util
import os
import sys
from types import ModuleType
from typing import Any

from .patching import when_imported
from .run import STARTUP, VARIABLE, Run

_TRACER = "_autofix_tracer"
_traced = False


def tracer() -> ModuleType:
    if _TRACER not in sys.modules:
        folder = os.path.normpath(os.path.join(STARTUP, os.pardir, os.pardir, os.pardir, "tracer"))
        spec = importlib.util.spec_from_file_location(_TRACER, os.path.join(folder, "__init__.py"))
        assert spec and spec.loader
        sys.modules[_TRACER] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[_TRACER])
    return sys.modules[_TRACER]


def first_environment(run: Run) -> dict[str, str]:
    """The environment of a run's first process."""
    environment = run.environment(os.environ)
    if run.layer != "overlay":
        # Native code can write here too: sockets, compilers' output.
        environment["TMPDIR"] = run.part("tmp")
    return environment


def prepare(layer: str) -> None:
    """Replace functions before other modules take references to them. They act as before until `activate`."""


def activate(run: Run) -> None:
    when_imported("subprocess", lambda module: _keep_children_in(run, module))
    when_imported("torch", lambda _: _trace(run))


def join_run() -> None:
    """Called as a new interpreter starts."""
    if VARIABLE in os.environ:
        run = Run.read(os.environ[VARIABLE])
        prepare(run.layer)
        activate(run)


def finish(error: BaseException | None) -> None:
    if _traced:
        tracer().finish(error)


def _trace(run: Run) -> None:
    global _traced
    tracer().install(run.plan, run.part("facts"))
    _traced = True


def _keep_children_in(run: Run, subprocess: ModuleType) -> None:
    """Launchers often give their children a PYTHONPATH or a whole environment of their own."""
    original = subprocess.Popen.__init__

    @functools.wraps(original)
    def __init__(self: object, *arguments: Any, **options: Any) -> None:
        given = os.environ if options.get("env") is None else options["env"]
        options["env"] = run.environment({os.fsdecode(name): os.fsdecode(value) for name, value in given.items()})
        original(self, *arguments, **options)

    subprocess.Popen.__init__ = __init__
