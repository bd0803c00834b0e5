"""Gives this run's heap the state of a saved one. Objects are changed in place, so that whoever holds them sees it."""

from __future__ import annotations

import functools
import importlib
import os
import pickle
import types
import weakref
from collections import deque
from typing import Any, Callable, Iterator

import torch

from ..audit.hiding import count_write
from . import memory
from .graphs import with_lost_graph
from .heap import ATOMS, MAPPINGS, Node, Ref, Unsaveable, describe, identity, native_base, own_dict, slots

_ABSENT = object()
_OWNERS = (torch.nn.Module, torch.optim.Optimizer, torch.Tensor)


def _closed_file() -> Any:
    with open(os.devnull) as file:
        return file


def _frozen(kind: Any, *items: Any) -> Any:
    return native_base(kind).__new__(kind, items)


def _reduced(function: Any, arguments: Any, *state: Any) -> Any:
    iterator = function(*arguments)
    if state and state[0] is not None:
        iterator.__setstate__(state[0])
    return iterator


_MAKERS: dict[str, Callable[..., Any]] = {
    "method": types.MethodType,
    "attribute": getattr,
    "module": importlib.import_module,
    "partial": lambda function, args, keywords: functools.partial(function, *args, **keywords),
    "weak": lambda value: weakref.ref(set() if value is None else value),
    "called": lambda function, *args: function(*args),
    "frozen": _frozen,
    "reduced": _reduced,
    "view": memory.view,
    "inside": memory.inside,
    "closed": _closed_file,
    "exhausted": lambda: iter(()),
}


class Restorer:
    def __init__(self, nodes: list[Node], birth_of: Callable[[Any], int], data: Any) -> None:
        self._nodes, self._birth_of, self._memory = nodes, birth_of, memory.Saved(data, nodes)
        self._compared: dict[tuple[int, int], bool] = {}
        self._twins: dict[int, tuple[Any, Node]] = {}
        """By node: the live object that stands for it, as it is now."""
        self._values: dict[int, Any] = {}
        self._counters: dict[tuple[int, int], Any] = {}
        """By storage and version: a tensor whose version counter the others there share, as views do."""

    def restore(self, root: Any) -> None:
        self._pair(root)
        for number, (live, node) in self._twins.items():
            if node.kind in memory.KINDS and not self._compared.get((number, identity(live))):
                self._memory.overwrite(number, live)
            elif node.kind == "tensor" and not node.label.is_inference:
                self._counters[self._nodes[number].items[0], self._nodes[number].items[1]] = live
        values = [self._value(Ref(number)) for number in range(len(self._nodes))]
        # Attributes first: a key may be hashed by them.
        for fill in (self._fill_fields, self._fill_items):
            for number, (node, value) in enumerate(zip(self._nodes, values)):
                fill(node, value, self._twins[number][1] if number in self._twins else None)
        for number, value in enumerate(values):
            if number not in self._twins and issubclass(type(value), torch.nn.Module):
                # As for a copy, which the tracer then knows of.
                torch.nn.Module.__setstate__(value, {})  # type: ignore[no-untyped-call]

    def _pair(self, root: Any) -> None:
        """Depth first, so that what the set-up made is paired before a loop's variable can point into it."""
        pending: list[tuple[Any, Any, bool]] = [(Ref(0), root, False)]
        taken: set[int] = set()
        while pending:
            number, live, is_owned = pending.pop()
            if type(number) is not Ref or type(live) in ATOMS or number in self._twins or identity(live) in taken:
                continue
            try:
                saved, now = self._nodes[number], describe(live, self._birth_of)
            except Unsaveable:
                continue
            if (saved.kind, saved.label) == (now.kind, now.label) and (is_owned or self._is_itself(number, live, now)):
                self._twins[number] = live, now
                taken.add(identity(live))
                is_owned = is_owned or issubclass(type(live), _OWNERS)
                pending += reversed([(*pair, is_owned) for pair in _counterparts(saved, now, native_base(type(live)))])

    def _is_itself(self, number: int, live: Any, now: Node) -> bool:
        """Other contents may mean another batch, which a loop's iterator can still hold and must get back as it is."""
        if now.kind == "tensor":
            number, version = self._nodes[number].items[:2]
            if now.label.birth >= 0 or now.label.graph or version != now.items[1]:
                return True
            live = now.items[0]
            if self._nodes[number].label != describe(live, self._birth_of).label:
                return False
        elif now.kind not in memory.KINDS:
            return True
        key = number, identity(live)
        if key not in self._compared:
            self._compared[key] = self._memory.equals(number, live)
        return self._compared[key]

    def _value(self, part: Any) -> Any:
        if type(part) is not Ref:
            return part
        if part not in self._values:
            node, twin = self._nodes[part], self._twins.get(part)
            if twin and (node.kind != "made" or _are_same(list(map(self._value, node.items)), twin[1].items)):
                self._values[part] = twin[0]
            else:
                self._values[part] = self._memory.new(part) if node.kind in memory.KINDS else self._new(node)
        return self._values[part]

    def _new(self, node: Node) -> Any:
        if node.kind == "made":
            return _MAKERS[node.label](*map(self._value, node.items))
        if node.kind == "fixed" and node.label[1]:
            return pickle.loads(node.label[1])
        if node.kind == "tensor" and not node.label.hooks:
            return self._new_tensor(node)
        if node.kind == "cell":
            return types.CellType()
        if node.kind not in ("instance", "chance"):
            raise Unsaveable(f"the skipped training made something that cannot be made again: {node.label}")
        kind = self._value(node.fields["__class__"])
        if node.kind == "chance":
            return kind(node.label[1]) if node.label[1] else kind()
        native = native_base(kind)
        value = native.__new__(kind)
        if native is deque:
            deque.__init__(value, (), node.label[1])
        return value

    def _new_tensor(self, node: Node) -> Any:
        with torch.inference_mode(node.label.is_inference):
            tensor = alone = self._over_memory(node)
            if not node.label.is_inference:
                tensor = self._counters.setdefault((node.items[0], node.items[1]), alone).detach()
                tensor.data = alone
            if node.label.graph:
                return with_lost_graph(tensor)
            return torch.nn.Parameter(tensor, False) if node.label.kind is torch.nn.Parameter else tensor

    def _over_memory(self, node: Node) -> Any:
        dtype, shape, stride, offset = node.label.layout
        empty = torch.empty(0, dtype=getattr(torch, dtype), device=node.label.device)
        return empty.set_(self._value(node.items[0]), offset, shape, stride)

    def _fill_fields(self, node: Node, value: Any, now: Node | None) -> None:
        before = now.fields if now else {"__class__": type(value)} if "__class__" in node.fields else {}
        for name in (*node.fields, *(before.keys() - node.fields.keys())):
            # Ours hold positions in this run's source.
            if name not in before or not str(name).startswith("_autofix"):
                wanted = self._value(node.fields[name]) if name in node.fields else _ABSENT
                if not _are_same([wanted], [before.get(name, _ABSENT)]):
                    _store(node.kind, value, name, wanted)

    def _fill_items(self, node: Node, value: Any, now: Node | None) -> None:
        items = list(map(self._value, node.items))
        if node.kind == "tensor":
            self._fill_tensor(node, value, items, now)
        elif now and _are_same(items, now.items):
            return
        elif node.kind == "chance" and type(value) is torch.Generator:
            value.set_state(torch.tensor(list(items[0]), dtype=torch.uint8, device="cpu"))
        elif node.kind == "chance":
            value.__setstate__(pickle.loads(items[0]))
        elif node.kind == "instance" and (items or now):
            _refill(value, items)
        elif node.kind in ("function", "class", "suspended"):
            raise Unsaveable(f"the skipped training changed {node.label}, which cannot be put back")

    def _fill_tensor(self, node: Node, tensor: Any, items: list[Any], now: Node | None) -> None:
        storage, version, requires_grad, gradient, *hooks = items
        if now and identity(storage) != identity(now.items[0]):
            tensor.data = self._over_memory(node)
        if now and version != now.items[1]:  # a graph that has saved it must notice
            count_write(tensor)
        if now and not _are_same(hooks, now.items[4:]):
            raise Unsaveable("the skipped training changed a tensor's hooks")
        if not node.label.graph:
            tensor.requires_grad, tensor.grad = requires_grad, gradient


