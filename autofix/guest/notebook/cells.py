"""Runs a notebook's script in the user's interpreter, with a stand-in for IPython. Standard library, Python 3.8."""

from __future__ import annotations

import ast
import builtins
import importlib.util
import inspect
import os
import re
import runpy
import shlex
import subprocess
import sys
import textwrap
from types import ModuleType, SimpleNamespace
from typing import Any

_MARKER = re.compile(r"  # autofix-cell \d+( may fail)?$")
_FIELD = re.compile(r"\$\$|\{\{|\}\}|\$(?P<name>[A-Za-z_][\w.]*)|\{(?P<expression>[^{}]+)\}")
_GUARD = "try: pass\nexcept (Exception, SystemExit): _autofix.survive()"


class _Output(list):  # type: ignore[type-arg]
    """The lines of a command's output, with IPython's short names for joining them."""

    s = spstr = property(" ".join)
    n = nlstr = property("\n".join)


class Shell:
    def __init__(self, namespace: dict[str, Any]) -> None:
        self.user_ns = namespace
        self.config: dict[str, Any] = {}
        self._previous_folder = os.getcwd()
        self._wrappers = _load_wrappers()

    def system(self, command: str) -> None:
        self.user_ns["_exit_code"] = self._shell(command).returncode

    def getoutput(self, command: str) -> _Output:
        done = self._shell(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace")
        return _Output(done.stdout.splitlines())

    def magic(self, line: str) -> Any:
        return self.run_line_magic(*line.lstrip("%").partition(" ")[::2])

    def run_line_magic(self, name: str, line: str) -> Any:
        if name in ("sx", "system"):
            return self.getoutput(line)
        if name == "pwd":
            return os.getcwd()
        if name == "pylab":
            return self.execute("import numpy as np, matplotlib.pyplot as plt; from pylab import *", "<%pylab>")
        action = {"cd": self._cd, "env": self._env, "set_env": self._env, "run": self._run}.get(name)
        if action:
            return action(self._expand(line).strip())
        return self.execute(self._wrappers.line_code(name, line), f"<%{name}>")

    def run_cell_magic(self, name: str, line: str, body: str) -> None:
        if name in ("writefile", "file"):
            words = shlex.split(self._expand(line))
            mode = "a" if {"-a", "--append"} & set(words) else "w"
            with open(os.path.expanduser(words[-1]), mode, encoding="utf-8") as file:
                file.write(body)
        elif name in ("bash", "sh", "script"):
            words = shlex.split(self._expand(line))
            checked = "--no-raise-error" not in words
            command = [word for word in words if word != "--no-raise-error"] if name == "script" else [name]
            subprocess.run(command, input=body, text=True, check=checked)
        elif self._wrappers.runs(name, code := textwrap.dedent(body)):
            self.execute(self._wrappers.setup_code(name, line), f"<%%{name}>")
            self.execute(code, f"<%%{name}>")

    def register_magic_function(self, *arguments: object, **options: object) -> None:
        """A magic that the notebook defines is treated like any unknown one."""

    register_magics = register_magic_function

    def execute(self, code: str | ast.Module, name: str) -> None:
        compiled = compile(code, name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
        result = eval(compiled, self.user_ns)
        if compiled.co_flags & inspect.CO_COROUTINE:
            import asyncio

            asyncio.run(result)

    def captured(self) -> SimpleNamespace:
        return SimpleNamespace(stdout="", stderr="", outputs=[], show=_ignore)

    def survive(self) -> None:
        # No traceback: formatting one tells the tracer that the error ended the program.
        print(f"A cell failed, and the next one ran: {sys.exc_info()[1]!r}", file=sys.stderr)

    def _shell(self, command: str, **options: Any) -> Any:
        return subprocess.run(self._expand(command), shell=True, executable=os.environ.get("SHELL"), **options)

    def _expand(self, line: str) -> str:
        """Fills in `$name` and `{expression}`. Like IPython, it leaves the whole line alone if one fails."""
        frame: Any = sys._getframe()
        while frame.f_globals is globals():
            frame = frame.f_back

        def value(field: re.Match[str]) -> str:
            code = field["name"] or field["expression"]
            return str(eval(code, {**self.user_ns, **frame.f_locals})) if code else field[0][0]

        try:
            return _FIELD.sub(value, line)
        except Exception:
            return line

    def _cd(self, line: str) -> None:
        folder = re.sub(r"^-q\s+", "", line).strip("'\"").replace("\\ ", " ") or "~"
        here = os.getcwd()
        try:
            os.chdir(self._previous_folder if folder == "-" else os.path.expanduser(folder))
            self._previous_folder = here
        except OSError as error:
            print(f"%cd: {error}", file=sys.stderr)

    def _env(self, line: str) -> Any:
        name, *value = re.split(r"\s*=\s*|\s+", line, maxsplit=1)
        if value:
            os.environ[name] = value[0]
        return os.environ.get(name) if name else dict(os.environ)

    def _run(self, line: str) -> None:
        words, arguments, search = shlex.split(line), sys.argv, list(sys.path)
        options = [words.pop(0) for _ in range(next(n for n, word in enumerate(words) if not word.startswith("-")))]
        if words[0].endswith((".ipynb", ".ipy")):
            raise NotImplementedError(f"autofix cannot %run {words[0]}: it runs only .py files that way")
        shared, sys.argv = self.user_ns if "-i" in options else None, words
        try:
            if "-m" in options:
                names = runpy.run_module(words[0], shared, "__main__")
            else:
                path = os.path.abspath(words[0] if os.path.exists(words[0]) else words[0] + ".py")
                sys.path.insert(0, os.path.dirname(path))
                names = runpy.run_path(path, shared, "__main__")
            self.user_ns.update((name, value) for name, value in names.items() if not name.startswith("__"))
        except SystemExit as leaving:
            if leaving.code:
                raise
        finally:
            sys.argv, sys.path[:] = arguments, search


def _load_wrappers() -> SimpleNamespace:
    """By its path, because autofix need not be installed in this interpreter."""
    path = os.path.join(os.path.dirname(os.path.realpath(__file__)), "wrappers.py")
    names: dict[str, Any] = {}
    with open(path, encoding="utf-8") as file:
        exec(compile(file.read(), path, "exec"), names)
    return SimpleNamespace(**names)


def _ignore(*arguments: object, **options: object) -> None:
    pass


def _stand_in_for_display() -> None:
    """Notebooks import `IPython.display` to show things, and a run shows nothing."""

    def attribute(name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return _ignore

    package, display = ModuleType("IPython"), ModuleType("IPython.display")
    vars(display).update(__getattr__=attribute)
    package.__spec__ = importlib.util.spec_from_loader("IPython", None)
    vars(package).update(display=display, get_ipython=_ignore, version_info=(0, 0, 0), __version__="0", __path__=[])
    sys.modules.update({"IPython": package, "IPython.display": display})


def _guarded(source: str, path: str) -> ast.Module:
    """The script, with a `try` around each cell that may fail. In the text it would get in the way of repairs."""
    tree, lines = ast.parse(source, path), source.split("\n")
    statements, tree.body = tree.body, []
    body = tree.body
    for statement in statements:
        marker = _MARKER.search(lines[statement.lineno - 1])
        if marker and marker[1]:
            guard: Any = ast.increment_lineno(ast.parse(_GUARD).body[0], statement.lineno - 1)
            tree.body.append(guard)
            body = guard.body
        elif marker:
            body = tree.body
        body.append(statement)
    return tree


def main() -> None:
    path, sys.argv = sys.argv[1], sys.argv[2:]
    sys.path[:] = ["", *(folder for folder in sys.path if folder != os.path.dirname(os.path.realpath(__file__)))]
    with open(path, encoding="utf-8") as file:
        source = file.read()
    module = sys.modules["__main__"] = ModuleType("__main__")
    shell = Shell(vars(module))
    # Not a built-in, or libraries would take this for a real IPython.
    vars(module).update(get_ipython=lambda: shell)
    vars(builtins).update(display=_ignore, _autofix=shell)
    if "IPython" in source and importlib.util.find_spec("IPython") is None:
        _stand_in_for_display()
    shell.execute(_guarded(source, path), path)


if __name__ == "__main__":
    main()
