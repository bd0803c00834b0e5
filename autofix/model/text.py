"""A source file as lines, a diff's or Python's, and lines as a file again."""

from __future__ import annotations

import io
import tokenize
from collections.abc import Sequence


def diff_lines(data: bytes) -> list[bytes]:
    """Lines as git and patch see them: only LF ends one, and it is kept."""
    return io.BytesIO(data).readlines()


def source_lines(source: bytes, keep_ends: bool = False) -> list[str]:
    """Lines as Python reads them: decoded, without a byte-order mark, and ended by a lone CR too."""
    try:
        text = source.decode(source_encoding(source), "replace")
    except UnicodeError:
        text = source.decode("utf-8-sig", "replace")
    lines = io.StringIO(text, newline="").readlines()
    return lines if keep_ends else [line.rstrip("\r\n") for line in lines]


def source_encoding(source: bytes) -> str:
    """The text encoding that the file declares, or else UTF-8."""
    try:
        encoding = tokenize.detect_encoding(io.BytesIO(source).readline)[0]
        "".encode(encoding)  # a codec such as `hex` is found, and is not for text
    except (SyntaxError, LookupError, UnicodeError):
        return "utf-8-sig"
    return encoding


def line_end(source: bytes) -> bytes:
    """The one that most lines have."""
    return b"\r\n" if 2 * source.count(b"\r\n") > source.count(b"\n") else b"\n"


def with_end(line: bytes, end: bytes) -> bytes:
    """A last line that has no end stays so."""
    return line.rstrip(b"\r\n") + end if line.endswith(b"\n") else line


def joined(lines: Sequence[bytes], end: bytes) -> bytes:
    """A line that was a file's last, and is no longer, gets an end."""
    return b"".join([*(line if line.endswith(b"\n") else line + end for line in lines[:-1]), *lines[-1:]])
