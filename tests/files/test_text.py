"""Source is decoded as Python decodes it, or refused in words."""

import subprocess
import sys

import pytest

from autofix.model.job import InputError
from autofix.model.text import source_lines

LINE = "print(ascii('é'))"


def python(source, tmp_path):
    (tmp_path / "a.py").write_bytes(source)
    return subprocess.run([sys.executable, "-S", tmp_path / "a.py"], capture_output=True, text=True)


@pytest.mark.parametrize(
    "source",
    [
        LINE.encode(),
        LINE.encode("utf-8-sig"),
        f"#!/bin/python\r\n# coding: cp437\r\n{LINE}\r\n".encode("cp437"),
        f"# coding: latin-1\r{LINE}\r".encode("latin-1"),
        f"# coding: latin-1, by René\n{LINE}\n".encode("latin-1"),
    ],
    ids=["plain", "mark", "second line", "lone CR", "accent in the declaration"],
)
def test_what_python_runs_is_decoded(source, tmp_path):
    assert python(source, tmp_path).stdout == "'\\xe9'\n"
    assert source_lines(source)[-1] == LINE


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        (b"a = 1\r\n\r\n# caf\xe9\n", "Line 3 of a.py is not valid utf-8"),
        (b"\xef\xbb\xbfa = 1\n'\xe9'\n", "Line 2 of a.py is not valid utf-8"),
        (f"# coding: ascii\n{LINE}".encode(), "Line 2 of a.py is not valid ascii"),
        (LINE.encode("utf-16"), "Line 1 of a.py is not valid utf-8"),
        (b"# coding: nonsense\n", "line of a.py: unknown encoding"),
        (b"# coding: hex\n", "line of a.py: 'hex' is not a text encoding"),
        (b"\xef\xbb\xbf# coding: latin-1\n", "line of a.py: encoding problem"),
    ],
)
def test_what_python_refuses_is_refused(source, complaint, tmp_path):
    assert python(source, tmp_path).returncode
    with pytest.raises(InputError, match=complaint):
        source_lines(source, name="a.py")
