"""Keeps text from the user's source and output from acting on a terminal."""

from __future__ import annotations

import re

# Control codes, line separators, marks that reorder text, and the surrogates that stand for undecodable bytes.
_ACTIVE = re.compile("[\\x00-\\x1f\\x7f-\\x9f\\u2028-\\u202e\\u2066-\\u2069\\ud800-\\udfff]")


def printable(text: str) -> str:
    """`text` on one line, with tabs as four spaces and other control codes spelled out, such as `\\x1b`."""
    return _ACTIVE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\t", "    "))


def printable_lines(text: str) -> list[str]:
    return [printable(line) for line in re.split(r"\r?\n", text.rstrip("\r\n"))]
