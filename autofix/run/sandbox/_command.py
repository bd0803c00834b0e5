"""From a command as the user types it to a job. What is just Python gets the fork server."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from autofix.guest.isolation.run import split_variables
from autofix.model.job import InputError, Job
from autofix.run.sandbox._interpreter import find_python, has_torch

_PYTHON = re.compile(r"python[0-9.]*t?(?:\.exe)?", re.IGNORECASE)
_PYTHON_FILES = (".py", ".pyw", ".pyc", ".pyz", ".zip", ".ipynb")
_SHELLS = ("sh", "bash", "dash", "zsh", "ksh")
_SHELL_FILES = (".sh", ".bash", ".slurm", ".sbatch")
_USUAL_NAMES = ("python", "python3")
_SHELL_SYNTAX = re.compile(r"[|&;<>()$`*?~#\n]")
_SET_ANYWAY = re.compile(r"-[uB]+")
"""Flags of Python that every run has."""
_CUTS_OFF = re.compile(r"-[bBdOqsuv]*[IES]\w*")
_BINARY = (b"\x7fELF", b"MZ", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
_BOM = b"\xef\xbb\xbf"
_HEAD_BYTES = 1 << 16


def job_for(words: Sequence[str], cwd: Path, python: Path | None, is_trusted: bool = True) -> Job:
    """`python` is the interpreter that the user has chosen, if any.

    A job's interpreter starts outside the sandbox. Where the words are not trusted, they choose neither it nor its
    environment: a command that needs another runs as a program, inside.
    """
    if any("\0" in word for word in words):
        raise InputError("The command holds a null character.")
    variables, rest = _variables(_unquoted(list(words), cwd))
    if rest in ([], ["-m"]):
        raise InputError("Name a script to run, a module with -m MODULE, or a command.")
    command = _Command(cwd, python, variables, is_trusted)
    if rest[0] == "-m" or (rest[0].lower().endswith(_PYTHON_FILES) and not command.is_installed(rest[0])):
        return command.as_script(rest)
    return command.job(rest)


@dataclass(frozen=True)
class _Command:
    cwd: Path
    chosen: Path | None
    variables: Mapping[str, str]
    is_trusted: bool
    names: tuple[str, ...] = _USUAL_NAMES

    def is_installed(self, name: str) -> bool:
        return _is_bare(name) and not os.path.lexists(self.cwd / name) and bool(self._which(name, self._path))

    def job(self, words: list[str]) -> Job:
        name, *arguments = words
        local = self.cwd / name
        if os.path.isfile(local / "__main__.py") and not (_is_bare(name) and self._which(name, self._path)):
            return self.as_script(words)
        if name in _USUAL_NAMES and not os.path.isfile(local) and "PATH" not in self.variables:
            return self._python(replace(self, names=(name,))._usual[0], arguments)
        file = local if os.path.isfile(local) or not _is_bare(name) else self._which(name, self._usual[1])
        if file is None or not os.path.isfile(file):
            if os.path.isdir(local):
                return self.as_script(words)
            raise InputError(f"There is no script or command {name} in {self.cwd}{' or on PATH' * _is_bare(name)}.")
        if _PYTHON.fullmatch(file.name):
            return self._python(file, arguments)
        if _head(file).startswith(_BINARY):
            if file.name in _SHELLS:
                self._check_arguments_of_shell(arguments)
            return self._program([str(file), *arguments])
        runner = _runner(file)
        if any(_PYTHON.fullmatch(os.path.basename(word)) for word in " ".join(runner).split()):
            is_console_script = file != local or Path(runner[0]).parent.resolve() == file.parent.resolve()
            if not is_console_script:
                return self.as_script(words)
            if len(runner) == 1:
                return self._in_python(Path(runner[0]), [str(file), *arguments])
        elif not runner and file == local and file.suffix not in _SHELL_FILES:
            return self.as_script(words)
        _check_shell_script(file)
        return self._program([*(runner or [_shell()]), str(file), *arguments])

    def as_script(self, words: list[str]) -> Job:
        return self._in_python(find_python(self.chosen), words)

    def _in_python(self, python: Path, words: list[str]) -> Job:
        job = Job(tuple(words), self.cwd, python, variables=self.variables)
        if self.is_trusted:
            return job
        own = next((each for each in (find_python(self.chosen), self._usual[0]) if _is_same(python, each)), None)
        # Python resolves its search path as it starts, and would import from the folder that the words came with.
        is_anchored = all(map(os.path.isabs, (os.environ.get("PYTHONPATH") or os.sep).split(os.pathsep)))
        if own and is_anchored and not self.variables:
            return replace(job, python=own)
        if words[0].endswith(".ipynb"):
            raise InputError("Here a notebook runs only with no variable set in front, and an absolute PYTHONPATH.")
        return self._program([str(python), *words])

    def _python(self, python: Path, arguments: list[str]) -> Job:
        while arguments and _SET_ANYWAY.fullmatch(arguments[0]):
            arguments = arguments[1:]
        if module := re.fullmatch(r"-[uB]*m(.*)", arguments[0] if arguments else ""):
            arguments = ["-m", *filter(None, module.groups()), *arguments[1:]]
        if arguments in ([], ["-m"]):
            raise InputError(f"Name a script after {python.name}, or a module with -m MODULE.")
        if _CUTS_OFF.fullmatch(arguments[0]):
            raise InputError(f"Leave out {arguments[0]}: with it, Python does not load the tracer.")
        if arguments[0] == "-m" or not arguments[0].startswith("-"):
            return self._in_python(python, arguments)
        if arguments[0] == "-W" and arguments[2:]:
            with_filter = replace(self, variables={**self.variables, "PYTHONWARNINGS": arguments[1]})
            return with_filter._python(python, arguments[2:])
        return self._program([str(python), *arguments])

    def _program(self, words: list[str]) -> Job:
        python, path = self._usual
        variables = {**self.variables, "PATH": path} if path != self._path else self.variables
        assignments = (f"{name}={value}" for name, value in variables.items())
        return Job((*assignments, *words), self.cwd, python, is_program=True)

    def _check_arguments_of_shell(self, arguments: list[str]) -> None:
        for word in arguments:
            if re.fullmatch(r"-\w*c\w*", word):
                return
            if os.path.isfile(self.cwd / word):
                return _check_shell_script(self.cwd / word)
            if word.endswith(_SHELL_FILES) and not self._which(word, self._path):
                raise InputError(f"There is no script {word} in {self.cwd}.")

    @property
    def _path(self) -> str:
        return self.variables.get("PATH", os.environ.get("PATH", os.defpath))

    def _which(self, name: str, path: str) -> Path | None:
        folders = (str(self.cwd / folder) for folder in path.split(os.pathsep))
        return Path(found) if (found := shutil.which(name, path=os.pathsep.join(folders))) else None

    @cached_property
    def _usual(self) -> tuple[Path, str]:
        """What `python` stands for, and a PATH on which it does: the shell's own, unless that one has no torch."""
        found = next(filter(None, map(shutil.which, self.names)), None)
        shells = Path(found).absolute() if found else None
        if shells and self.chosen is None and has_torch(shells):
            return shells, self._path
        python = find_python(self.chosen)
        if "PATH" in self.variables or not (self.chosen or has_torch(python)):
            return python if self.chosen else shells or python, self._path
        return python, f"{python.parent}{os.pathsep}{self._path}"


