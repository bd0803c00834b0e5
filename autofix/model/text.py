"""A source file as lines, a diff's or Python's, and lines as a file again."""

from __future__ import annotations

import io
import tokenize
from codecs import BOM_UTF8
from collections.abc import Sequence

from autofix.model.job import InputError

_UNNAMED = "a source file"


def diff_lines(data: bytes) -> list[bytes]:
    """Lines as git and patch see them: only LF ends one, and it is kept."""
    return io.BytesIO(data).readlines()


class Undecodable(InputError):
    """The bytes are not text in the encoding that they declare, or else in UTF-8."""


def source_text(source: bytes, name: object = _UNNAMED) -> str:
    """Decoded as Python does it, without a byte-order mark and with the line ends kept. `name` is for the error."""
    encoding, data = source_encoding(source, name), source.removeprefix(BOM_UTF8)
    try:
        return data.decode(encoding)
    except UnicodeError as error:
        line = len((data[: getattr(error, "start", 0)] + b" ").splitlines())
        advice = "Save it as UTF-8, or declare its encoding in a `# coding:` line."
        raise Undecodable(f"Line {line} of {name} is not valid {encoding}. {advice}") from error


def source_lines(source: bytes, keep_ends: bool = False, name: object = _UNNAMED) -> list[str]:
    """Lines as Python counts them: a lone CR ends one too."""
    lines = io.StringIO(source_text(source, name), newline="").readlines()
    return lines if keep_ends else [line.rstrip("\r\n") for line in lines]


def source_encoding(source: bytes, name: object = _UNNAMED) -> str:
    """The text encoding that the file declares, or else UTF-8."""
    # Unlike Python itself, tokenize wants the lines that it searches to be UTF-8, and to end in LF.
    lines = (line.decode(errors="ignore").encode() + b"\n" for line in source.splitlines())
    try:
        encoding = tokenize.detect_encoding(lines.__next__)[0].removesuffix("-sig")
        "".encode(encoding)  # a codec such as `hex` is found, and is not for text
    except (SyntaxError, LookupError, UnicodeError) as error:
        raise Undecodable(f"Python cannot use the `# coding:` line of {name}: {error}") from error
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
