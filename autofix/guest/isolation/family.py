"""Which processes belong to a run. Its keeper adopts orphans, so they all descend from it. Linux only."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import NamedTuple


class Place(NamedTuple):
    parent: int
    group: int


def place_of(process: int) -> Place | None:
    """None where there is no such process or thread."""
    with suppress(OSError, IndexError), open(f"/proc/{process}/stat", "rb") as file:
        fields = file.read().rpartition(b")")[2].split()
        return Place(int(fields[1]), int(fields[2]))
    return None


def everyone() -> dict[int, Place]:
    processes = map(int, filter(str.isdigit, os.listdir("/proc")))
    return {process: place for process in processes if (place := place_of(process))}


def descendants(keeper: int) -> dict[int, Place]:
    places, found = everyone(), {}
    generation = {keeper}
    while children := {process: place for process, place in places.items() if place.parent in generation}:
        found.update(children)
        generation = set(children)
    return found


def descends(process: int, keeper: int) -> bool:
    place = place_of(process)
    while place and place.parent != keeper:
        place = place_of(place.parent)
    return place is not None
