"""The cells of an .ipynb file, read and replaced without touching any other byte."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from autofix.model.job import InputError

KERNEL_HISTORY = "<kernel>.ipynb"
"""The name of a notebook that is no file: its cell N is a live kernel's `In[N]`."""

_SPACE = re.compile(r"[ \t\r\n]*")
_CHARACTER = re.compile(r"\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u....|\\.|.", re.DOTALL)
_ESCAPED_NON_ASCII = re.compile(r"(?<!\\)\\u(?!00[0-7])")
_SURROGATE = re.compile("[\\ud800-\\udfff]")
_DECODER = json.JSONDecoder()


def is_notebook(path: Path) -> bool:
    return path.suffix.lower() == ".ipynb"


def cell_name(path: Path, number: int) -> str:
    return f"In[{number}]" if path.name == KERNEL_HISTORY else f"cell {number}"


def cell_title(path: Path, number: int, file_name: str) -> str:
    """The cell's name after its file's."""
    name = cell_name(path, number)
    return name if path.name == KERNEL_HISTORY else f"{file_name}, {name}"


def cell_lines(source: str, keep_ends: bool = False) -> list[str]:
    lines = io.StringIO(source, newline="").readlines()
    return lines if keep_ends else [line.rstrip("\r\n") for line in lines]


@dataclass(frozen=True)
class Cell:
    source: str
    tags: tuple[object, ...]
    stored: slice
    """Where the source's JSON value stands in the file's text."""
    id: str | None


class Notebook:
    def __init__(self, path: Path, data: bytes) -> None:
        self.path, self.data = path, data
        self.cells: dict[int, Cell] = {}
        """The code cells, by their place among all cells, from 1."""
        try:
            self._text = data.decode()
            start = _skip(self._text, int(self._text.startswith("\ufeff")))
            document = json.loads(self._text.removeprefix("\ufeff"))
        except (ValueError, RecursionError) as error:
            raise self._malformed(f"it is not JSON in UTF-8 ({error})") from error
        self._check(document)
        stored_cells = _members(self._text, dict(_members(self._text, start))["cells"].start)
        for number, (cell, (_, stored)) in enumerate(zip(document["cells"], stored_cells, strict=True), 1):
            if not isinstance(cell, dict) or not isinstance(cell.get("cell_type"), str):
                raise self._malformed(f"cell {number} has no type")
            if cell["cell_type"] == "code":
                self.cells[number] = self._cell(number, cell, stored)

    def with_sources(self, sources: Mapping[int, str]) -> bytes:
        text = self._text
        for number in sorted(sources, reverse=True):
            cell = self.cells[number]
            if sources[number] != cell.source:
                text = text[: cell.stored.start] + self._spelled(cell, sources[number]) + text[cell.stored.stop :]
        return text.encode()

    def stored_position(self, number: int, line: int, column: int, is_end: bool = False) -> tuple[int, int]:
        """The line and column in the file of a position in a cell."""
        cell = self.cells[number]
        index = sum(map(len, cell_lines(cell.source, keep_ends=True)[: line - 1])) + column - 1 - is_end
        characters, offset = self._characters(cell), cell.stored.start
        if characters:
            offset = characters[max(0, min(index, len(characters) - 1))].span()[is_end]
        before = cell_lines(self._text[:offset].removeprefix("\ufeff") + " ")
        return len(before), len(before[-1])

    def _check(self, document: object) -> None:
        if isinstance(document, dict) and "worksheets" in document:
            raise self._malformed("it is in format 3. Save it once in Jupyter to make it format 4")
        if not isinstance(document, dict) or not isinstance(document.get("cells"), list):
            raise self._malformed("it has no list of cells")
        language = _get(document, "metadata", "kernelspec", "language")
        language = language or _get(document, "metadata", "language_info", "name")
        if language and "python" not in str(language).lower():
            raise InputError(f"{self.path.name} is a notebook for {language}, and autofix runs only Python.")

    def _cell(self, number: int, cell: dict[str, Any], stored: slice) -> Cell:
        source, tags = cell.get("source"), _get(cell, "metadata", "tags")
        if not isinstance(source, str | list) or not all(isinstance(line, str) for line in source):
            raise self._malformed(f"the source of cell {number} is not text")
        place = dict(_members(self._text, stored.start))["source"]
        name = cell.get("id") or _get(cell, "metadata", "id")  # the second is Colab's
        return Cell("".join(source), tuple(tags) if isinstance(tags, list) else (), place, str(name) if name else None)

    def _malformed(self, reason: str) -> InputError:
        return InputError(f"{self.path.name} is not a notebook that autofix can read: {reason}.")

    def _strings(self, cell: Cell) -> list[slice]:
        is_list = self._text[cell.stored.start] == "["
        return [item for _, item in _members(self._text, cell.stored.start)] if is_list else [cell.stored]

    def _characters(self, cell: Cell) -> list[re.Match[str]]:
        """How and where the file spells each character of the source."""
        strings = self._strings(cell)
        return [
            found for string in strings for found in _CHARACTER.finditer(self._text, string.start + 1, string.stop - 1)
        ]

    def _spelled(self, cell: Cell, source: str) -> str:
        """The JSON for a new source, in the layout of the old one. Lines that stay keep their spelling."""
        text, stored, characters = self._text, cell.stored, iter(self._characters(cell))
        old = {line: "".join(next(characters)[0] for _ in line) for line in cell_lines(cell.source, keep_ends=True)}
        escapes = text.removeprefix("\ufeff").isascii() and bool(_ESCAPED_NON_ASCII.search(text))
        lines = [
            old.get(line) or json.dumps(line, ensure_ascii=escapes or bool(_SURROGATE.search(line)))[1:-1]
            for line in cell_lines(source, keep_ends=True)
        ]
        if text[stored.start] == '"':
            return f'"{"".join(lines)}"'
        if not lines:
            return "[]"
        items = self._strings(cell) or [slice(stored.start + 1, stored.stop - 1)]
        opening, closing = text[stored.start : items[0].start], text[items[-1].stop : stored.stop]
        spaced = " " * (text[stored.start - 1] == " ")
        comma = text[items[0].stop : items[1].start] if len(items) > 1 else "," + (opening[1:] or spaced)
        return opening + comma.join(f'"{line}"' for line in lines) + closing


def _get(value: object, *keys: str) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _skip(text: str, offset: int) -> int:
    space = _SPACE.match(text, offset)
    return space.end() if space else offset


def _members(text: str, start: int) -> Iterator[tuple[str, slice]]:
    """The key (empty in an array) and place of each value in the valid JSON object or array at `start`."""
    offset = _skip(text, start + 1)
    while text[offset] not in "]}":
        key = ""
        if text[start] == "{":
            key, offset = _DECODER.raw_decode(text, offset)
            offset = _skip(text, _skip(text, offset) + 1)
        end = _DECODER.raw_decode(text, offset)[1]
        yield key, slice(offset, end)
        offset = _skip(text, end)
        offset = _skip(text, offset + (text[offset] == ","))
