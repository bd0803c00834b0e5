"""Changing other modules: as they are imported, and wherever they keep a built-in function."""

from __future__ import annotations

import functools
import os
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace
from typing import Any, Callable, Sequence

Function = Callable[..., Any]
Callback = Callable[[ModuleType], None]

real = SimpleNamespace(**vars(os), open_file=open)
"""The functions as they were before any was replaced."""

_CLASSES_THAT_KEEP_FUNCTIONS = ("pathlib", "glob")


class _StandIn:
    """Not a function, because a built-in that is a class attribute must not turn into a method."""

    def __init__(self, original: Function, handler: Function) -> None:
        functools.update_wrapper(self, original)
        self._name = original.__name__
        self._call = functools.partial(handler, original)

    def __call__(self, /, *arguments: Any, **options: Any) -> Any:
        return self._call(*arguments, **options)

    def __reduce__(self) -> str:
        return self._name


def replace_builtins(handlers: dict[Function, Function]) -> None:
    """From now on a call of such a built-in is a call of its handler, with the built-in as the first argument."""
    stand_ins = {id(original): _StandIn(original, handler) for original, handler in handlers.items()}
    holders: list[Any] = [module for module in sys.modules.values() if type(module) is ModuleType]
    for name in _CLASSES_THAT_KEEP_FUNCTIONS:
        holders += [value for value in getattr(sys.modules.get(name), "__dict__", {}).values() if type(value) is type]
    for holder in holders:
        for name, value in list(vars(holder).items()):
            stand_in = stand_ins.get(id(value.__func__ if type(value) is staticmethod else value))
            if stand_in:
                setattr(holder, name, stand_in)
    for able in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks, os.supports_effective_ids):
        able.update([stand_ins[id(function)] for function in able if id(function) in stand_ins])


def wrap(owner: object, name: str, handler: Function) -> None:
    """The same for one function or method, in the one place that defines it."""
    original = getattr(owner, name)

    @functools.wraps(original, updated=())
    def wrapper(*arguments: Any, **options: Any) -> Any:
        return handler(original, *arguments, **options)

    setattr(owner, name, wrapper)


def when_imported(name: str, callback: Callback) -> None:
    """Call back now if the module is loaded, else as soon as its import is complete."""
    if name in sys.modules:
        callback(sys.modules[name])
        return
    _watcher.callbacks.setdefault(name, []).append(callback)
    if _watcher not in sys.meta_path:
        sys.meta_path.insert(0, _watcher)


class _Watcher:
    def __init__(self) -> None:
        self.callbacks: dict[str, list[Callback]] = {}

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        # Out of the table while the other finders work, because some of them ask every finder again.
        callbacks = self.callbacks.pop(name, None)
        if callbacks is None:
            return None
        try:
            found = (finder.find_spec(name, path, target) for finder in sys.meta_path if hasattr(finder, "find_spec"))
            spec = next(filter(None, found), None)
        finally:
            # A spec may be asked for without an import, so the watch ends only when the module has run.
            self.callbacks[name] = callbacks
        if spec and spec.loader:
            spec.loader = _Loader(spec.loader, name)  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, loader: Any, name: str) -> None:
        self._loader = loader
        self._name = name

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        for callback in _watcher.callbacks.pop(self._name, ()):
            callback(module)


_watcher = _Watcher()
