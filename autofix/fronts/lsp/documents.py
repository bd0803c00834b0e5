"""Files as the editor has them: its buffer where one is open, and otherwise the disk."""

from __future__ import annotations

import codecs
import functools
import os
import re
from dataclasses import dataclass
from pathlib import Path

from lsprotocol import types
from pygls.uris import from_fs_path, to_fs_path
from pygls.workspace import PositionCodec, Workspace

from autofix.model.job import InputError, Sources
from autofix.model.text import Undecodable, source_encoding, source_text

Lines = tuple[str, ...]
"""Without line ends. A text that ends with one has an empty last line, as in the protocol."""

_BOM = "\ufeff"
_LINE_END = re.compile(r"\r\n|\r|\n")  # str.splitlines also cuts at form feeds, which Python and editors do not


def path_of(uri: str) -> Path | None:
    """With symlinks kept. None for what is not a file, such as an untitled buffer."""
    try:
        path = to_fs_path(uri)
    except ValueError:
        return None
    return Path(path) if path and "\0" not in path else None


def real(path: Path) -> Path:
    return Path(os.path.realpath(path))


@functools.lru_cache(maxsize=128)
def lines_of(source: bytes) -> Lines:
    """No lines at all if Python cannot decode it, so that it matches no buffer."""
    try:
        return _split(source_text(source))
    except Undecodable:
        return ()


@dataclass(frozen=True)
class Document:
    uri: str
    version: int | None
    """None if it is not open."""
    text: str
    codec: PositionCodec

    @functools.cached_property
    def lines(self) -> Lines:
        return _split(self.text)

    def position(self, line: int, column: int) -> types.Position:
        """Both count from 0, the column in characters."""
        mark = _BOM if line == 0 and self.text.startswith(_BOM) else ""
        return types.Position(line, self.codec.client_num_units(mark + self.lines[line][:column]))

    def replacing(self, old: range, new: Lines) -> types.TextEdit:
        end = _line_end(self.text)
        if old.stop < len(self.lines):
            stretch = types.Range(self.position(old.start, 0), self.position(old.stop, 0))
            return types.TextEdit(stretch, "".join(line + end for line in new))
        # The last line has no line end of its own, so the edit takes the one before it.
        last = self._end_of(len(self.lines) - 1)
        if old.start == 0:
            return types.TextEdit(types.Range(self.position(0, 0), last), end.join(new))
        return types.TextEdit(types.Range(self._end_of(old.start - 1), last), "".join(end + line for line in new))

    def _end_of(self, line: int) -> types.Position:
        return self.position(line, len(self.lines[line]))


class Documents:
    """One moment's view. Files are named by their real paths, as the engine names them."""

    def __init__(self, workspace: Workspace, takes_versions: bool = True) -> None:
        self.takes_versions = takes_versions
        """The editor accepts edits that name a document's version."""
        self._codec = workspace.position_codec
        uris = [folder.uri for folder in workspace.folders.values()] or [workspace.root_uri or ""]
        self._folders = sorted(filter(None, map(path_of, uris)), reverse=True)  # inner folders first
        self._open = {
            real(path): Document(buffer.uri, buffer.version, buffer.source, self._codec)
            for buffer in workspace.text_documents.values()
            if (path := path_of(buffer.uri))
        }
        self._closed: dict[Path, Document] = {}

    def __getitem__(self, path: Path) -> Document:
        if path not in self._open and path not in self._closed:
            self._closed[path] = Document(self._uri(path), None, _text_on_disk(path), self._codec)
        return self._open.get(path) or self._closed[path]

    def shows(self, path: Path) -> bool:
        return path in self._open or self.folder_of(path) is not None

    def folder_of(self, path: Path) -> Path | None:
        return next((folder for folder in self._folders if path.is_relative_to(real(folder))), None)

    def unsaved(self) -> Sources:
        """Each buffer that differs from its file, as the bytes that saving it would write."""
        sources = {}
        for path, document in self._open.items():
            saved = _on_disk(path)
            if saved is None or lines_of(saved) != document.lines:
                sources[path] = _encoded(document.text, saved or b"", path)
        return sources

    def _uri(self, path: Path) -> str:
        """By the editor's name for the folder, which may be a symlink: another name would open a second buffer."""
        folder = self.folder_of(path)
        return str(from_fs_path(str(folder / path.relative_to(real(folder)) if folder else path)))


def _on_disk(path: Path) -> bytes | None:
    try:
        return path.read_bytes() if path.is_file() else None
    except OSError:
        return None


def _text_on_disk(path: Path) -> str:
    """A file that is gone, or that Python cannot decode, has no text to show a finding in."""
    try:
        return source_text(_on_disk(path) or b"")
    except Undecodable:
        return ""


def _split(text: str) -> Lines:
    return tuple(_LINE_END.split(text.removeprefix(_BOM)))


def _line_end(text: str) -> str:
    return found[0] if (found := _LINE_END.search(text)) else "\n"


def _encoded(text: str, saved: bytes, path: Path) -> bytes:
    has_mark = text.startswith(_BOM) or saved.startswith(codecs.BOM_UTF8)
    text = text.removeprefix(_BOM)
    if "\r" not in text:  # some editors hold every file with LF
        text = text.replace("\n", _line_end(saved.decode("latin-1")))
    encoding = source_encoding(text.encode(errors="replace"), path)
    try:
        return text.encode("utf-8-sig" if has_mark and encoding == "utf-8" else encoding)
    except UnicodeError as error:
        raise InputError(f"The text of {path} does not fit its encoding, {encoding}: {error}") from error
