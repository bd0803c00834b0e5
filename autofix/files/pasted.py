"""Takes off a patch what shells, terminals, editors and chats put on it."""

from __future__ import annotations

import re

import webencodings

from autofix.model.job import InputError

LOST_LINE = "\r"
"""Stands for a blank line that may have been trimmed from the end of a hunk. No real line lacks its LF."""

_CONTEXT = 3
_COLOUR = r"\x1b\[[\d;:]*[mK]"
_COLOURED_HEADER = re.compile(rf"{_COLOUR}@@ -\d")
_HUNK_HEADER = re.compile(r"(?<![^\r\n])(?P<margin>[ \t>]*)@@ [^\r\n]*(?P<end>\r*\n|\r)")


def patch_lines(patch: bytes) -> list[str]:
    """The lines as the diff program printed them. Bytes that are not UTF-8 are kept, as surrogates."""
    try:
        text: str = webencodings.decode(patch, "utf-8", errors="surrogateescape")[0]
    except UnicodeError as error:
        raise InputError(f"The patch starts as UTF-16 and is damaged or cut short: {error}.") from error
    if "@\0" in text and "@@ " not in text:
        raise InputError("The patch is in UTF-32, or in UTF-16 without a byte-order mark. Save it as UTF-8.")
    # Only a hunk's header tells what was done to the patch: in the other lines, anything can be the source's own.
    if _COLOURED_HEADER.search(text):
        text = re.sub(_COLOUR, "", text)
    if "\n\xa0" in text:  # web pages keep a leading space that way
        text = text.replace("\xa0", " ")
    header = min(_HUNK_HEADER.finditer(text), key=lambda found: len(found["margin"]), default=None)
    margin, end = header.groups() if header else ("", "\n")
    lines: list[str] = []
    for line in text.replace(end, "\n").removesuffix("\n").split("\n"):
        line = "" if line == margin.rstrip() else line.lstrip("\ufeff").removeprefix(margin)
        lines += [LOST_LINE] * _CONTEXT if line.startswith(("```", "~~~")) else [line + "\n"]
    return lines + [LOST_LINE] * _CONTEXT
