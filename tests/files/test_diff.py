import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from autofix.files.diff import unified_diff
from autofix.files.parse import read_patch
from autofix.model.report import FileChange

TOOLS = {"git": ["git", "apply"], "patch": ["patch", "-p1", "--binary", "--batch"]}
SOURCES = {
    "plain": b"a = 1\nold\nb = 2\n",
    "no final newline, changed": b"a = 1\nold",
    "no final newline, context": b"old\nb = 2",
    "CRLF": b"a = 1\r\nold\r\nb = 2\r\n",
    "lone CR": b"a = 1\rold\rb = 2\r",
    "mixed ends": b"a = 1\r\nold\nb = 2\r\n",
    "BOM": b"\xef\xbb\xbfold\n",
    "form feed and U+2028": "\x0c\nold\ns = '\u2028'\n".encode(),
    "latin-1": b"# coding: latin-1\nold = '\xe9'\n",
    "lines like headers": b"-- a/x\nold\n++ b/x\n",
}
NAMES = ["train.py", "exp\u00e9riences 2/pendule amorti.py", 'tab\tand "quote".py', "back\\slash.py"]
LINES = st.lists(st.sampled_from([b"a\n", b"b\n", b"c\r\n", b"\n", b"\r", b"-- d\n", b"\xff", b"\\\n"]), max_size=25)


def applied_by(tool, root, path, before, after):
    if not shutil.which(tool):
        pytest.skip(f"{tool} is not installed")
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(before)
    patch = unified_diff([FileChange(path, before, after)], root)
    assert read_patch(patch, root, Path.read_bytes) == (FileChange(path, before, after),)
    subprocess.run(TOOLS[tool], input=patch, cwd=root, check=True, capture_output=True)
    return path.read_bytes()


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize("before", SOURCES.values(), ids=SOURCES)
def test_any_source_is_patched_byte_for_byte(tmp_path, tool, before):
    after = before.replace(b"old", b"new")
    assert applied_by(tool, tmp_path, tmp_path / "train.py", before, after) == after


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize("name", NAMES)
def test_any_name_is_found(tmp_path, tool, name):
    assert applied_by(tool, tmp_path, tmp_path / name, b"old\n", b"new\n") == b"new\n"


def test_git_applies_it_in_a_subfolder_of_a_repository(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    root = tmp_path / "experiments"
    assert applied_by("git", root, root / "train.py", b"old\n", b"new\n") == b"new\n"


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(LINES.map(b"".join), LINES.map(b"".join))
def test_git_turns_any_bytes_into_any_other(tmp_path_factory, before, after):
    assume(before and after and before != after)
    root = tmp_path_factory.mktemp("project")
    assert applied_by("git", root, root / "train.py", before, after) == after


def test_one_edit_in_a_repetitive_file_is_one_small_hunk(tmp_path):
    half = b"x += 1\n" * 5000
    patch = unified_diff([FileChange(tmp_path / "a.py", half + b"old\n" + half, half + b"new\n" + half)], tmp_path)
    assert patch.count(b"\n") == 11


def test_an_unchanged_file_is_left_out(tmp_path):
    assert unified_diff([FileChange(tmp_path / "a.py", b"same\n", b"same\n")], tmp_path) == b""
