"""The two ways to cut a source file into lines: a diff's and Python's."""

from __future__ import annotations

import io
import tokenize


def diff_lines(data: bytes) -> list[bytes]:
    """Lines as git and patch see them: only LF ends one, and it is kept."""
    return io.BytesIO(data).readlines()


def source_lines(source: bytes, keep_ends: bool = False) -> list[str]:
    """Lines as Python reads them: decoded, without a byte-order mark, and ended by a lone CR too."""
    try:
        text = source.decode(tokenize.detect_encoding(io.BytesIO(source).readline)[0], "replace")
    except (SyntaxError, LookupError, UnicodeError):
        text = source.decode("utf-8-sig", "replace")
    lines = io.StringIO(text, newline="").readlines()
    return lines if keep_ends else [line.rstrip("\r\n") for line in lines]
