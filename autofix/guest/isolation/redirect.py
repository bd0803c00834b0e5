"""Sends Python's file functions through the shadow. Imports go through them too, and so see candidate sources."""

from __future__ import annotations

import _imp
import errno
import functools
import genericpath
import os
import sys
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

from . import libraries, windows_paths
from .listing import Entry, Listing
from .patching import Function, replace_builtins
from .run import within
from .shadow import Shadow, failure

_WRITES = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_OPENER_POSITION = 6

shadow: Shadow | None = None
"""None in the fork server, where every function acts as before."""


def prepare() -> None:
    handlers: dict[str, Function] = {
        "open": _open,
        "listdir": _listdir,
        "scandir": _scandir,
        "access": _access,
        "symlink": _symlink,
        "link": _link,
        "rmdir": functools.partial(_remove, folder=True),
        **dict.fromkeys(("unlink", "remove"), functools.partial(_remove, folder=False)),
        **dict.fromkeys(("rename", "replace"), _rename),
        **dict.fromkeys(("getcwd", "getcwdb"), _getcwd),
        **dict.fromkeys(("stat", "statvfs", "chdir", "getxattr", "listxattr"), _on(Shadow.to_read)),
        **dict.fromkeys(("lstat", "readlink"), _on(Shadow.to_read, follow=False)),
        **dict.fromkeys(("mkdir", "mkfifo", "mknod"), _on(Shadow.to_create, follow=False)),
        **dict.fromkeys(
            ("chmod", "chown", "chflags", "utime", "truncate", "setxattr", "removexattr"), _on(Shadow.to_write)
        ),
        **dict.fromkeys(("lchmod", "lchown", "lchflags"), _on(Shadow.to_write, follow=False)),
    }
    by_function = {getattr(os, name): handler for name, handler in handlers.items() if hasattr(os, name)}
    by_function.update({open: _open_file, _imp.create_dynamic: _load_extension})
    if os.name == "nt":
        by_function.update(_prepare_windows())
    replace_builtins({key: _while_active(handler) for key, handler in by_function.items()})
    libraries.prepare(_physical)


def _prepare_windows() -> dict[Function, Function]:
    """There much of `os.path` is native, and would not ask `os.stat` or `os.getcwd`."""
    for name in {"exists", "lexists", "isdir", "isfile", "islink"} & set(vars(genericpath)):
        setattr(os.path, name, getattr(genericpath, name))
    handlers = {
        "_getfullpathname": _full_name,
        "_getfinalpathname": _final_name,
        **dict.fromkeys(("_getdiskusage", "_add_dll_directory"), _on(Shadow.to_read)),
    }
    return {getattr(sys.modules["nt"], name): handler for name, handler in handlers.items()}


def _while_active(handler: Function) -> Function:
    def call(original: Function, /, *arguments: Any, **options: Any) -> Any:
        if shadow is None:
            return original(*arguments, **options)
        try:
            return handler(shadow, original, *arguments, **options)
        except OSError as error:
            if error.errno and arguments and _is_name(arguments[0]):
                error.filename = os.fspath(arguments[0])
            raise

    return call


def _is_name(path: Any) -> bool:
    """What is not a name is left to the real function: a descriptor, a device, or something that it will refuse."""
    if not (isinstance(path, (str, bytes, os.PathLike)) and os.fspath(path)):
        return False
    return not (os.name == "nt" and windows_paths.is_device(os.fsdecode(path)))


def _passes(shadow: Shadow, path: Any, dir_fd: int | None = None) -> bool:
    return dir_fd is None and shadow.passes(os.fsdecode(path))


def _like(path: Any, text: str) -> Any:
    return os.fsencode(text) if not isinstance(path, int) and isinstance(os.fspath(path), bytes) else text


def _physical(path: Any, use: str) -> Any:
    if shadow is None or not _is_name(path):
        return path
    # A library keeps its name if it can: the system searches for a bare one, and beside it for those it needs.
    if use == "load" and not (os.path.dirname(path) and shadow.replaces(os.fsdecode(path))):
        return path
    located = shadow.locate(os.fsdecode(path))
    return shadow.to_read(located) if use in ("read", "load") else shadow.to_write(located, keep=use == "update")


def _on(choose: Function, follow: bool = True) -> Function:
    """The handler of a function that takes one path."""

    def handler(shadow: Shadow, original: Function, path: Any, *arguments: Any, **options: Any) -> Any:
        if _is_name(path) and not (choose is Shadow.to_read and _passes(shadow, path, options.get("dir_fd"))):
            located = shadow.locate(
                os.fsdecode(path), options.pop("dir_fd", None), options.get("follow_symlinks", follow)
            )
            path = _like(path, choose(shadow, located))
        return original(path, *arguments, **options)

    return handler


def _access(shadow: Shadow, original: Function, *arguments: Any, **options: Any) -> Any:
    with suppress(OSError):
        return _on(Shadow.to_read)(shadow, original, *arguments, **options)
    return False


