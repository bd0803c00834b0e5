"""The files that a run has written, which a run that resumes must seem to have done too."""

from __future__ import annotations

import builtins
import functools
import io
import os
import shutil
import weakref
from typing import Any, NamedTuple

from ..outputs import Outputs
from ..patching import wrap
from .heap import Unsaveable

_MOST_PATHS = 2000
_FOLDER, _GONE = "folder", "gone"
_CHANGES = {
    **dict.fromkeys(("mkdir", "rmdir", "remove", "unlink"), slice(1)),
    **dict.fromkeys(("rename", "replace"), slice(2)),
    **dict.fromkeys(("link", "symlink"), slice(1, 2)),
}
"""Functions of `os`, and their arguments that name what changes."""


class Link(NamedTuple):
    target: str


class File(NamedTuple):
    size: int
    changed: float
    """In seconds from the run's start."""


class _Builtin:
    """Like a built-in, it does not turn into a method in a class, and is pickled by its name."""

    def __init__(self, function: Any, module: str) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function, self.__module__ = function, module

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._function(*args, **kwargs)

    def __reduce__(self) -> str:
        return str(self._function.__name__)


class Written(Outputs):
    def __init__(self, own_folder: str) -> None:
        super().__init__()
        self._foreign = (os.path.join(own_folder, ""), "/dev/", "/proc/", "/sys/")
        self._handles: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()
        self._copies: dict[tuple[str, File], str] = {}
        self._moved_folders: set[str] = set()
        vars(builtins)["open"], vars(io)["open"] = _Builtin(builtins.open, "builtins"), _Builtin(io.open, "io")
        for name, paths in _CHANGES.items():
            real = getattr(os, name)
            wrap(os, name, functools.partial(self._changing, paths))
            setattr(os, name, _Builtin(getattr(os, name), "os"))
            for able in (os.supports_dir_fd, os.supports_follow_symlinks):
                able.update([getattr(os, name)] * (real in able))

    def _open(self, real: Any, *args: Any, **kwargs: Any) -> Any:
        file = super()._open(real, *args, **kwargs)
        if file.writable() and isinstance(file.name, (str, bytes, os.PathLike)):
            self._handles[file] = os.path.abspath(os.fsdecode(file.name))
        return file

    def _note(self, name: Any) -> None:
        if isinstance(name, (str, bytes, os.PathLike)) and not os.fsdecode(name).startswith(self._foreign):
            super()._note(name)

    def _changing(self, paths: slice, real: Any, *args: Any, **kwargs: Any) -> None:
        real(*args, **kwargs)
        for path in args[paths] if all(value is None for name, value in kwargs.items() if "_fd" in name) else ():
            self._note(path)
            if paths == _CHANGES["rename"] and os.path.isdir(path):
                self._moved_folders.add(os.path.abspath(os.fsdecode(path)))

    def _flushed(self) -> list[tuple[Any, str]]:
        handles = [(file, path) for file, path in list(self._handles.items()) if not file.closed and file.seekable()]
        for file, _ in handles:
            file.flush()
        return handles

    def state(self) -> tuple[dict[str, Any], dict[str, int]]:
        """What is at each path that the run has changed, and where its open files stand."""
        positions = {path: file.tell() for file, path in self._flushed()}
        paths = {*self._opened, *self._changed_in_folder()}
        for path in self._moved_folders:
            paths.update(os.path.join(root, name) for root, inner, files in os.walk(path) for name in inner + files)
        if len(paths) >= _MOST_PATHS:
            raise Unsaveable("the script writes too many files")
        return {path: self._look(path) for path in sorted(paths) if not path.startswith(self._foreign)}, positions

    def _look(self, path: str) -> Any:
        if os.path.islink(path):
            return Link(os.readlink(path))
        if os.path.isfile(path):
            status = os.stat(path)
            return File(status.st_size, status.st_mtime - self._began)
        return _FOLDER if os.path.lexists(path) else _GONE

    def bytes_to_copy(self, paths: dict[str, Any]) -> int:
        """A file that has not changed since the previous copy is only linked."""
        return sum(
            entry.size for path, entry in paths.items() if type(entry) is File and (path, entry) not in self._copies
        )

    def copy(self, paths: dict[str, Any], folder: str) -> None:
        """The folder of the previous copy must still be there."""
        copies = {}
        for number, (path, entry) in enumerate(paths.items()):
            if type(entry) is File:
                copies[path, entry] = copy = os.path.join(folder, str(number))
                if (path, entry) in self._copies:
                    os.link(self._copies[path, entry], copy)
                else:
                    shutil.copyfile(path, copy)
        self._copies = copies

    def put_back(self, paths: dict[str, Any], positions: dict[str, int], folder: str) -> None:
        handles = self._flushed()
        for number, (path, entry) in enumerate(paths.items()):
            if os.path.islink(path):
                os.remove(path)
            if type(entry) is Link:
                os.symlink(entry.target, path)
            elif type(entry) is File:
                os.makedirs(os.path.dirname(path), exist_ok=True)
                shutil.copyfile(os.path.join(folder, str(number)), path)
                os.utime(path, (self._began + entry.changed,) * 2)
            elif entry == _FOLDER and not os.path.lexists(path):
                os.makedirs(path)
            elif entry == _GONE and os.path.lexists(path):
                shutil.rmtree(path) if os.path.isdir(path) else os.remove(path)
        for file, path in handles:
            if path in positions:
                file.seek(positions[path])
