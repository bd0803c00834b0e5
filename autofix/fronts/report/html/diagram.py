"""Lays out losses, modules and optimizers as a table with a row for each link.

A link runs straight across its row, so one can tell which of a module's losses an optimizer applies. A loss or an
optimizer stands in its first row, and a vertical lane leads to its others. Each row draws its own piece of the lanes,
which lets the browser wrap names and break pages.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from autofix.model.overview import Overview

_LANES_WIDTH = 56
"""In percent of the gap between two columns. The rest is for the link's label."""


@dataclass(frozen=True)
class Lane:
    """One row's piece, in percent of the gap. `x` counts from the outer column."""

    x: float
    top: int
    bottom: int


@dataclass(frozen=True)
class Side:
    """A row's loss or optimizer, and the gap between that and the module."""

    index: int | None
    is_first: bool
    x: float
    """Where the row's link leaves its lane."""
    lanes: tuple[Lane, ...]


@dataclass(frozen=True)
class Row:
    loss: Side
    module: int | None
    optimizer: Side
    height: int
    """How many rows the module's cell takes. 0 if it began above."""


def diagram_rows(overview: Overview) -> list[Row]:
    paths: list[tuple[int | None, int | None, int | None]] = []
    for index in range(len(overview.modules)):
        links = [(link.loss, index, link.optimizer) for link in overview.links if link.module == index]
        paths += links or [(None, index, None)]
    linked_losses, linked_optimizers = {path[0] for path in paths}, {path[2] for path in paths}
    paths += [(index, None, None) for index in range(len(overview.losses)) if index not in linked_losses]
    paths += [(None, None, index) for index in range(len(overview.optimizers)) if index not in linked_optimizers]

    losses, modules, optimizers = ([path[column] for path in paths] for column in range(3))
    heights = (
        1 if module is None else modules.count(module) if modules.index(module) == row else 0
        for row, module in enumerate(modules)
    )
    return [Row(*parts) for parts in zip(_sides(losses), modules, _sides(optimizers), heights, strict=True)]


def _sides(column: Sequence[int | None]) -> list[Side]:
    last = {index: row for row, index in enumerate(column) if index is not None}
    first = {index: column.index(index) for index in last}
    slots: dict[int, int] = {}
    for index in (index for index in last if first[index] < last[index]):
        taken = {slot for other, slot in slots.items() if last[other] > first[index]}
        slots[index] = min(set(range(len(taken) + 1)) - taken)
    xs = {index: _LANES_WIDTH * (slot + 1) / (max(slots.values()) + 2) for index, slot in slots.items()}

    sides = []
    for row, own in enumerate(column):
        lanes = tuple(
            Lane(x, 50 if row == first[index] else 0, 50 if row == last[index] else 100)
            for index, x in xs.items()
            if first[index] <= row <= last[index]
        )
        is_first, x = (False, 0.0) if own is None else (row == first[own], xs.get(own, 0.0))
        sides.append(Side(own, is_first, x, lanes))
    return sides
