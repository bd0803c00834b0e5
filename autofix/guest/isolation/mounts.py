"""The table of mounts."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from .run import within


class Mount(NamedTuple):
    kind: str
    read_only: bool


class Mounts:
    def __init__(self) -> None:
        self._table: dict[str, Mount] = {"/": Mount("unknown", False)}
        with open("/proc/self/mountinfo", "rb") as file:
            for line in file:
                fields = line.split(b" ")
                point = re.sub(rb"\\([0-7]{3})", lambda escape: bytes([int(escape[1], 8)]), fields[4])
                kind = fields[fields.index(b"-", 6) + 1].decode()
                self._table[os.fsdecode(point)] = Mount(kind, fields[5].startswith(b"ro"))

    def holding(self, path: str) -> Mount:
        while path not in self._table:
            path = os.path.dirname(path)
        return self._table[path]

    def below(self, folder: str) -> list[str]:
        return [point for point in self._table if point != folder and within(point, folder)]

    def nearest_below(self, folder: str) -> list[str]:
        nearest: list[str] = []
        for point in sorted(self.below(folder)):
            if not within(point, *nearest):
                nearest.append(point)
        return nearest
