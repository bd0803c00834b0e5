"""Library functions that hand a file name to native code, which the redirection of `open` would miss."""

from __future__ import annotations

import functools
from types import ModuleType
from typing import Any, NamedTuple

from .patching import Function, when_imported, wrap


class _Taker(NamedTuple):
    module: str
    function: str
    position: int
    keyword: str
    use: str
    """`read`, `write`, `update`, `load` for a shared library, or `mode` where the next argument says."""


_TAKERS = (
    _Taker("torch.serialization", "save", 1, "f", "write"),
    _Taker("torch.serialization", "load", 0, "f", "read"),
    _Taker("torch.jit._serialization", "load", 0, "f", "read"),
    _Taker("torch.jit._serialization", "save", 1, "f", "write"),
    _Taker("torch.jit._script", "RecursiveScriptModule.save", 1, "f", "write"),
    _Taker("safetensors._safetensors_rust", "serialize_file", 1, "filename", "write"),
    _Taker("safetensors._safetensors_rust", "safe_open", 0, "filename", "read"),
    _Taker("h5py._hl.files", "File.__init__", 1, "name", "mode"),
    _Taker("_sqlite3", "connect", 0, "database", "update"),
    _Taker("ctypes", "_dlopen", 0, "name", "load"),
    _Taker("ctypes", "_LoadLibrary", 0, "name", "load"),
    _Taker("_winapi", "CopyFile2", 0, "existing_file_name", "read"),
    _Taker("_winapi", "CopyFile2", 1, "new_file_name", "write"),
    _Taker("subprocess", "Popen.__init__", 10, "cwd", "read"),
)


def prepare(physical: Function) -> None:
    """`physical(path, use)` gives the name to hand on."""
    for taker in _TAKERS:
        when_imported(taker.module, functools.partial(_redirect, taker, physical))


def _redirect(taker: _Taker, physical: Function, module: ModuleType) -> None:
    def handler(original: Function, /, *arguments: Any, **options: Any) -> Any:
        use = taker.use
        if use == "mode":
            mode = (*arguments[taker.position + 1 :], options.get("mode", "r"))[0]
            use = {"r": "read", "w": "write"}.get(mode, "update")
        values = list(arguments)
        if taker.keyword in options:
            options[taker.keyword] = translate(options[taker.keyword], use)
        elif len(values) > taker.position:
            values[taker.position] = translate(values[taker.position], use)
        return original(*values, **options)

    def translate(name: Any, use: str) -> Any:
        is_sqlite_address = isinstance(name, str) and name.startswith((":memory:", "file:"))
        return name if is_sqlite_address else physical(name, use)

    *parents, name = taker.function.split(".")
    owner = getattr(module, parents[0], None) if parents else module
    if hasattr(owner, name):
        wrap(owner, name, handler)
