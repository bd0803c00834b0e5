"""The bytes of tensors and arrays, wherever they live. They pass through in pieces, and are never held twice."""

from __future__ import annotations

import bisect
import ctypes
import math
import sys
from typing import Any, Iterator

import torch

from .heap import Node, Ref

KINDS = ("memory", "array")
_PIECE = 8 << 20


def size(node: Node) -> int:
    return int(node.label[0] if node.kind == "memory" else math.prod(node.label[0]) * node.label[1].itemsize)


def find_hosts(nodes: list[Node], objects: list[Any]) -> None:
    """`torch.from_numpy` makes a storage inside other memory, and only the addresses show which."""
    spans = sorted(
        (_address(value), -size(node), _is_storage(value) and not value.resizable(), number)
        for number, (node, value) in enumerate(zip(nodes, objects))
        if node.kind in KINDS and size(node) and _is_on_cpu(value)
    )
    starts: list[int] = []
    hosts: list[int] = []
    for start, shortness, is_borrowed, number in spans:
        place = bisect.bisect(starts, start) - 1
        if not hosts or start - shortness > starts[place] + size(nodes[hosts[place]]):
            starts.append(start)
            hosts.append(number)
        elif is_borrowed:
            nodes[number] = Node("made", "inside", {}, [Ref(hosts[place]), start - starts[place], -shortness])


def inside(host: Any, offset: int, length: int) -> Any:
    return _flat(raw(host)[offset : offset + length]).untyped_storage()


def raw(value: Any) -> Any:
    """As an array of bytes, which keeps it alive."""
    return _flat(value).numpy() if _is_storage(value) else value.reshape(-1, order="A").view("uint8")


def view(host: Any, kind: Any, offset: int, shape: Any, strides: Any, dtype: Any, is_writable: bool) -> Any:
    array = sys.modules["numpy"].ndarray.__new__(kind, shape, dtype, raw(host), offset, strides)
    array.flags.writeable = is_writable
    return array


def write(file: Any, value: Any) -> None:
    for piece in _pieces(value):
        on_cpu = piece.cpu()
        file.write(_buffer(on_cpu.data_ptr(), len(on_cpu)))


class Saved:
    """The memory in a snapshot's file."""

    def __init__(self, file: Any, nodes: list[Node]) -> None:
        self._file, self._nodes = file, nodes
        self._offsets, offset = {}, file.tell()
        for number, node in enumerate(nodes):
            if node.kind in KINDS:
                self._offsets[number], offset = offset, offset + size(node)

    def equals(self, number: int, live: Any) -> bool:
        return number in self._offsets and next(self._differences(number, live), None) is None

    def overwrite(self, number: int, live: Any) -> None:
        """What is the same is not written, as it may be a mapped file."""
        for piece, saved in self._differences(number, live):
            piece.copy_(saved)

    def new(self, number: int) -> Any:
        node = self._nodes[number]
        if node.kind == "memory":
            value = torch.empty(size(node), dtype=torch.uint8, device=node.label[1]).untyped_storage()
        else:
            value = sys.modules["numpy"].empty(*node.label[:3])
            value.flags.writeable = node.label[3]
        self.overwrite(number, value)
        return value

    def _differences(self, number: int, live: Any) -> Iterator[tuple[Any, Any]]:
        if _length(live) != size(self._nodes[number]):
            raise ValueError("a storage has another size")
        self._file.seek(self._offsets[number])
        for piece in _pieces(live):
            saved = torch.empty(len(piece), dtype=torch.uint8, device="cpu")
            if self._file.readinto(_buffer(saved.data_ptr(), len(saved))) != len(saved):
                raise EOFError("the snapshot is cut short")
            if not torch.equal(piece.cpu(), saved):
                yield piece, saved


def _pieces(value: Any) -> Iterator[Any]:
    for start in range(0, _length(value), _PIECE):
        yield _flat(value)[start : start + _PIECE]


def _is_storage(value: Any) -> bool:
    return type(value) is torch.UntypedStorage


def _is_on_cpu(value: Any) -> bool:
    return not _is_storage(value) or value.device.type == "cpu"


def _address(value: Any) -> int:
    return int(value.data_ptr() if _is_storage(value) else value.ctypes.data)


def _length(value: Any) -> int:
    return int(value.nbytes() if _is_storage(value) else value.nbytes)


def _flat(value: Any) -> Any:
    """With a version counter of its own, so that autograd sees no write."""
    if _is_storage(value):
        return torch.empty(0, dtype=torch.uint8, device=value.device).set_(value)
    buffer = _buffer(_address(value), _length(value))
    buffer.owner = value
    return torch.frombuffer(buffer, dtype=torch.uint8)


def _buffer(address: int, length: int) -> Any:
    return (ctypes.c_char * length).from_address(address)
