"""Copy-on-write without the kernel's help: which file really answers for a path.

What the run writes lies in a mirror of the disk, and what it deletes is marked in a second one. Both are on disk, so
all Python processes of the run agree. Paths here are absolute, with symlinks resolved by `locate`.
"""

from __future__ import annotations

import errno
import os
import stat
import sys
from contextlib import suppress
from typing import Sequence

from .patching import real
from .run import KERNEL, SHARED_MEMORY, Run, mirror, within

GONE = ".autofix-gone"
_MOST_LINKS = 40
_F_GETPATH = 50


def failure(code: int) -> OSError:
    return OSError(code, os.strerror(code))


def _mode(physical: str) -> int:
    """0 where there is no such file."""
    try:
        return int(real.lstat(physical).st_mode)
    except OSError:
        return 0


def _make_folders(folder: str) -> None:
    if not _mode(folder):
        _make_folders(os.path.dirname(folder))
        with suppress(FileExistsError):
            real.mkdir(folder)


def _is_kernels(path: str) -> bool:
    return within(path, *KERNEL) and not within(path, SHARED_MEMORY)


class Shadow:
    def __init__(self, run: Run, writable: Sequence[str]) -> None:
        self._files = run.part("files")
        self._gone = run.part("gone")
        self._writable = [*writable, run.folder]

    def locate(self, name: str, folder: int | None = None, follow: bool = True) -> str:
        """The path that a name stands for, relative to an open folder or the working folder."""
        if not os.path.isabs(name):
            name = os.path.join(real.getcwd() if folder is None else _opened_as(folder), name)
        drive, rest = os.path.splitdrive(self.outward(name))
        path, links = drive + os.sep, 0
        parts = _reversed_parts(rest)
        while parts:
            part = parts.pop()
            path = os.path.dirname(path) if part == os.pardir else os.path.join(path, part)
            if not (parts or follow) or _is_kernels(path):
                continue
            physical, mode = self._look_up(path)
            if stat.S_ISLNK(mode):
                links += 1
                if links > _MOST_LINKS:
                    raise failure(errno.ELOOP)
                drive, rest = os.path.splitdrive(os.path.join(os.path.dirname(path), real.readlink(physical)))
                path = drive + os.sep
                parts += _reversed_parts(rest)
        return path

    def outward(self, physical: str) -> str:
        """The name by which the script knows a file in the mirror."""
        if not physical.startswith(self._files + os.sep):
            return physical
        path = physical[len(self._files) :]
        return f"{path[1]}:{path[2:]}" if sys.platform == "win32" else path

    def to_read(self, path: str) -> str:
        return self._look_up(path)[0]

    def to_write(self, path: str, keep: bool = True) -> str:
        """The file to change or make. `keep`: its contents matter."""
        physical, mode = self._look_up(path)
        if not mode:
            return self.to_create(path)
        copyable = stat.S_ISREG(mode) or stat.S_ISDIR(mode) or stat.S_ISLNK(mode)
        if self.is_real(path) or not copyable:
            return physical
        return self._copy_up(path, keep)

    def to_create(self, path: str) -> str:
        if self._look_up(path)[1]:
            raise failure(errno.EEXIST)
        if self.is_real(path):
            return path
        self._check_parent(path)
        stored = mirror(self._files, path)
        _make_folders(os.path.dirname(stored))
        return stored

    def is_real(self, path: str) -> bool:
        """Whether writes to it go to the disk. Those to a candidate source never do."""
        if not within(path, *self._writable):
            return _is_kernels(path)
        return not self._is_gone(path) and not stat.S_ISREG(_mode(mirror(self._files, path)))

    def is_untouched(self, folder: str) -> bool:
        return not (_mode(mirror(self._files, folder)) or _mode(mirror(self._gone, folder)) or self._is_gone(folder))

    def leads_to(self, name: str, path: str) -> bool:
        """Whether the kernel, which knows nothing of the mirror, takes the name to the same file."""
        try:
            return os.path.samestat(real.stat(name), real.stat(path))
        except OSError:
            return False

    def replaces(self, name: str) -> bool:
        """Whether the run sees a file under this name that native code would not find."""
        physical, mode = self._look_up(self.locate(name))
        return stat.S_ISREG(mode) and not self.leads_to(name, physical)

    def names(self, folder: str) -> list[str]:
        names = real.listdir(self.to_read(folder))
        with suppress(FileNotFoundError):
            names += real.listdir(mirror(self._files, folder))
        with suppress(FileNotFoundError):
            marked = set(real.listdir(mirror(self._gone, folder)))
            names = [name for name in names if name not in marked or self._look_up(os.path.join(folder, name))[1]]
        return list(dict.fromkeys(names))

    def remove(self, path: str, folder: bool) -> None:
        self._check_removal(path, folder)
        with suppress(FileNotFoundError):
            (real.rmdir if folder else real.unlink)(mirror(self._files, path))
        self._hide(path)

    def rename(self, source: str, target: str) -> None:
        mode = self._look_up(source)[1]
        if not mode:
            raise failure(errno.ENOENT)
        if source == target:
            return
        if within(target, source):
            raise failure(errno.EINVAL)
        self._check_parent(source)
        self._check_parent(target)
        if self._look_up(target)[1]:
            self._check_removal(target, stat.S_ISDIR(mode))
        stored = mirror(self._files, target)
        _make_folders(os.path.dirname(stored))
        real.replace(self._copy_tree_up(source), stored)
        self._hide(source)
        self._hide(target)

    def _look_up(self, path: str) -> tuple[str, int]:
        """The file that answers for the path, and its mode. Of two folders it is the real one."""
        stored = mirror(self._files, path)
        own = _mode(stored)
        if (own and not stat.S_ISDIR(own)) or self._is_gone(path):
            return stored, own
        mode = _mode(path)
        return (stored, own) if own and not mode else (path, mode)

    def _is_gone(self, path: str) -> bool:
        mark = self._gone
        for part in mirror("", path).split(os.sep):
            mark = os.path.join(mark, part)
            if not real.access(mark, os.F_OK):
                return False
            if real.access(os.path.join(mark, GONE), os.F_OK):
                return True
        return False

    def _hide(self, path: str) -> None:
        if _mode(path):
            _make_folders(os.path.join(mirror(self._gone, path), GONE))

    def _check_parent(self, path: str) -> None:
        physical, mode = self._look_up(os.path.dirname(path))
        if not stat.S_ISDIR(mode):
            raise failure(errno.ENOTDIR if mode else errno.ENOENT)
        if not real.access(physical, os.W_OK):
            raise failure(errno.EACCES)

    def _check_removal(self, path: str, folder: bool) -> None:
        mode = self._look_up(path)[1]
        if not mode:
            raise failure(errno.ENOENT)
        if stat.S_ISDIR(mode) != folder:
            raise failure(errno.ENOTDIR if folder else errno.EISDIR)
        if folder and self.names(path):
            raise failure(errno.ENOTEMPTY)
        self._check_parent(path)

    def _copy_tree_up(self, path: str) -> str:
        if stat.S_ISDIR(self._look_up(path)[1]):
            for name in self.names(path):
                self._copy_tree_up(os.path.join(path, name))
        return self._copy_up(path, keep=True)

    def _copy_up(self, path: str, keep: bool) -> str:
        stored = mirror(self._files, path)
        if _mode(stored):
            return stored
        status = real.lstat(path)
        _make_folders(stored if stat.S_ISDIR(status.st_mode) else os.path.dirname(stored))
        if stat.S_ISLNK(status.st_mode):
            real.symlink(real.readlink(path), stored)
        elif stat.S_ISREG(status.st_mode):
            _copy_file(path, stored, status, keep)
        return stored


def _copy_file(path: str, stored: str, status: os.stat_result, keep: bool) -> None:
    """Under another name first: the run's other processes must not see half a file."""
    partial = f"{stored}.{os.urandom(4).hex()}"
    with real.open_file(partial, "wb") as copy:
        if keep:
            with real.open_file(path, "rb") as original:
                while chunk := original.read(1 << 20):
                    copy.write(chunk)
    real.utime(partial, ns=(status.st_atime_ns, status.st_mtime_ns))
    mode = stat.S_IMODE(status.st_mode) & ~stat.S_IWUSR
    real.chmod(partial, mode | stat.S_IRUSR | (stat.S_IWUSR if real.access(path, os.W_OK) else 0))
    if _mode(stored):
        real.unlink(partial)
    else:
        real.replace(partial, stored)


def _reversed_parts(path: str) -> list[str]:
    return [part for part in path.replace("/", os.sep).split(os.sep)[::-1] if part not in ("", os.curdir)]


def _opened_as(descriptor: int) -> str:
    if sys.platform == "darwin":
        import fcntl

        return os.fsdecode(fcntl.fcntl(descriptor, _F_GETPATH, bytes(1024)).rstrip(b"\0"))
    return str(real.readlink(f"/proc/self/fd/{descriptor}"))
