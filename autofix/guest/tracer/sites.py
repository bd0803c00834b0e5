"""Places in the user's code, taken cheaply from the stack."""

from __future__ import annotations

import dis
import functools
import itertools
import os
import re
import sys
from types import CodeType, FrameType
from typing import Any, Iterable, Iterator, Tuple

import torch

Position = Tuple[str, str, int, int, int, int]
"""File, function, line, end line, and the two UTF-8 byte columns (-1 before Python 3.11)."""


def _folder(path: str, up: int = 1) -> str:
    for _ in range(up):
        path = os.path.dirname(path)
    return os.path.realpath(path) + os.sep


_PLUMBING = (_folder(os.path.realpath(__file__), up=3), _folder(torch.__file__))
_INTERPRETER = (_folder(os.__file__), _folder(sys.executable))
_INSTALLED = re.compile(r"[/\\](?:site|dist)-packages[/\\]")
_GENERATED = re.compile(r"^<|[/\\]torchinductor_")


class _Ownership(dict):  # type: ignore[type-arg]
    _packages: tuple[str, ...] = ()

    def adopt(self, packages: Iterable[str]) -> None:
        """Count these installed packages as the user's own. The empty path stands for them all."""
        self._packages = tuple(os.path.join(package, "") for package in packages)
        self.clear()

    def __missing__(self, file: str) -> bool:
        path = os.path.realpath(file)
        foreign = _INSTALLED.search(path) or path.startswith(_PLUMBING + _INTERPRETER)
        adopted = (path + os.sep).startswith(self._packages) and is_third_party(file)
        self[file] = owned = (adopted or not foreign) and not _GENERATED.search(file) and os.path.exists(path)
        return owned


is_users = _Ownership()
"""By file name: whether the file is the user's own."""


@functools.lru_cache(maxsize=None)
def is_third_party(file: str) -> bool:
    path = os.path.realpath(file)
    return bool(_INSTALLED.search(path)) and not path.startswith(_PLUMBING)


def is_foreign_to_torch(file: str) -> bool:
    return is_users[file] or is_third_party(file)


def is_called_by_user() -> bool:
    """Rather than by an installed package."""
    files = (frame.f_code.co_filename for frame in callers(sys._getframe()))
    return bool(is_users[next(filter(is_foreign_to_torch, files), "<none>")])


def is_tracers(file: str) -> bool:
    return file.startswith(os.path.dirname(__file__))


def position(code: CodeType, offset: int) -> Position:
    line = end_line = column = end_column = None
    if hasattr(code, "co_positions"):
        entry: Any = next(itertools.islice(code.co_positions(), max(offset, 0) // 2, None), (None,) * 4)
        line, end_line, column, end_column = entry
    if line is None:
        starts = [number for start, number in dis.findlinestarts(code) if start <= offset and number]
        line = starts[-1] if starts else code.co_firstlineno
    if column is None or end_column is None:
        column = end_column = -1
    return os.path.realpath(code.co_filename), code.co_name, line, end_line or line, column, end_column


def callers(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def user_frames(frame: FrameType | None) -> list[FrameType]:
    """Outermost first."""
    return [caller for caller in callers(frame) if is_users[caller.f_code.co_filename]][::-1]


class Site:
    """A whole stack of user positions, outermost first. There is one object for each."""

    __slots__ = ("frames", "last_backward", "last_node", "number", "places")

    def __init__(self, number: int, frames: tuple[Position, ...]) -> None:
        self.number = number
        self.frames = frames
        self.places = tuple((file, line, column, end) for file, _, line, _, column, end in frames)
        self.last_node = -1
        """The clock when a node was last made here."""
        self.last_backward = -1
        """The clock of the last backward call made here."""

    def lines(self) -> tuple[tuple[str, int], ...]:
        return tuple((frame[0], frame[2]) for frame in self.frames)


_by_frames: dict[tuple[Position, ...], Site] = {}
_by_offsets: dict[tuple[int, ...], Site] = {}
_codes: list[CodeType] = []  # kept alive, so that the ids in the keys above stay theirs
_getframe = sys._getframe


def site_of(steps: Iterable[tuple[CodeType, int]]) -> Site:
    return site_at(tuple(position(code, offset) for code, offset in steps if is_users[code.co_filename]))


def site_at(frames: tuple[Position, ...]) -> Site:
    return _by_frames.setdefault(frames, Site(len(_by_frames), frames))


def count_sites() -> int:
    return len(_by_offsets)


def here() -> Site:
    """The caller's site. This runs once per autograd node, so it hashes ids: hashing code objects is slow."""
    frame: FrameType | None = _getframe(1)
    key: tuple[int, ...] = ()
    while frame is not None:
        code = frame.f_code
        if is_users[code.co_filename]:
            key += (id(code), frame.f_lasti)
        frame = frame.f_back
    site = _by_offsets.get(key)
    if site is None:
        steps = [(frame.f_code, frame.f_lasti) for frame in user_frames(_getframe(1))]
        _codes.extend(code for code, _ in steps)
        site = _by_offsets[key] = site_of(steps)
    return site
