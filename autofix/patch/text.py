"""The two ways to cut a source file into lines: a diff's and Python's."""

from __future__ import annotations

import io
import re
import tokenize


def diff_lines(data: bytes) -> list[bytes]:
    """Lines as git and patch see them: only LF ends one, and it is kept."""
    return io.BytesIO(data).readlines()


def source_encoding(source: bytes) -> str:
    """The encoding that Python reads `source` in, or UTF-8 if it names none that works."""
    try:
        return tokenize.detect_encoding(io.BytesIO(source).readline)[0]
    except SyntaxError:
        return "utf-8"


def source_lines(source: bytes) -> list[str]:
    """Lines as Python numbers them (a lone CR ends one too), without their ends or a byte-order mark."""
    lines = re.split(r"\r\n|\r|\n", source.decode(source_encoding(source), "replace"))
    return lines if lines[-1] else lines[:-1]
