"""The description of one run, which the host writes and every process of the run reads."""

from __future__ import annotations

import json
import os
import re
from typing import Any, Mapping, NamedTuple, Sequence

VARIABLE = "_AUTOFIX_RUN"
KEEPER = "_AUTOFIX_KEEPER"
USERS_CACHE = "_AUTOFIX_PYCACHEPREFIX"
STARTUP = os.path.join(os.path.dirname(os.path.abspath(__file__)), "startup")
KERNEL = ("/dev", "/proc", "/sys")
SHARED_MEMORY = "/dev/shm"
CACHE = "bytecode"
LOADED = "loaded.json"
"""Where a server that is kept lists its search path and the files of its modules."""
WHOLE = "whole"
"""The file that is there for as long as no fact of the run is lost."""
SETUP_FAILED = "The sandbox could not be set up"


class Run(NamedTuple):
    folder: str
    """The run's own real folder."""
    layer: str
    command: list[str]
    cwd: str
    network: bool = False
    writable: Sequence[str] = ()
    sources: Sequence[str] = ()
    """The real paths of the files that `stored` holds other contents for."""
    unmountable: Sequence[str] = ()
    """The new ones in a folder whose writes are real, where even an empty file to mount on would stay behind."""
    plan: dict[str, Any] | None = None
    among_ranks: bool = False
    """The network is open to torch alone."""
    supervised: bool = False
    """The keeper judges the run's system calls."""
    is_program: bool = False
    """The command is a program with its arguments, after any `NAME=value` words."""
    turn: int = 0
    """How many of that program's Pythons are passed over: see `roll`."""
    hidden: Sequence[str] = ()
    """Files on the disk that the run must not see."""

    @property
    def needs_shadow(self) -> bool:
        """Inside an overlay: whether its mounts have left something for the redirection to do."""
        return bool(self.unmountable) or any(map(os.path.lexists, self.hidden))

    @property
    def has_network(self) -> bool:
        return self.network or self.among_ranks

    @classmethod
    def read(cls, folder: str) -> Run:
        with open(os.path.join(folder, "run.json"), encoding="utf-8") as file:
            return cls(**json.load(file))

    def write(self) -> None:
        for name in ("facts", "files", "tmp", "roll"):
            os.makedirs(self.part(name))
        with open(self.part("run.json"), "w", encoding="utf-8") as file:
            json.dump(self._asdict(), file)
        open(self.part(WHOLE), "w").close()

    def part(self, name: str) -> str:
        return os.path.join(self.folder, name)

    def stored(self, path: str) -> str:
        """Where the run keeps its own version of a file."""
        return mirror(self.part("files"), path)

    def environment(self, base: Mapping[str, str]) -> dict[str, str]:
        """`base`, with what makes a new interpreter join this run."""
        path = search_path(base.get("PYTHONPATH", ""))
        ours = {name: os.environ[name] for name in (KEEPER, USERS_CACHE) if name in os.environ}
        ours.setdefault(USERS_CACHE, base.get("PYTHONPYCACHEPREFIX", ""))
        ours["PYTHONPYCACHEPREFIX"] = self.part(CACHE)
        return {**base, **ours, VARIABLE: self.folder, "PYTHONPATH": path, "PYTHONDONTWRITEBYTECODE": "1"}


def split_variables(words: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """The `NAME=value` words at the start, and the rest."""
    variables, rest = {}, list(words)
    while rest and re.match(r"[A-Za-z_]\w*=", rest[0]):
        name, _, value = rest.pop(0).partition("=")
        variables[name] = value
    return variables, rest


def search_path(users: str) -> str:
    entries = users.split(os.pathsep) if users else []
    return os.pathsep.join([STARTUP, *(entry for entry in entries if entry != STARTUP)])


def entry_point(python: str, target: str, *arguments: str, flags: tuple[str, ...] = ()) -> list[str]:
    """The command that calls `module:function` of this package."""
    return [python, *flags, os.path.join(STARTUP, "sitecustomize.py"), target, *arguments]


def within(path: str, *folders: str) -> bool:
    return any(path == folder or path.startswith(folder.rstrip(os.sep) + os.sep) for folder in folders)


def mirror(root: str, path: str) -> str:
    """An absolute path's place in a copy of the whole disk under `root`."""
    drive, rest = os.path.splitdrive(path)
    return (root + (os.sep + drive.replace(":", "").strip(os.sep) if drive else "") + rest).rstrip(os.sep)