def _open_file(shadow: Shadow, original: Function, file: Any, *arguments: Any, **options: Any) -> Any:
    if len(arguments) <= _OPENER_POSITION and options.get("opener") is None:
        # With an opener the file object keeps the name that the script gave.
        options["opener"] = lambda path, flags: os.open(path, flags, 0o666)
    return original(file, *arguments, **options)


def _open(shadow: Shadow, original: Function, path: Any, flags: int, mode: int = 0o777, *, dir_fd: Any = None) -> Any:
    if not _is_name(path) or (not flags & _WRITES and _passes(shadow, path, dir_fd)):
        return original(path, flags, mode, dir_fd=dir_fd)
    exclusive = flags & os.O_CREAT and flags & os.O_EXCL
    located = shadow.locate(os.fsdecode(path), dir_fd, follow=not (exclusive or flags & getattr(os, "O_NOFOLLOW", 0)))
    if exclusive:
        return original(shadow.to_create(located), flags, mode)
    if flags & _WRITES:
        return original(shadow.to_write(located, keep=not flags & os.O_TRUNC), flags, mode)
    return original(shadow.to_read(located), flags, mode)


def _getcwd(shadow: Shadow, original: Function) -> Any:
    folder = original()
    return _like(folder, shadow.outward(os.fsdecode(folder)))


def _full_name(shadow: Shadow, original: Function, path: Any) -> Any:
    """Behind `abspath`. The working folder may lie in the mirror."""
    full = original(path)
    return _like(full, shadow.outward(os.fsdecode(full)))


def _final_name(shadow: Shadow, original: Function, path: Any) -> Any:
    """Behind `realpath`."""
    final = _on(Shadow.to_read)(shadow, original, path)
    return _like(final, windows_paths.verbatim(shadow.outward(os.fsdecode(final))))


def _load_extension(shadow: Shadow, original: Function, spec: Any, *arguments: Any) -> Any:
    physical = _physical(spec.origin, "load")
    if physical == spec.origin:
        return original(spec, *arguments)
    module = original(SimpleNamespace(**{**vars(spec), "origin": physical}), *arguments)
    module.__file__ = spec.origin
    return module


def _changed_folder(shadow: Shadow, path: Any) -> str | None:
    """None where the real function would list it correctly."""
    if isinstance(path, int):
        located = shadow.locate(os.curdir, path)
        return None if shadow.is_untouched(located) else located
    if not _is_name(path) or _passes(shadow, path):
        return None
    located = shadow.locate(os.fsdecode(path))
    return None if shadow.is_untouched(located) and shadow.leads_to(os.fsdecode(path), located) else located


def _listdir(shadow: Shadow, original: Function, path: Any = None) -> Any:
    path = os.curdir if path is None else path
    folder = _changed_folder(shadow, path)
    return original(path) if folder is None else [_like(path, name) for name in shadow.names(folder)]


def _scandir(shadow: Shadow, original: Function, path: Any = None) -> Any:
    path = os.curdir if path is None else path
    folder = _changed_folder(shadow, path)
    if folder is None:
        return original(path)
    prefix = "" if isinstance(path, int) else os.fsdecode(path)
    return Listing(
        Entry(_like(path, name), _like(path, os.path.join(prefix, name)), os.path.join(folder, name))
        for name in shadow.names(folder)
    )


def _remove(shadow: Shadow, original: Function, path: Any, *, dir_fd: Any = None, folder: bool) -> Any:
    if not _is_name(path):
        return original(path, dir_fd=dir_fd)
    located = shadow.locate(os.fsdecode(path), dir_fd, follow=False)
    return original(located) if shadow.is_real(located) else shadow.remove(located, folder)


def _both(shadow: Shadow, src: Any, dst: Any, options: dict[str, Any]) -> tuple[str, str]:
    """The two paths of a rename or a link, which must both be real or both be thrown away."""
    if not (os.fspath(src) and os.fspath(dst)):
        raise failure(errno.ENOENT)
    source = shadow.locate(os.fsdecode(src), options.get("src_dir_fd"), follow=False)
    target = shadow.locate(os.fsdecode(dst), options.get("dst_dir_fd"), follow=False)
    if shadow.is_real(source) != shadow.is_real(target):
        raise failure(errno.EXDEV)
    return source, target


def _rename(shadow: Shadow, original: Function, src: Any, dst: Any, **options: Any) -> Any:
    source, target = _both(shadow, src, dst, options)
    if shadow.is_real(source):
        return original(source, target)
    if os.name == "nt" and original.__name__ == "rename" and not within(target, source) and os.path.lexists(target):
        raise failure(errno.EEXIST)
    return shadow.rename(source, target)


def _link(shadow: Shadow, original: Function, src: Any, dst: Any, **options: Any) -> Any:
    source, target = _both(shadow, src, dst, options)
    return original(shadow.to_write(source), shadow.to_create(target))


def _symlink(shadow: Shadow, original: Function, src: Any, dst: Any, *arguments: Any, **options: Any) -> Any:
    located = shadow.locate(os.fsdecode(dst), options.pop("dir_fd", None), follow=False)
    return original(src, shadow.to_create(located), *arguments, **options)
