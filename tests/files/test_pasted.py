"""Patches as people save and paste them, against sources as people keep them."""

import re
import subprocess
import sys
import textwrap
from codecs import BOM_UTF8, BOM_UTF16_BE
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autofix.files.parse import read_patch
from autofix.model.job import InputError

BEFORE = "# coding: utf-8\nname = 'café'\n\nfor x in y:\n    old()\n    \n\nend()\n"
AFTER = BEFORE.replace("    old()", "    new('é')\n    more()")
HEADER = "--- a/train.py\n+++ b/train.py\n"
PATCH = (
    f"{HEADER}@@ -1,7 +1,8 @@\n # coding: utf-8\n name = 'café'\n \n for x in y:\n"
    "-    old()\n+    new('é')\n+    more()\n     \n \n"
)


def stripped(text):
    return re.sub(r" +\n", "\n", text)


def coloured(text):
    return re.sub(r".+", lambda line: f"\x1b[1;32m{line[0]}\x1b[m", text)


SAVED = {
    "clean": str.encode,
    "BOM": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 BE": lambda text: BOM_UTF16_BE + text.encode("utf-16-be"),
    "coloured": lambda text: coloured(text).encode(),
    "indented": lambda text: textwrap.indent(text, "    ").encode(),
    "indented but for the first line": lambda text: textwrap.indent(text, "\t").lstrip().encode(),
    "quoted": lambda text: stripped(textwrap.indent(text, "> ", bool)).encode(),
    "trimmed": lambda text: stripped(text).rstrip().encode(),
    "web page": lambda text: text.replace("\n ", "\n\xa0").encode(),
    "chat": lambda text: f"Try this:\n\n```diff\n{stripped(text).rstrip()}\n```\n\n- it calls `new`\n".encode(),
    "list item": lambda text: ("1. Apply:\n" + textwrap.indent(f"```\n{text}```\n", "   ") + "2. Run\n").encode(),
    "all at once": lambda text: textwrap.indent(coloured(text), "  ").replace("\n", "\r\n").encode("utf-16"),
}
KEPT = {
    "plain": ("utf-8", str.encode),
    "CRLF": ("utf-8", lambda text: text.replace("\n", "\r\n").encode()),
    "BOM": ("utf-8", lambda text: text.encode("utf-8-sig")),
    "latin-1": ("latin-1", lambda text: text.encode("latin-1")),
}


def patched(patch, source):
    (change,) = read_patch(patch, Path("/project"), lambda _: source)
    return change.after


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
@pytest.mark.parametrize(("coding", "keep"), KEPT.values(), ids=KEPT)
def test_the_result_is_the_clean_patchs_in_the_sources_own_form(save, coding, keep):
    patch, before, after = (text.replace("utf-8", coding) for text in (PATCH, BEFORE, AFTER))
    assert patched(save(patch), keep(before)) == keep(after)


@pytest.mark.parametrize("options", [["--color=always"], ["--no-prefix"], ["-U0"]], ids=str)
@pytest.mark.parametrize(("coding", "keep"), KEPT.values(), ids=KEPT)
def test_what_git_prints_is_read(tmp_path, options, coding, keep):
    before, after = (keep(text.replace("utf-8", coding).rstrip()) for text in (BEFORE, AFTER))
    path = tmp_path / "my own train.py"
    path.write_bytes(before)
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    subprocess.run(["git", "-c", "core.autocrlf=false", "add", "."], cwd=tmp_path, check=True)
    path.write_bytes(after)
    patch = subprocess.check_output(["git", "-c", "core.autocrlf=false", "diff", *options], cwd=tmp_path)
    path.write_bytes(before)
    assert [(each.path, each.after) for each in read_patch(patch, tmp_path, Path.read_bytes)] == [(path, after)]


@pytest.mark.parametrize(
    ("source", "hunk", "expected"),
    [
        (BOM_UTF8 + b"a\nb\n", "@@ -1 +1 @@\n-a\n+x\n", BOM_UTF8 + b"x\nb\n"),
        (BOM_UTF8 + b"a\nb\n", "@@ -1 +0,0 @@\n-a\n", BOM_UTF8 + b"b\n"),
        (BOM_UTF8 + b"a\n", "@@ -0,0 +1 @@\n+x\n", BOM_UTF8 + b"x\na\n"),
        (b"a\n", "@@ -1 +1 @@\n-\ufeffa\n+\ufeffx\n", b"x\n"),
        (b"a\r\nb", "@@ -2 +2,2 @@\n b\n+c\n", b"a\r\nb\r\nc\r\n"),
        (b"a\r\nb\nc\r\n", "@@ -1,3 +1,3 @@\n a\n b\n-c\n+x\n", b"a\r\nb\nx\r\n"),
        (b"a\n", "@@ -1 +1 @@\n-a\n+x\n\\ Kein Zeilenumbruch am Dateiende.\n", b"x"),
        (b"a\n", "@@ -1 +1 @@\n-a\n+'\x1b[1m\xa0'\n", "'\x1b[1m\xa0'\n".encode()),
        (b"```\na\n", "@@ -1,2 +1,2 @@\n ```\n-a\n+```\n", b"```\n```\n"),
    ],
)
def test_the_edges_of_a_file_and_text_that_looks_like_wrapping(source, hunk, expected):
    assert patched((HEADER + hunk).encode(), source) == expected


@pytest.mark.parametrize(
    "patch",
    [PATCH.encode("cp1252"), PATCH.encode().decode("cp437").encode("utf-16"), PATCH.encode("ascii", "replace")],
    ids=["ANSI", "through the console's code page", "ASCII"],
)
def test_garbled_characters_are_named_and_not_guessed(patch):
    with pytest.raises(InputError, match="another encoding"):
        patched(patch, BEFORE.encode())


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([*PATCH.splitlines(True), "@@ -0,0 +0,0 @@\n", "\\ x\n", "\\\n", "\n", "```\n", "\r"])))
def test_a_jumbled_patch_gives_a_change_or_a_message(lines):
    try:
        assert patched("".join([HEADER, *lines]).encode(), BEFORE.encode()) != BEFORE.encode()
    except InputError as error:
        assert str(error).startswith("The patch ")


@pytest.mark.parametrize(
    ("arguments", "imported"),
    [(["--help"], False), (["propose", "no.py"], False), (["verify", "--patch", "no.diff", "no.py"], True)],
)
def test_only_verify_imports_the_libraries(tmp_path, arguments, imported):
    command = [sys.executable, "-X", "importtime", "-m", "autofix", *arguments]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr
    assert ("unidiff" in log, "webencodings" in log) == (imported, imported)
