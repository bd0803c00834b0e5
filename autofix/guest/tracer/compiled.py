"""Keeps torch.compile from compiling the tracer's callbacks, which run in the middle of compiled code."""

from __future__ import annotations

import sys
from types import FunctionType
from typing import Any

import torch

from .patching import wrap


def install(eager: bool) -> None:
    if hasattr(torch, "compile"):
        wrap(torch, "compile", _compile)
    if eager and hasattr(getattr(torch, "compiler", None), "set_stance"):
        torch.compiler.set_stance("force_eager")


def _compile(real: Any, *args: Any, **kwargs: Any) -> Any:
    compiled = real(*args, **kwargs)
    keep_out(str(__package__))
    return compiled


def keep_out(package: str) -> None:
    """Have the compiler pass over every function of this package's loaded modules."""
    folder = sys.modules[package].__path__[0]
    skip = getattr(sys.modules.get("torch._dynamo.eval_frame"), "skip_code", lambda code: None)
    modules = [module for name, module in list(sys.modules.items()) if name.startswith(f"{package}.")]
    members = [member for module in modules for member in vars(module).values()]
    members += [var for kind in members if isinstance(kind, type) for var in vars(kind).values()]
    members += [
        member.__wrapped__ for member in members if isinstance(member, FunctionType) and hasattr(member, "__wrapped__")
    ]
    pending = [member.__code__ for member in members if isinstance(member, FunctionType)]
    while pending:
        code = pending.pop()
        if code.co_filename.startswith(folder):
            skip(code)
            pending.extend(const for const in code.co_consts if isinstance(const, type(code)))
