"""Has the user's files instrumented however they are loaded. This may run before torch is imported."""

from __future__ import annotations

import ast
import builtins
import importlib.util
import os
import sys
from importlib.machinery import SourceFileLoader
from typing import Any

from .instrument import instrumented

_compile, _get_code = builtins.compile, SourceFileLoader.get_code


def install() -> None:
    builtins.compile = _compile_with_taps
    SourceFileLoader.get_code = _code_with_taps  # type: ignore[method-assign, assignment]


def _is_users(file: Any) -> bool:
    if not isinstance(file, str) or not os.path.isfile(file):
        return False
    sites = sys.modules.get(__name__.replace("taps.loading", "sites"))
    if sites is None:
        if "torch" in sys.modules or file.startswith((sys.prefix, sys.base_prefix)) or "-packages" in file:
            return False
        # Importing torch starts the tracer, which the taps report to.
        return bool(importlib.util.find_spec("torch") and importlib.import_module("torch") and _is_users(file))
    return bool(getattr(sites, "is_users", None) is not None and sites.is_users[file])


def _compile_with_taps(source: Any, filename: Any, mode: str, flags: int = 0, *args: Any, **kwargs: Any) -> Any:
    # Without this, the code would inherit this file's `from __future__` import.
    options = {**dict(zip(("dont_inherit", "optimize"), args)), **kwargs, "dont_inherit": True}
    if mode == "exec" and not flags & ast.PyCF_ONLY_AST and _is_users(filename):
        tree = _compile(source, filename, mode, flags | ast.PyCF_ONLY_AST, **options)
        source = instrumented(tree, filename)
    return _compile(source, filename, mode, flags, **options)


def _code_with_taps(loader: SourceFileLoader, name: str) -> Any:
    """Cached bytecode has no taps."""
    if _is_users(loader.path):
        return _compile_with_taps(loader.get_data(loader.path), loader.path, "exec")
    return _get_code(loader, name)