def _unquoted(words: list[str], cwd: Path) -> list[str]:
    """For a whole command in one word."""
    if not words or not re.search(r"\s", words[0]) or (split_variables(words)[0] and len(words) > 1):
        return words
    line, *rest = words
    if os.path.lexists(cwd / line):
        return words
    try:
        parts = shlex.split(line)
    except ValueError as error:
        raise InputError(f"Cannot read the command {line!r}: {error}.") from None
    first = next(iter(_variables(parts)[1]), "")
    is_known = first in ("-m", "cd", "source", ".", "export") or _PYTHON.fullmatch(first) or shutil.which(first)
    if not (is_known or os.path.isfile(cwd / first)) and line.lower().endswith(_PYTHON_FILES):
        return words  # a script with a space in its name, which is missing
    if _SHELL_SYNTAX.search(re.sub(r"'[^']*'", "", line)):
        return [_shell(), "-c", " ".join([line, *map(shlex.quote, rest)])]
    return [*parts, *rest]


def _variables(words: list[str]) -> tuple[dict[str, str], list[str]]:
    """Those that are set in front of the command, with or without `env`."""
    variables, rest = split_variables(words)
    if rest[:1] in (["env"], ["/usr/bin/env"]) and rest[1:] and not rest[1].startswith("-"):
        more, rest = _variables(rest[1:])
        variables.update(more)
    return variables, rest


def _head(file: Path) -> bytes:
    try:
        with file.open("rb") as opened:
            return opened.read(_HEAD_BYTES)
    except OSError as error:
        raise InputError(f"The script {file.name} is not readable: {error.strerror}.") from error


def _runner(file: Path) -> list[str]:
    """What the `#!` line names, so that the file need not be executable."""
    line = os.fsdecode(_head(file).removeprefix(_BOM).partition(b"\n")[0])
    runner = line[2:].strip().split(maxsplit=1) if line.startswith("#!") else []
    if runner and not os.path.exists(runner[0]) and not _PYTHON.fullmatch(os.path.basename(runner[0])):
        raise InputError(f"The first line of {file.name} names {runner[0]}, which does not exist.")
    return runner


def _check_shell_script(file: Path) -> None:
    head = _head(file)
    if head.startswith((_BOM, b"\xff\xfe", b"\xfe\xff")) or head.partition(b"\n")[0].endswith(b"\r"):
        how = "a byte-order mark" if head[:1] >= b"\xef" else "Windows line ends (CRLF)"
        raise InputError(f"{file.name} is saved with {how}, which a shell cannot run. `dos2unix` converts it.")


def _shell() -> str:
    return shutil.which("bash") or "sh"


def _is_bare(name: str) -> bool:
    return not os.path.dirname(name)


def _is_same(python: Path, other: Path) -> bool:
    """An environment's `python` is a link, and the folder that it is in chooses the packages."""
    with suppress(OSError):
        return python.parent.samefile(other.parent) and python.samefile(other)
    return False
