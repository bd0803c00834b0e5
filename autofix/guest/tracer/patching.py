"""Wraps torch's and the standard library's functions."""

from __future__ import annotations

import functools
from typing import Any, Callable

import torch

is_compiling: Callable[[], bool] = getattr(getattr(torch, "compiler", None), "is_compiling", lambda: False)


def wrap(owner: Any, name: str, around: Callable[..., Any]) -> None:
    """Replace `owner.name` by a function that calls `around(original, *args, **kwargs)`."""
    original = getattr(owner, name)

    def handler() -> Callable[..., Any]:
        """torch.compile inspects the wrapper's closure, and can fail on a bound method there."""
        return around

    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        # torch.compile cannot follow the tracer's bookkeeping, and would break its graph there.
        if is_compiling():
            return original(*args, **kwargs)
        return handler()(original, *args, **kwargs)

    setattr(owner, name, wrapper)


class Patches:
    """Replacements that last only while they are needed."""

    def __init__(self) -> None:
        self._made: list[tuple[Any, str, Any, Any]] = []

    def __bool__(self) -> bool:
        return bool(self._made)

    def set(self, owner: Any, name: str, value: Any) -> None:
        self._made.append((owner, name, vars(owner).get(name), value))
        setattr(owner, name, value)

    def wrap(self, owner: Any, name: str, around: Callable[..., Any]) -> None:
        before = vars(owner).get(name)
        wrap(owner, name, around)
        self._made.append((owner, name, before, vars(owner)[name]))

    def undo(self) -> None:
        """What someone has replaced in turn stays."""
        while self._made:
            owner, name, before, ours = self._made.pop()
            if vars(owner).get(name) is ours:
                delattr(owner, name) if before is None else setattr(owner, name, before)
