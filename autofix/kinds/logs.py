"""An error as people keep and paste it: in a long log, coloured, wrapped, and behind a launcher's prefixes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from typing import BinaryIO

import webencodings

_KEPT_CHARACTERS = 8_000_000
_CHUNK_BYTES = 1 << 20
_CONTROL = re.compile(r"(?:\x1b|\^\[|\\x1b|\\033|\\u001b)\[[\d;:?]*[A-Za-z]|\0")
_PREFIX = re.compile(
    r"""^(?:[ \t]*(?:
        \[[\w:. -]{1,40}\]:?            # [rank0]:  [default1]:
        | \([^()\n]*pid=\d+[^()\n]*\)   # Ray
        | \d{4}-\d\d-\d\d[T ][\d:.,]+Z?
        | [\w.-]+:(?=[ ]\[rank)         # a host's name
        | [\w-]+[ ]+\|(?=[ ])           # docker compose
        | \d+:(?=[ ]) | E(?=[ ]{3}) | [>│|]
    ))+|[ \t]*│[ \t]*$""",
    re.MULTILINE | re.VERBOSE,
)
_PLAIN_MARKS = str.maketrans("\u2018\u2019\u201c\u201d\xa0", "''\"\" ")
_FRAME = re.compile(r'File\s+"(?P<file>[^"]{1,500})",\s+line\s+\d+|^\s*(?P<rich>\S+\.py):\d+ in ', re.MULTILINE)
_TRACEBACK = re.compile(r"Traceback\s+\(most\s+recent")
_INSTALLED = re.compile(r"^<|(?:site|dist)-packages[/\\]|[/\\][Ll]ib[/\\](?:python[\d.]+/|\w+\.py$|multiprocessing)")
_IN_NOTEBOOK = re.compile(r"Cell In ?\[|<ipython-input-|ipykernel_\d+")
_FAILED_TEST = re.compile(r"^(?:FAILED|ERROR) (\S+\.py::\S+)", re.MULTILINE)


def read_log(file: BinaryIO) -> str:
    """Its end, where it is long."""
    text = ""
    for piece in webencodings.iter_decode(iter(partial(file.read, _CHUNK_BYTES), b""), "utf-8")[0]:
        text = text[-_KEPT_CHARACTERS:] + piece
    return text


def cleaned(log: str) -> str:
    text = _CONTROL.sub("", log).translate(_PLAIN_MARKS)
    return _PREFIX.sub("", re.sub(r"\r+\n?", "\n", text))


def is_from_notebook(text: str) -> bool:
    return bool(_IN_NOTEBOOK.search(text))


def failed_test(text: str) -> str | None:
    """In pytest's summary, if it names just one."""
    tests = set(_FAILED_TEST.findall(text))
    return tests.pop() if len(tests) == 1 else None


def entry_of(text: str) -> tuple[str, bool] | None:
    """The file that was started, by the last traceback that shows it, and whether it was run as a module."""
    for traceback in reversed(_TRACEBACK.split(text)):
        files = list(_files(traceback))
        is_module = bool(files) and "runpy" in files[0]
        own = next((file for file in files if "runpy" not in file), "")
        # A thread's or a worker's traceback begins in a library.
        if own.endswith(".py") and not _INSTALLED.search(own):
            return own, is_module
    return None


def _files(traceback: str) -> Iterator[str]:
    for frame in _FRAME.finditer(traceback):
        yield (frame["file"] or frame["rich"]).replace("\n", "")