def _counterparts(saved: Node, now: Node, native: type) -> Iterator[tuple[Any, Any]]:
    yield from ((part, now.fields[name]) for name, part in saved.fields.items() if name in now.fields)
    if native in MAPPINGS:
        by_key = {key: value for key, value in zip(now.items[::2], now.items[1::2]) if type(key) in ATOMS}
        for place in range(0, len(saved.items), 2):
            key, part = saved.items[place : place + 2]
            if type(key) is Ref:
                yield from zip((key, part), now.items[place : place + 2])
            elif key in by_key:
                yield part, by_key[key]
    elif native not in (set, frozenset):
        yield from zip(saved.items, now.items)


def _are_same(ours: list[Any], theirs: list[Any]) -> bool:
    return len(ours) == len(theirs) and all(
        a is b or (type(a) is type(b) and type(a) in ATOMS and a == b) for a, b in zip(ours, theirs)
    )


def _store(kind: str, owner: Any, name: str, value: Any) -> None:
    """Past any `__setattr__` of an instance, which could do more than store."""
    if kind in ("class", "function", "cell"):
        delattr(owner, name) if value is _ABSENT else setattr(owner, name, value)
    elif name == "__class__":
        raise Unsaveable(f"the skipped training changed the class of a {type(owner).__name__}")
    elif name in slots(type(owner)):
        slot = slots(type(owner))[name]
        slot.__delete__(owner) if value is _ABSENT else slot.__set__(owner, value)
    else:
        table = owner.variables if kind == "scope" else own_dict(owner)
        table.pop(name, None) if value is _ABSENT else table.update({name: value})


def _refill(container: Any, items: list[Any]) -> None:
    native = native_base(type(container))
    native.clear(container)
    if native in MAPPINGS:
        for key, value in zip(items[::2], items[1::2]):
            native.__setitem__(container, key, value)
    else:
        (set.update if native is set else native.extend)(container, items)
