"""Describes every object that the user's variables reach. What it cannot describe in full, it refuses."""

from __future__ import annotations

import ast
import enum
import functools
import gc
import inspect
import io
import logging
import os
import pathlib
import pickle
import random
import sys
import threading
import time
import types
import weakref
from collections import OrderedDict, defaultdict, deque
from typing import Any, Callable, NamedTuple, TypeVar

import torch

from ..sites import is_users
from .graphs import graph_of

ATOMS = frozenset((type(None), bool, int, float, complex, str, bytes, range))
MAPPINGS = (dict, OrderedDict, defaultdict)
NO_ROOM = "there is too little room for a snapshot"

_PLAIN = (object, types.SimpleNamespace, *MAPPINGS, list, set, deque)
_GUEST = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
_OUTSIDE = ("multiprocessing", "subprocess", "socket", "threading", "concurrent", "asyncio", "tempfile", "sqlite3")
"""Their objects stand for something that lives outside the heap."""
_SINKS = ("SummaryWriter", "writer")
"""TensorBoard's and that of `csv`. They only pass on what they are given."""
_LOCKS = (type(threading.Lock()), type(threading.RLock()))
_NATIVE_MEMBERS = (types.WrapperDescriptorType, types.MethodDescriptorType)
_OF_CODE = (types.FrameType, types.CodeType, types.FunctionType)
_HEAP_TYPE = 1 << 9
_CACHED = type(functools.lru_cache()(len))
_MOST_PICKLED = 64 << 20
_NODE_BYTES, _PART_BYTES = 500, 50
"""About what a description takes in memory."""
_Result = TypeVar("_Result")


class Unsaveable(Exception):
    """The message names what stands in the way."""


class Ref(int):
    """The number of a node."""


class Node(NamedTuple):
    kind: str
    label: Any
    """An object of another run can stand for this one only if its kind and label are the same."""
    fields: dict[str, Any]
    items: list[Any]
    """For a mapping: keys and values in turn."""


class Scope:
    """The variables of a module or a frame."""

    def __init__(self, name: str, variables: dict[str, Any]) -> None:
        self.name, self.variables = name, variables


def _by_class(function: Callable[[type], _Result]) -> Callable[[type], _Result]:
    return functools.lru_cache(maxsize=4096)(function)


def walk(root: Any, birth_of: Callable[[Any], int], deadline: float, room: int) -> tuple[list[Node], list[Any], int]:
    """Nodes that hold atoms and references, the object of each, and their bytes. `TimeoutError` at the deadline."""
    objects, numbers, nodes, size = [root], {identity(root): Ref(0)}, [], 0

    def refer(value: Any) -> Any:
        nonlocal size
        if type(value) in ATOMS:
            size += len(value) if type(value) in (str, bytes) else 0
            return value
        number = numbers.setdefault(identity(value), Ref(len(objects)))
        if number == len(objects):
            objects.append(value)
        return number

    for value in objects:
        if time.monotonic() > deadline:
            raise TimeoutError
        kind, label, fields, items = describe(value, birth_of)
        size += _NODE_BYTES + _PART_BYTES * (len(fields) + len(items)) + len((kind == "fixed" and label[1]) or "")
        if size > room:
            raise Unsaveable(NO_ROOM)
        nodes.append(Node(kind, label, {name: refer(each) for name, each in fields.items()}, list(map(refer, items))))
    return nodes, objects, size


def identity(value: Any) -> int:
    return int(value._cdata) if type(value) is torch.UntypedStorage else id(value)


def describe(value: Any, birth_of: Callable[[Any], int]) -> Node:
    return _describer(type(value))(value) if not issubclass(type(value), torch.Tensor) else _tensor(value, birth_of)


@_by_class
def native_base(kind: type) -> Any:
    """The class whose C code holds the part of an instance that its attributes do not show."""
    return next(base for base in kind.__mro__ if not base.__flags__ & _HEAP_TYPE or _has_native_members(base))


def _has_native_members(kind: type) -> bool:
    members = vars(kind)
    return getattr(members.get("__new__"), "__self__", None) is kind or any(
        type(member) in _NATIVE_MEMBERS and member.__objclass__ is kind for member in members.values()
    )


