"""The user's files, and versions of them with repairs made."""

from __future__ import annotations

import functools
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from autofix.model.job import InputError, Sources
from autofix.model.lines import LineMap
from autofix.model.report import FileChange, Span
from autofix.model.wording import LineNamer, name_lines

_line_map = functools.lru_cache(maxsize=64)(LineMap)


class Files:
    """Reads each file once, so that every stage sees the same bytes."""

    def __init__(self, unsaved: Sources, namer: LineNamer = name_lines) -> None:
        self.name_lines = namer
        self._read = dict(unsaved)
        self._on_disk: set[Path] = set()
        self._saved: set[Path] = set()
        self._since = time.time()

    def read(self, path: Path) -> bytes:
        if path not in self._read:
            try:
                self._read[path] = path.read_bytes()
                # Which files a run uses is known only after it.
                if self._since < path.stat().st_mtime < time.time():
                    self._saved.add(path)
                self._on_disk.add(path)
            except (FileNotFoundError, IsADirectoryError):  # the script wrote it, inside the sandbox
                self._read[path] = b""
            except OSError as error:
                raise InputError(f"cannot read {path}: {error.strerror}") from error
        return self._read[path]

    def require_unchanged(self) -> None:
        """The positions that a run gives mean nothing in another version of a file."""
        again = Files({})
        if saved := self._saved | {path for path in self._on_disk if again.read(path) != self._read[path]}:
            names = ", ".join(sorted(os.path.basename(path) for path in saved))
            raise InputError(f"Saved while the script was running: {names}. Nothing was changed; run autofix again.")


@dataclass(frozen=True)
class Program:
    files: Files = field(compare=False)
    edited: frozenset[tuple[Path, bytes]] = frozenset()

    @property
    def sources(self) -> dict[Path, bytes]:
        return dict(self.edited)

    @property
    def original(self) -> Program:
        return Program(self.files)

    def read(self, path: Path) -> bytes:
        sources = self.sources
        return sources[path] if path in sources else self.files.read(path)

    def with_(self, sources: Sources) -> Program:
        return Program(self.files, frozenset({**self.sources, **sources}.items()))

    def changes_from(self, earlier: Program) -> Iterator[FileChange]:
        for path in sorted(self.sources):
            if earlier.read(path) != self.read(path):
                yield FileChange(path, earlier.read(path), self.read(path))

    def span_in(self, earlier: Program, span: Span) -> Span:
        before, after = earlier.read(span.file), self.read(span.file)
        return span if before == after else _line_map(before, after).span_back(span)

    def name_lines(self, lines: Sequence[tuple[Path, int]]) -> str:
        return self.files.name_lines([(path, self.line_in(self.original, path, line)) for path, line in lines])

    def line_in(self, other: Program, path: Path, line: int) -> int:
        theirs, ours = other.read(path), self.read(path)
        return line if theirs == ours else _line_map(theirs, ours).back(line)
