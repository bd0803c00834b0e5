"""Lists and places, as a sentence gives them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

LineNamer = Callable[[Sequence[tuple[Path, int]]], str]
"""Words for some lines. No message spells a line number itself, since a notebook counts by cells."""


def listed(items: Iterable[str]) -> str:
    *first, last = list(dict.fromkeys(items)) or [""]
    return f"{', '.join(first)} and {last}" if first else last


def name_lines(lines: Sequence[tuple[Path, int]]) -> str:
    numbers = sorted({line for _, line in lines})
    return f"line{'s' if len(numbers) > 1 else ''} {listed(map(str, numbers))}"