@_by_class
def slots(kind: type) -> dict[str, Any]:
    members = (member for base in reversed(kind.__mro__) for member in vars(base).items())
    return {name: slot for name, slot in members if type(slot) is types.MemberDescriptorType and not _is_special(name)}


def own_dict(value: Any) -> dict[str, Any]:
    return object.__getattribute__(value, "__dict__") if type(value).__dictoffset__ else {}


def _is_special(name: Any) -> bool:
    return isinstance(name, str) and name.startswith("__") and name.endswith("__")


@_by_class
def _describer(kind: type) -> Callable[[Any], Node]:
    exact: dict[type, Callable[[Any], Node]] = {
        Scope: _scope,
        types.FunctionType: _function,
        types.CellType: _cell,
        types.MethodType: lambda method: _made("method", method.__func__, method.__self__),
        types.BuiltinFunctionType: _builtin,
        types.GeneratorType: _suspended,
        functools.partial: lambda call: _made("partial", call.func, call.args, call.keywords),
        weakref.ref: lambda reference: _made("weak", reference()),
        weakref.ProxyType: lambda proxy: _made("called", weakref.proxy, proxy.__repr__.__self__),
        staticmethod: lambda method: _made("called", staticmethod, method.__func__),
        classmethod: lambda method: _made("called", classmethod, method.__func__),
        _CACHED: _cached,
        torch.UntypedStorage: _storage,
        torch.Generator: _chance,
    }
    if kind in exact:
        return exact[kind]
    package, names = str(kind.__module__).partition(".")[0], {base.__name__ for base in kind.__mro__}
    if issubclass(kind, (*_LOCKS, logging.Filterer)) or package.startswith("_autofix") or not names.isdisjoint(_SINKS):
        return lambda value: _fixed(kind.__name__)
    if any(str(base.__module__).partition(".")[0] in _OUTSIDE for base in kind.__mro__):
        return _refuse
    by_base: list[tuple[Any, Callable[[Any], Node]]] = [
        (types.ModuleType, lambda module: _made("module", module.__name__)),
        ((enum.Enum, enum.EnumMeta, pathlib.PurePath), _pickled),
        (type, _class),
        (random.Random, _chance),
        ((io.StringIO, io.BytesIO), _pickled),
        (io.IOBase, _file),
        ((tuple, frozenset), lambda value: _made("frozen", kind, *native_base(kind).__iter__(value))),
    ]
    if "numpy" in sys.modules:
        numpy = sys.modules["numpy"]
        by_base.append((numpy.ndarray, _array))
    if "numpy.random" in sys.modules:
        chance = sys.modules["numpy.random"]
        by_base.append(((chance.RandomState, chance.BitGenerator), _chance))
        by_base.append((chance.Generator, lambda generator: _made("called", kind, generator.bit_generator)))
    if package in ("builtins", "itertools") and hasattr(kind, "__next__"):
        return _iterator
    other = _instance if native_base(kind) in _PLAIN else _pickled
    return next((describer for bases, describer in by_base if issubclass(kind, bases)), other)


def _refuse(value: Any) -> Node:
    raise Unsaveable(f"a variable holds a {type(value).__name__}")


def _fixed(label: Any, pickled: bytes | None = None) -> Node:
    """It is never changed. Another run has the like of it, or loads the pickle."""
    return Node("fixed", (label, pickled), {}, [])


def _made(how: str, *parts: Any) -> Node:
    """It cannot change, and is made anew if one of its parts is another object."""
    return Node("made", how, {}, list(parts))


class _Pickler(pickle.Pickler):
    def persistent_id(self, value: Any) -> None:
        if issubclass(type(value), torch.Tensor):  # a copy would part from the one that is trained
            _refuse(value)


class _Bounded(io.BytesIO):
    def write(self, data: Any) -> int:
        if self.tell() + memoryview(data).nbytes > _MOST_PICKLED:
            raise Unsaveable(NO_ROOM)
        return super().write(data)


def _pickled(value: Any) -> Node:
    data = _Bounded()
    try:
        _Pickler(data, pickle.HIGHEST_PROTOCOL).dump(value)
    except Exception:
        _refuse(value)
    return _fixed(type(value).__name__, data.getvalue())


