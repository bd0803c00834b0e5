"""Follows strings and brackets from line to line, in text that need not be valid Python."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

_TOKEN = re.compile(r"""\\.|\\$|"{3}|'{3}|["'#()\[\]{}]""")


class Lexer:
    def __init__(self) -> None:
        self._quote, self._depth, self._continued = "", 0, False

    @property
    def in_string(self) -> bool:
        return bool(self._quote)

    @property
    def at_statement(self) -> bool:
        return not (self._quote or self._depth or self._continued)

    def feed(self, line: str) -> None:
        self._continued, offset = False, 0
        while found := _TOKEN.search(line, offset):
            token, offset = found[0], found.end()
            if token == "\\":
                self._continued = True
            elif self._quote:
                if token.startswith(self._quote):
                    offset, self._quote = found.start() + len(self._quote), ""
            elif token == "#":
                break
            elif token[0] in "\"'":
                self._quote = token
            else:
                self._depth = max(0, self._depth + (token in "([{") - (token in ")]}"))
        if len(self._quote) == 1 and not self._continued:
            self._quote = ""


def shifted(lines: Iterable[str], old: str, new: str) -> Iterator[str]:
    """Python lines with the margin `old` turned into `new`, except inside strings."""
    lexer = Lexer()
    for line in lines:
        yield new + line.removeprefix(old) if line.strip() and not lexer.in_string else line
        lexer.feed(line)
