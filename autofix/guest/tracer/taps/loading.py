"""Has the user's files instrumented however they are loaded. This may run before torch is imported."""

from __future__ import annotations

import ast
import builtins
import importlib.util
import os
import sys
from importlib.machinery import SourceFileLoader
from typing import Any, Callable

from ..resuming import marks
from .instrument import instrumented

_MOST_MARKED_BYTES = 300_000
"""Marked files are compiled anew, which an early failure should not have to wait for."""
_FUTURES = globals()["annotations"].compiler_flag

Rewrite = Callable[[ast.Module, str], ast.Module]

_compile, _get_code = builtins.compile, SourceFileLoader.get_code
_has_taps = False
_sizes: dict[str, int] = {}


def install(plan: dict[str, Any], facts: str, has_taps: bool) -> None:
    global _has_taps
    _has_taps = has_taps
    if plan.get("saving") or plan.get("route"):
        marks.install(facts, [stop["loop"] for stop in plan["route"]["snapshots"]] if plan.get("route") else None)
    builtins.compile = _compile_instrumented
    SourceFileLoader.get_code = _instrumented_code  # type: ignore[method-assign, assignment]


def runs_unmarked(script: str) -> None:
    """Python opens its script in C."""
    if marks.current and os.path.isfile(script):
        marks.current.cannot_see(script)


def _rewrites(file: Any) -> list[Rewrite]:
    if not isinstance(file, str) or not os.path.isfile(file) or not _is_users(file):
        return []
    rewrites: list[Rewrite] = [instrumented] if _has_taps else []
    if marks.current and marks.current.is_on:
        if file not in _sizes and sum(_sizes.values()) + os.path.getsize(file) <= _MOST_MARKED_BYTES:
            _sizes[file] = os.path.getsize(file)
        if file in _sizes:
            rewrites.append(marks.current.marked)
        else:
            marks.current.cannot_see(file)
    return rewrites


def _is_text_of(file: str, source: Any) -> bool:
    """Rather than a part of it, or a tree that pytest has rewritten, whose marks the host could not foresee."""
    with open(file, "rb") as stream:
        data = stream.read()
    return bool(source == (data.decode("utf-8", "replace") if isinstance(source, str) else data))


def _is_users(file: str) -> bool:
    sites = sys.modules.get(__name__.replace("taps.loading", "sites"))
    if sites is None:
        if "torch" in sys.modules or file.startswith((sys.prefix, sys.base_prefix)) or "-packages" in file:
            return False
        # Importing torch starts the tracer, which the taps report to.
        return not _has_taps or bool(
            importlib.util.find_spec("torch") and importlib.import_module("torch") and _is_users(file)
        )
    return bool(getattr(sites, "is_users", None) is not None and sites.is_users[file])


def _compile_instrumented(source: Any, filename: Any, mode: str, flags: int = 0, *args: Any, **kwargs: Any) -> Any:
    options = {**dict(zip(("dont_inherit", "optimize"), args)), **kwargs}
    # The code inherits the caller's `from __future__` import, and not this file's.
    if not options.get("dont_inherit"):
        flags |= sys._getframe(1).f_code.co_flags & _FUTURES
    options["dont_inherit"] = True
    if mode == "exec" and not flags & ast.PyCF_ONLY_AST and (rewrites := _rewrites(filename)):
        if marks.current and not _is_text_of(filename, source):
            marks.current.cannot_see(filename)
        source = _compile(source, filename, mode, flags | ast.PyCF_ONLY_AST, **options)
        for rewrite in rewrites:
            source = rewrite(source, filename)
    return _compile(source, filename, mode, flags, **options)


def _instrumented_code(loader: SourceFileLoader, name: str) -> Any:
    """Cached bytecode is not instrumented."""
    if _rewrites(loader.path):
        return _compile_instrumented(loader.get_data(loader.path), loader.path, "exec", dont_inherit=True)
    return _get_code(loader, name)
