"""A notebook's cells as one Python script, and the way back for positions and edits."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from autofix.files.notebook import Notebook, cell_lines, cell_name, cell_title
from autofix.model.job import Sources
from autofix.model.report import Span
from autofix.model.wording import name_lines
from autofix.notebook.lexer import shifted
from autofix.notebook.magics import Line, Translation, translate

_FIRST_LINE = 2
"""The line above is for `__future__` imports."""
_MARKER = re.compile(r"\s*(?:pass|for .*:)  # autofix-cell (?P<index>\d+)(?: may fail)?")
_TAG = re.compile(r"  # autofix-line (?P<index>\d+)\.(?P<row>\d+)")
_MODULE_HEADER = "# autofix-header"
_LOOP_BODY = "    "


@dataclass(frozen=True)
class Step:
    """One run of a cell."""

    cell: int
    stop: int | None = None
    """Only the lines above this one ran."""
    may_fail: bool = False
    """An error ends the cell, and the next one runs."""
    outdated: bool = False
    """The user has changed the cell since, so this text cannot be repaired."""


@dataclass(frozen=True)
class _Part:
    step: Step
    cell: Translation
    indent: str


def steps_of(notebook: Notebook) -> list[Step]:
    cells = notebook.cells.items()
    return [Step(n, may_fail="raises-exception" in cell.tags) for n, cell in cells if "skip-execution" not in cell.tags]


def without_tags(text: str) -> str:
    return _TAG.sub("", text)


class Script:
    def __init__(self, notebook: Notebook, steps: Sequence[Step] | None = None) -> None:
        self.notebook, self._steps = notebook, steps
        self.path = notebook.path.with_name(f".{notebook.path.stem.strip('<>')}-cells.py")
        self.notes: list[str] = []
        self._parts: list[_Part] = []
        self._rows: list[tuple[_Part, Line]] = []
        self._modules: dict[Path, _Part] = {}
        self.sources = self._assemble(steps_of(notebook) if steps is None else steps)
        """The script, and each module that a cell writes."""

    def edited(self, data: bytes) -> Script:
        return Script(Notebook(self.notebook.path, data), self._steps)

    def place(self, script_line: int) -> tuple[int, int]:
        """The cell, and the line in it."""
        part, line = self._row(script_line)
        return part.step.cell, line.number

    def name_lines(self, lines: Sequence[tuple[Path, int]]) -> str:
        """The `LineNamer` for this script. It speaks of cells."""
        by_cell: defaultdict[int, list[tuple[Path, int]]] = defaultdict(list)
        for path, line in sorted(lines):
            span = self.span(Span(path, line, 1, line, 1))
            by_cell[span.cell].append((span.file, span.line))
        return " and ".join(
            name_lines(places) + (f" of {cell_name(self.notebook.path, cell)}" if cell else "")
            for cell, places in by_cell.items()
        )

    def span(self, span: Span) -> Span:
        if span.file in self._modules:
            return replace(span, file=self.notebook.path, cell=self._modules[span.file].step.cell)
        if span.file != self.path:
            return span
        part, first = self._row(span.line)
        end_part, last = self._row(span.end_line)
        column, end_column = _column(part, first, span.column, False), _column(part, last, span.end_column, True)
        if end_part is not part:
            last, end_column = first, len(part.cell.margin + first.original.partition("\n")[0]) + 1
        return Span(self.notebook.path, first.number, column, last.number, end_column, part.step.cell)

    def notebook_for(self, sources: Sources) -> bytes:
        """The notebook, with the edits in `sources` made to its cells. `runs_as` tells whether they all fit."""
        cells: dict[int, str] = {}
        chunks = list(self._chunks(sources[self.path])) if self.path in sources else []
        before = dict(self._chunks(self.sources[self.path]))
        edits = [
            (self._parts[index], self._restored(index, lines)) for index, lines in chunks if lines != before[index]
        ]
        for path, part in self._modules.items():
            if path in sources:
                edits.append((part, [line for line in _lines(sources[path]) if line.strip() != _MODULE_HEADER]))
        for part, lines in edits:
            if not part.step.outdated:
                cells.setdefault(part.step.cell, self._source(part, lines))
        return self.notebook.with_sources(cells)

    def runs_as(self, sources: Sources) -> bool:
        def essence(source: bytes) -> list[str]:
            return [without_tags(line) for line in _lines(source) if line.strip()]

        return all(essence(source) == essence(self.sources.get(path, b"")) for path, source in sources.items())

    def _assemble(self, steps: Sequence[Step]) -> dict[Path, bytes]:
        path, loops = self.notebook.path, {}
        for block, times in _repeats(steps):
            if times > 1:
                loops[len(self._parts)] = times
                names = ", ".join(cell_name(path, step.cell) for step in block)
                self.notes.append(f"{names} ran {times} times in a row, which this report calls a loop.")
            for step in block:
                lines = cell_lines(self.notebook.cells[step.cell].source, keep_ends=True)
                source = "".join(lines if step.stop is None else lines[: step.stop - 1])
                cell = translate(source, cell_title(path, step.cell, path.name))
                self._parts.append(_Part(step, cell, _LOOP_BODY * (times > 1)))
                self.notes += [f"Line {line} of {cell_name(path, step.cell)}: {text}." for line, text in cell.remarks]
        modules = self._take_modules()
        futures = ", ".join({name for part in self._parts for name in part.cell.futures})
        script = [futures and f"from __future__ import {futures}"]
        for index, part in enumerate(self._parts):
            if part.cell.lines or index in loops:
                script += self._code(index, part, loops.get(index))
        return {self.path: _encoded(script), **modules}

    def _code(self, index: int, part: _Part, times: int | None) -> list[str]:
        # The marker is a statement, because a comment would travel with the statement below it.
        marker = f"for _autofix_run in range({times}):" if times else f"{part.indent}pass"
        lines = part.cell.lines or [Line("pass", 1, "", True)]
        self._rows += [(part, line) for line in (replace(lines[0], rewritten=True, cut=None), *lines)]
        code = (line.code + f"  # autofix-line {index}.{row}" * line.rewritten for row, line in enumerate(lines))
        return [f"{marker}  # autofix-cell {index}{' may fail' * part.step.may_fail}", *shifted(code, "", part.indent)]

    def _take_modules(self) -> dict[Path, bytes]:
        """A module that one cell writes is handed over as a file, so that a repair to it can be tried."""
        sources, writers = {}, Counter(part.cell.written_module for part in self._parts)
        for part in self._parts:
            name, cell = part.cell.written_module, part.cell
            if re.search(r"run_line_magic\('cd'|\bchdir\(", cell.code):
                break
            if name and writers[name] == 1 and (path := (self.notebook.path.parent / name).resolve()).parent.is_dir():
                self._modules[path] = part
                sources[path] = _encoded([*[_MODULE_HEADER] * len(cell.header), cell.lines.pop().original])
        return sources

    def _row(self, script_line: int) -> tuple[_Part, Line]:
        return self._rows[max(0, min(script_line - _FIRST_LINE, len(self._rows) - 1))]

    def _chunks(self, script: bytes) -> Iterator[tuple[int, list[str]]]:
        """The lines of each part. A marker that an edit has moved or indented no longer counts."""
        index, lines = -1, list[str]()
        for line in _lines(script)[_FIRST_LINE - 1 :]:
            marker = _MARKER.fullmatch(line)
            if not marker:
                lines.append(line)
                continue
            following = int(marker["index"])
            if following > index and line.removeprefix(self._parts[following].indent)[0] != " ":
                if index >= 0:
                    yield index, lines
                    lines = []
                index = following
        if index >= 0:
            yield index, lines

    def _restored(self, index: int, chunk: list[str]) -> list[str]:
        part, lines = self._parts[index], []
        for code in shifted(chunk, part.indent, ""):
            tag = _TAG.search(code)
            magics = self._parts[int(tag["index"])].cell.lines if tag else []
            lines += _with_magic(without_tags(code), magics[int(tag["row"])]) if tag and magics else [code]
        own = {line.removeprefix(part.cell.margin): line for line in self._own_lines(part)}
        return [own.get(line, line and part.cell.margin + line) for line in lines]

    def _own_lines(self, part: _Part) -> list[str]:
        return cell_lines(self.notebook.cells[part.step.cell].source)

    def _source(self, part: _Part, lines: list[str]) -> str:
        """The cell with other code, and with the line ends that it had."""
        old = self.notebook.cells[part.step.cell].source
        newline = found[0] if (found := re.search(r"\r\n|\n|\r", old)) else "\n"
        never_ran = self._own_lines(part)[part.step.stop - 1 :] if part.step.stop else []
        source = newline.join([*part.cell.header, *lines, *never_ran])
        return source + newline if source and old.endswith(("\n", "\r")) else source.rstrip("\r\n")


def _repeats(steps: Sequence[Step]) -> Iterator[tuple[Sequence[Step], int]]:
    """The steps in blocks, each with the number of times that it runs in a row."""
    while steps:
        size = next((n for n in range(1, len(steps) // 2 + 1) if steps[:n] == steps[n : 2 * n]), 1)
        times = 1
        while steps[times * size : (times + 1) * size] == steps[:size]:
            times += 1
        yield steps[:size], times
        steps = steps[times * size :]


def _with_magic(code: str, line: Line) -> list[str]:
    indent, statement = code[: len(code) - len(code.lstrip())], code.lstrip()
    if statement == line.code.lstrip():
        return cell_lines(indent + line.original.lstrip()) if line.original else []
    if line.cut and statement.startswith(head := line.original[: line.cut.start].lstrip()):
        return [indent + head + line.original[line.cut] + statement.removeprefix(head)]
    return [code]


def _column(part: _Part, line: Line, script_column: int, is_end: bool) -> int:
    column = max(1, script_column - len(part.indent))
    if line.cut:
        column += (line.cut.stop - line.cut.start) * (column - is_end > line.cut.start)
    elif line.rewritten:
        first = line.original.partition("\n")[0]
        column = len(first) + 1 if is_end else len(first) - len(first.lstrip()) + 1
    return column + len(part.cell.margin)


def _lines(source: bytes) -> list[str]:
    return cell_lines(source.decode(errors="replace"))


def _encoded(lines: Sequence[str]) -> bytes:
    return "".join(line + "\n" for line in lines).encode(errors="replace")
