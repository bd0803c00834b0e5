import shutil
import subprocess
from pathlib import Path

import pytest

from autofix.files.parse import read_patch
from autofix.model.job import InputError
from autofix.model.report import FileChange

CASES = Path(__file__).parents[2] / "corpus" / "cases"
BEFORE, AFTER = b"one\n\ntwo\nthree\n", b"one\n\n2\nthree\n"
HEADER = b"--- a/train.py\n+++ b/train.py\n"
HUNK = b"@@ -1,4 +1,4 @@\n one\n \n-two\n+2\n three\n"

ACCEPTED = {
    "git": b"diff --git a/train.py b/train.py\nindex 1234567..89abcde 100644\n" + HEADER + HUNK,
    "git, from the top of the repository": b"--- a/project/train.py\n+++ b/project/train.py\n" + HUNK,
    "mail": b"Subject: fix\n\n---\n train.py | 2 +-\n\n" + HEADER + HUNK + b"-- \n2.39.5\n",
    "a time after spaces": b"--- train.py   2024-01-01 10:00:00\n+++ train.py   2024-01-02 10:00:00\n" + HUNK,
    "no prefix": b"--- train.py\n+++ train.py\n" + HUNK,
    "against a backup": b"--- train.py.orig\t2024-01-01 10:00:00\n+++ train.py\t2024-01-02 10:00:00\n" + HUNK,
    "against a mended copy": b"--- train.py\n+++ train_fixed.py\n" + HUNK,
    "two trees": b"--- old/train.py\n+++ new/train.py\n" + HUNK,
    "offset": HEADER + HUNK.replace(b"-1,4 +1,4", b"-40,4 +40,4"),
    "no context": HEADER + b"@@ -3 +3 @@\n-two\n+2\n",
    "pasted": b"```diff\n" + HEADER + HUNK.replace(b"\n \n", b"\n\n") + b"```",
    "one file twice": HEADER + b"@@ -3 +3 @@\n-two\n+II\n" + HEADER + b"@@ -3 +3 @@\n-II\n+2\n",
}
REFUSED = {
    "empty": (b"", "changes nothing"),
    "prose": (b"just detach it\n", "changes nothing"),
    "only context": (HEADER + b"@@ -1 +1 @@\n one\n", "changes nothing"),
    "no header": (HUNK, "malformed"),
    "no hunk": (HEADER, "malformed"),
    "no numbers": (HEADER + b"@@ ... @@\n-two\n+2\n", "no hunk header"),
    "cut short": (HEADER + HUNK[:-7], "counts"),
    "more than counted": (HEADER + HUNK + b"+four\n", "counts"),
    "a null in the name": (b'--- "a/\\000"\n+++ "b/\\000"\n' + HUNK, "names no file"),
    "other text": (HEADER + HUNK.replace(b"three", b"3"), "hunk 1 does not match .*\nLine 4 is 'three', .* '3'"),
    "other spaces": (HEADER + HUNK.replace(b" three", b" \tthree"), "only in spaces or tabs"),
    "a wrapped line": (HEADER + HUNK.replace(b"-two", b"-t\nwo"), "lost its mark: `wo`"),
    "a bad second header": (HEADER + HUNK + b"@@ ... @@\n-x\n+y\n", "no hunk header"),
    "short, before another hunk": (HEADER + HUNK[:-7] + b"@@ -9 +9 @@\n-x\n+y\n", r"`@@ -1,4 \+1,4 @@` do not"),
    "more than counted, after a gap": (HEADER + HUNK + b"\n+four\n", "counts"),
    "half a header": (b"+++ b/train.py\n" + HUNK, "out of place"),
    "binary": (b"diff --git a/w.pt b/w.pt\nBinary files a/w.pt and b/w.pt differ\n" + HEADER + HUNK, "text files"),
    "UTF-16 cut short": ((HEADER + HUNK).decode().encode("utf-16")[:-1], "UTF-16"),
    "UTF-16 without a mark": ((HEADER + HUNK).decode().encode("utf-16-be"), "Save it as UTF-8"),
    "UTF-32": ((HEADER + HUNK).decode().encode("utf-32"), "Save it as UTF-8"),
    "no such file": (HEADER.replace(b"train", b"model") + HUNK, "no file .*model.py"),
    "adds what exists": (b"--- /dev/null\n+++ b/train.py\n@@ -0,0 +1 @@\n+x\n", "exists"),
    "deletes": (b"--- a/train.py\n+++ /dev/null\n@@ -1 +0,0 @@\n-one\n", "deletes"),
    "renames": (b"diff --git a/train.py b/t.py\nrename from train.py\nrename to t.py\n", "rename"),
}


@pytest.fixture
def root(tmp_path):
    (tmp_path / "project").mkdir()
    (tmp_path / "project" / "train.py").write_bytes(BEFORE)
    return tmp_path / "project"


@pytest.mark.parametrize("patch", ACCEPTED.values(), ids=ACCEPTED)
def test_reads_patches_as_people_make_them(root, patch):
    assert read_patch(patch, root, Path.read_bytes) == (FileChange(root / "train.py", BEFORE, AFTER),)


@pytest.mark.parametrize(("patch", "cause"), REFUSED.values(), ids=REFUSED)
def test_names_what_is_wrong(root, patch, cause):
    with pytest.raises(InputError, match=cause):
        read_patch(patch, root, Path.read_bytes)


def test_adds_a_file(root):
    patch = b"--- /dev/null\n+++ b/pkg/new.py\n@@ -0,0 +1 @@\n+x = 1\n"
    assert read_patch(patch, root, Path.read_bytes) == (FileChange(root / "pkg" / "new.py", b"", b"x = 1\n"),)


def test_resolves_a_symlink(root):
    (root / "link.py").symlink_to("train.py")
    (change,) = read_patch(HEADER.replace(b"train", b"link") + HUNK, root, Path.read_bytes)
    assert change.path == root / "train.py"


def test_takes_the_match_nearest_to_the_stated_line(root):
    (change,) = read_patch(HEADER + b"@@ -4 +4 @@\n-x\n+y\n", root, lambda _: b"x\n.\n.\n.\nx\n")
    assert change.after == b"x\n.\n.\n.\ny\n"


def test_agrees_with_git_on_the_corpus(tmp_path):
    diffs = sorted(CASES.glob("*/right/*.diff"))
    assert diffs
    for number, diff in enumerate(diffs):
        root = shutil.copytree(diff.parents[1] / "program", tmp_path / str(number))
        changes = read_patch(diff.read_bytes(), root, Path.read_bytes)
        subprocess.run(["git", "apply", diff], cwd=root, check=True, capture_output=True)
        assert [change.after for change in changes] == [change.path.read_bytes() for change in changes], diff
