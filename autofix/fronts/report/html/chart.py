"""Lays out each module's gradient sizes on a log scale, with a band for each value that the scale cannot hold."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import ClassVar

from autofix.model.overview import Mark, Overview

_BANDS = {"NaN": 28, "infinite": 41, "zero": 143}
_BAND_ROOM = 15
_SYMBOL_WIDTH = 7
_FLAG_WIDTH = 19
_MOST_DOTS = 40

Point = tuple[float, float]


@dataclass(frozen=True)
class Band:
    name: str
    y: int
    updates: list[int]
    xs: list[float]
    """Fewer than the updates, where their symbols would cover each other."""


@dataclass(frozen=True)
class Flag:
    mark: Mark
    x: float
    label_x: float


@dataclass(frozen=True)
class Chart:
    """In the units of the template's `viewBox`."""

    left: ClassVar[int] = 56
    right: ClassVar[int] = 284

    x_ticks: list[tuple[float, int]]
    y_ticks: list[tuple[float, str]]
    lines: list[list[Point]]
    dots: list[Point]
    bands: list[Band]
    flags: list[Flag]


def charts(overview: Overview) -> list[Chart]:
    """One for each module, all over the same updates. A mark that names no module is drawn in all."""
    dated = [mark for mark in overview.marks if mark.update is not None]
    updates = [update for module in overview.modules for update, _ in module.sizes]
    last = max([1, *updates, *(mark.update or 1 for mark in dated)])
    return [
        _chart(module.sizes, [mark for mark in dated if index in mark.modules or not mark.modules], last)
        for index, module in enumerate(overview.modules)
    ]


def _chart(sizes: Sequence[tuple[int, float]], marks: Sequence[Mark], last: int) -> Chart:
    powers = _powers([math.log10(size) for _, size in sizes if not _band(size)])

    def x(update: int) -> float:
        return _between(Chart.left + 6, Chart.right - 6, (update - 1) / (last - 1) if last > 1 else 0.5)

    bands = []
    for name, height in _BANDS.items():
        if updates := [update for update, size in sizes if _band(size) == name]:
            bands.append(Band(name, height, updates, _thinned([x(update) for update in updates])))
    # The scale takes the room of the bands that are not needed.
    names = {band.name for band in bands}
    top = _BANDS["NaN"] + _BAND_ROOM * (2 if "infinite" in names else "NaN" in names)
    bottom = _BANDS["zero"] - _BAND_ROOM * ("zero" in names)

    def y(power: float) -> float:
        return _between(bottom, top, (power - powers[0]) / (powers[-1] - powers[0]))

    lines = [
        [(x(update), y(math.log10(size))) for update, size in run]
        for band, run in groupby(sizes, lambda entry: _band(entry[1]))
        if not band
    ]
    return Chart(
        x_ticks=[(x(update), update) for update in _update_ticks(last)],
        y_ticks=[(y(power), f"{10.0**power:g}" if abs(power) < 4 else f"1e{power}") for power in powers],
        lines=[line for line in lines if len(line) > 1],
        dots=[point for line in lines if len(line) == 1 or len(sizes) <= _MOST_DOTS for point in line],
        bands=bands,
        flags=_flags([(x(mark.update or 1), mark) for mark in marks]),
    )


def _band(size: float) -> str:
    return "NaN" if math.isnan(size) else "infinite" if math.isinf(size) else "zero" if size <= 0 else ""


def _between(start: float, end: float, share: float) -> float:
    return round(start + (end - start) * share, 1)


def _powers(logs: Sequence[float]) -> range:
    """Two to five evenly spaced powers of ten that enclose the values."""
    if not logs:
        return range(0)
    low = math.floor(min(logs))
    high = max(math.ceil(max(logs)), low + 1)
    step = math.ceil((high - low) / 4)
    return range(low, high + step, step)


def _update_ticks(last: int) -> list[int]:
    step = next(factor * 10**power for power in range(last) for factor in (1, 2, 5) if last <= 5 * factor * 10**power)
    return sorted({1, last, *(update for update in range(step, last, step) if last - update > step * 0.6)})


def _thinned(xs: Sequence[float]) -> list[float]:
    kept = [xs[0]]
    for x in xs:
        if x - kept[-1] >= _SYMBOL_WIDTH:
            kept.append(x)
    return kept


def _flags(places: Sequence[tuple[float, Mark]]) -> list[Flag]:
    """Labels move aside for each other, and stay inside the chart."""
    flags: list[Flag] = []
    for index, (x, mark) in enumerate(sorted(places, key=lambda place: place[0])):
        clear = max(x, flags[-1].label_x + _FLAG_WIDTH) if flags else x
        flags.append(Flag(mark, x, min(clear, Chart.right - _FLAG_WIDTH * (len(places) - 1 - index))))
    return flags