def _named(value: Any) -> Node:
    """A library's class or function."""
    try:
        return _pickled(value)
    except Unsaveable:
        return _fixed(value.__qualname__)


def _attributes(value: Any) -> dict[str, Any]:
    fields = dict(own_dict(value))
    for name, slot in slots(type(value)).items():
        try:
            fields[name] = slot.__get__(value)
        except AttributeError:
            continue
    return fields


def _instance(value: Any) -> Node:
    native, items = native_base(type(value)), []
    if native in MAPPINGS:
        items = [each for pair in native.items(value) for each in pair]
    elif native in (list, set, deque):
        items = list(native.__iter__(value))
    label = type(value).__qualname__, native is deque and value.maxlen
    return Node("instance", label, {**_attributes(value), "__class__": type(value)}, items)


def _scope(scope: Scope) -> Node:
    variables = {name: value for name, value in scope.variables.items() if not _is_special(name)}
    return Node("scope", scope.name, variables, [])


def _class(kind: type) -> Node:
    if not is_users[getattr(sys.modules.get(kind.__module__), "__file__", None) or "<none>"]:
        return _named(kind)
    members = {
        name: member
        for name, member in vars(kind).items()
        if type(member) in (types.FunctionType, _CACHED)
        or (type(member) in (staticmethod, classmethod) and not _is_special(name))
        or not (_is_special(name) or name == "_abc_impl" or hasattr(type(member), "__get__"))
    }
    return Node("class", kind.__qualname__, members, list(kind.__bases__))


def _function(function: Any) -> Node:
    code = function.__code__
    if not is_users[code.co_filename]:
        named = _named(function)
        if named.label[1] or not function.__closure__ or os.path.abspath(code.co_filename).startswith(_GUEST):
            return named
    fields = {**vars(function), "__defaults__": function.__defaults__, "__kwdefaults__": function.__kwdefaults__}
    label = function.__qualname__, code.co_filename, code.co_freevars, _rank(code, code.co_name, code.co_firstlineno)
    return Node("function", label, fields, list(function.__closure__ or ()))


def _rank(code: types.CodeType, name: str, line: int) -> int:
    """Among the file's functions of that name, or its yields. Edits and marks move lines and offsets, but not this."""
    return sum(other < line for other in _definitions(code.co_filename).get(name, ()))


@functools.lru_cache(maxsize=None)
def _definitions(file: str) -> dict[str, list[int]]:
    lines: dict[str, list[int]] = {}
    with open(file, "rb") as source:
        for node in ast.walk(ast.parse(source.read())):
            if isinstance(node, (ast.FunctionDef, ast.Lambda)):
                lines.setdefault(getattr(node, "name", "<lambda>"), []).append(node.lineno)
            elif isinstance(node, (ast.Yield, ast.YieldFrom)):
                lines.setdefault("yield", []).append(node.lineno)
    return lines


def _cached(function: Any) -> Node:
    """What `lru_cache` holds cannot be set, so the skipped training must have added nothing."""
    if not is_users[getattr(getattr(function.__wrapped__, "__code__", None), "co_filename", "<none>")]:
        return _named(function)
    held = (value for value in gc.get_referents(function) if not (isinstance(value, type) or _is_cache_index(value)))
    return Node("suspended", (function.__qualname__, function.cache_info().misses), {}, list(held))


def _is_cache_index(value: Any) -> bool:
    return type(value) is dict and type(next(iter(value.values()), None)).__name__ == "_lru_list_elem"


def _builtin(function: Any) -> Node:
    owner = function.__self__
    if owner is None or issubclass(type(owner), types.ModuleType) or type(owner).__name__ == "PyCapsule":
        return _named(function)
    return _made("attribute", owner, function.__name__)


def _cell(cell: Any) -> Node:
    try:
        return Node("cell", None, {"cell_contents": cell.cell_contents}, [])
    except ValueError:
        return Node("cell", None, {}, [])


