"""Describes the files that a run has written, so that two runs can be compared by them."""

from __future__ import annotations

import builtins
import codecs
import contextlib
import io
import itertools
import os
import tempfile
import time
import zipfile
import zlib
from typing import Any, Iterator

import torch

from .patching import wrap

_MOST_ENTRIES = 5000
"""Of the working folder, which is searched for what native code and other programs wrote."""
_MOST_FILES = 2000
_TEXT_BYTES, _MOST_BYTES = 64 << 10, 64 << 20


class Outputs:
    def __init__(self) -> None:
        self._folder, self._began = os.getcwd(), time.time()
        self._opened: set[str] = set()
        wrap(builtins, "open", self._open)
        wrap(io, "open", self._open)
        wrap(torch, "save", self._save)

    def _open(self, real: Any, *args: Any, **kwargs: Any) -> Any:
        file = real(*args, **kwargs)
        if file.writable():
            self._note(args[0] if args else kwargs.get("file"))
        return file

    def _save(self, real: Any, *args: Any, **kwargs: Any) -> None:
        real(*args, **kwargs)
        self._note(args[1] if len(args) > 1 else kwargs.get("f"))

    def _note(self, name: Any) -> None:
        if isinstance(name, (str, bytes, os.PathLike)) and len(self._opened) < _MOST_FILES:
            self._opened.add(os.path.abspath(os.fsdecode(name)))

    def describe(self) -> dict[str, str | int]:
        """By path: the end of a text, or a checksum of any other file."""
        found: dict[str, str | int] = {}
        paths = {*filter(self._is_result, self._opened), *self._changed_in_folder()}
        for path in sorted(filter(os.path.isfile, paths))[:_MOST_FILES]:
            with contextlib.suppress(OSError, zipfile.BadZipFile):
                found[path] = _contents(path)
        return found

    def _is_result(self, path: str) -> bool:
        """Libraries keep their caches in hidden and temporary folders."""
        is_scratch = path.startswith((tempfile.gettempdir() + os.sep, "/dev/", "/proc/")) or os.sep + "." in path
        return path.startswith(self._folder + os.sep) or not is_scratch

    def _changed_in_folder(self) -> Iterator[str]:
        pending, room = [self._folder], _MOST_ENTRIES
        for folder in pending:
            with contextlib.suppress(OSError), os.scandir(folder) as entries:
                for entry in itertools.islice(entries, room):
                    room -= 1
                    if entry.is_dir(follow_symlinks=False):
                        pending.extend([] if entry.name.startswith(".") else [entry.path])
                    elif entry.stat(follow_symlinks=False).st_mtime > self._began and not entry.name.endswith(".py"):
                        yield entry.path


def _contents(path: str) -> str | int:
    if zipfile.is_zipfile(path):
        # The tensors of `torch.save`, without the pickle, which also says whether each had a graph.
        with zipfile.ZipFile(path) as archive:
            members = [each for each in archive.infolist() if not each.filename.endswith((".pkl", "serialization_id"))]
        return zlib.crc32(repr([member.CRC for member in members]).encode())
    with open(path, "rb") as file:
        data = file.read(_MOST_BYTES)
    return zlib.crc32(data) if b"\0" in data else codecs.decode(data[-_TEXT_BYTES:], "utf-8", "replace")
