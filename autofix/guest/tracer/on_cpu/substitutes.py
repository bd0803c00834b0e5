"""Replacements for torch's built-in functions and classes that still pass for the originals."""

from __future__ import annotations

import functools
import sys
from types import MethodType
from typing import Any, Callable, Mapping

import torch.jit._builtins


class _Function:
    """Like a built-in, it does not bind as a method. It equals the original, for the tables that torch keeps."""

    def __init__(self, owner: Any, name: str, around: Callable[..., Any]) -> None:
        self._real, self._around, self._name = getattr(owner, name), around, name
        functools.update_wrapper(self, self._real)
        self.__module__ = owner.__name__

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._around(self._real, *args, **kwargs)

    def __eq__(self, other: object) -> bool:
        return other is self or other is self._real

    def __hash__(self) -> int:
        return hash(self._real)

    def __reduce__(self) -> str:
        return self._name


class _Method(_Function):
    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else MethodType(self, instance)


class _Class(type):
    """Its call gives an object of the original class."""

    _real: Any
    _around: Any

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        return cls._around(cls._real, *args, **kwargs)

    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, cls._real)

    def __getattr__(cls, name: str) -> Any:
        return getattr(cls._real, name)

    def __eq__(cls, other: object) -> bool:
        return other is cls or other is cls._real

    def __hash__(cls) -> int:
        return hash(cls._real)


def replace_function(owner: Any, name: str, around: Callable[..., Any]) -> None:
    """A call goes to `around(original, *args, **kwargs)`."""
    if hasattr(owner, name):
        _put(owner, name, (_Method if isinstance(owner, type) else _Function)(owner, name, around))


def replace_class(owner: Any, name: str, real: Any, around: Callable[..., Any]) -> None:
    """A call goes to `around(real, *args, **kwargs)`."""
    _put(owner, name, _Class(name, (), {"__module__": owner.__name__, "_real": real, "_around": around}))


def _put(owner: Any, name: str, substitute: Any) -> None:
    builtins: Any = torch.jit._builtins
    operator = builtins._find_builtin(getattr(owner, name, None))
    if operator:  # TorchScript knows its operators by identity
        builtins._register_builtin(substitute, operator)
    setattr(owner, name, substitute)


def answering(value: Any) -> Callable[..., Any]:
    return lambda *args, **kwargs: value


def by_caller(is_told: Callable[[str], bool], told: Any, truth: Any) -> Callable[..., Any]:
    """A function that gives `told` to callers in these files. The others would go on to use a GPU's own code."""
    return lambda *args, **kwargs: told if is_told(sys._getframe(1).f_code.co_filename) else truth


def replace_present(modules: tuple[Any, ...], substitutes: Mapping[str, Any]) -> None:
    for module in modules:
        for name in substitutes.keys() & set(dir(module)):
            setattr(module, name, substitutes[name])