def _suspended(generator: Any) -> Node:
    """It cannot be set to a place. A run may find it there, if it is the one that the skipped loop draws from."""
    frame = generator.gi_frame
    if frame is None:
        return _made("exhausted")
    if generator.gi_running:
        _refuse(generator)
    held = (value for value in gc.get_referents(generator, frame) if type(value) not in _OF_CODE)
    items = [value for value in held if value is not frame.f_globals and value is not frame.f_builtins]
    place = _rank(frame.f_code, "yield", frame.f_lineno) if is_users[frame.f_code.co_filename] else frame.f_lasti
    return Node("suspended", (generator.__qualname__, inspect.getgeneratorstate(generator), place), {}, items)


def _iterator(iterator: Any) -> Node:
    try:
        return _made("reduced", *iterator.__reduce__())
    except TypeError:
        return _refuse(iterator)


def _chance(generator: Any) -> Node:
    is_torchs = type(generator) is torch.Generator
    state = bytes(generator.get_state().tolist()) if is_torchs else pickle.dumps(generator.__getstate__())
    label = type(generator).__qualname__, str(generator.device) if is_torchs else None
    return Node("chance", label, {**own_dict(generator), "__class__": type(generator)}, [state])


def _file(file: Any) -> Node:
    """What has been written is put back with the files."""
    if file.closed:
        return _made("closed")
    return _fixed("stream" if file.writable() or not file.seekable() else (getattr(file, "name", ""), file.tell()))


def _storage(storage: Any) -> Node:
    if getattr(storage, "filename", None):
        raise Unsaveable("a variable holds a tensor that writes to a file")
    return Node("memory", (storage.nbytes(), str(storage.device)), {}, [])


def _array(array: Any) -> Node:
    numpy, base = sys.modules["numpy"], array.base
    is_plain = type(array) in (numpy.ndarray, numpy.memmap) and not array.dtype.hasobject
    if is_plain and (isinstance(base, torch.Tensor) or (isinstance(base, numpy.ndarray) and base.flags.forc)):
        host = base.untyped_storage() if isinstance(base, torch.Tensor) else base
        offset = array.ctypes.data - (host.data_ptr() if isinstance(host, torch.UntypedStorage) else host.ctypes.data)
        return _made("view", host, type(array), offset, array.shape, array.strides, array.dtype, array.flags.writeable)
    if getattr(array, "filename", None) and type(array) is numpy.memmap:
        if array.mode != "r":
            raise Unsaveable("a variable holds an array that writes to a file")
        return _fixed((str(array.filename), array.offset, array.shape, array.strides))
    if is_plain and type(array) is numpy.ndarray and array.flags.forc:
        return Node("array", (array.shape, array.dtype, "FC"[array.flags.c_contiguous], array.flags.writeable), {}, [])
    return _pickled(array) if array.nbytes < _MOST_PICKLED else _refuse(array)


def _tensor(tensor: Any, birth_of: Callable[[Any], int]) -> Node:
    is_plain = type(tensor) in (torch.Tensor, torch.nn.Parameter) and tensor.layout == torch.strided
    if not is_plain or tensor.is_quantized or tensor.is_nested or tensor.is_meta or tensor.is_conj() or tensor.is_neg():
        raise Unsaveable("a variable holds a tensor that is not a plain one")
    graph = graph_of(tensor)
    layout = str(tensor.dtype).partition(".")[2], tuple(tensor.shape), tensor.stride(), tensor.storage_offset()
    hooks = (
        [] if graph else [getattr(tensor, name, None) for name in ("_backward_hooks", "_post_accumulate_grad_hooks")]
    )
    hooks = [hook for table in hooks if table for hook in table.values()]
    label = TensorLabel(
        type(tensor), layout, str(tensor.device), tensor.is_inference(), birth_of(tensor), graph, len(hooks)
    )
    version = 0 if label.is_inference else tensor._version
    state = [tensor.untyped_storage(), version, tensor.requires_grad, None if graph else tensor.grad]
    return Node("tensor", label, dict(vars(tensor)), [*state, *hooks])


class TensorLabel(NamedTuple):
    kind: Any
    layout: tuple[Any, ...]
    device: str
    is_inference: bool
    birth: int
    graph: Any
    hooks: int
