import itertools
import json
import os
import signal
import subprocess
import sys
import tempfile
from base64 import b64decode
from pathlib import Path

import pytest

from autofix.files.apply import apply_changes, recover, undo_last
from autofix.files.files import replace_contents
from autofix.model.job import InputError
from autofix.model.report import FileChange

OLD, NEW = b"old = 1\n", b"new = 'longer'\n"
MINE = b"mine = 3\n"
NAMES = ["a.py", "b.py", "linked.py"]

# Runs an apply or an undo, and sends itself a signal just before its Nth change to the disk.
INTERRUPTED = f"""
import os, sys
from pathlib import Path
from autofix.files.apply import apply_changes, undo_last
from autofix.model.report import FileChange

action, left, number = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])

def count(event, arguments):
    global left
    if event in ("os.rename", "os.remove", "open") and (event != "open" or arguments[1] in ("x", "r+")):
        left -= 1
        if left == 0:
            os.kill(os.getpid(), number)

import filelock
sys.addaudithook(count)
if action == "apply":
    apply_changes([FileChange(Path(name), {OLD!r}, {NEW!r}) for name in {NAMES!r}], Path())
else:
    undo_last(Path())
"""


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "project"
    root.mkdir()
    for name in NAMES:
        (root / name).write_bytes(OLD)
    os.link(root / "linked.py", tmp_path / "other-name.py")
    return root


def changes(root, after=NEW):
    return [FileChange(root / name, OLD, after) for name in NAMES]


def contents(root):
    """Of everything in the folder, so that a leftover shows."""
    return [file.read_bytes() for file in sorted(root.iterdir())]


def interrupted(root, action, moment, number=signal.SIGKILL):
    command = [sys.executable, "-c", INTERRUPTED, action, str(moment), str(int(number))]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True)
    assert done.returncode in (0, -number), done.stderr
    return done.returncode != 0


def leave_half_applied(root, state):
    apply_changes(changes(root), root)
    (entry,) = (state / "journal").glob("*.applied")
    entry.rename(entry.with_suffix(".applying"))
    (root / "b.py").write_bytes(OLD)


def test_undo_walks_back_one_apply_at_a_time(root):
    apply_changes(changes(root), root)
    apply_changes([FileChange(root / "a.py", NEW, b"newer\n")], root)
    assert undo_last(root) == (root / "a.py",)
    assert contents(root) == [NEW] * 3
    undo_last(root)
    assert contents(root) == [OLD] * 3
    with pytest.raises(InputError, match="no apply to undo"):
        undo_last(root)


def test_undo_leaves_other_projects_alone(root, tmp_path):
    other = tmp_path / "other"
    other.mkdir()
    (other / "a.py").write_bytes(OLD)
    apply_changes(changes(root), root)
    apply_changes([FileChange(other / "a.py", OLD, NEW)], other)
    undo_last(root)
    assert (contents(root), contents(other)) == ([OLD] * 3, [NEW])


def test_modes_owners_and_links_are_kept(root, tmp_path):
    (root / "a.py").chmod(0o750)
    if os.geteuid() == 0:
        os.chown(root / "a.py", 1234, 1234)
    os.utime(root / "a.py", (1, 1))
    old = (root / "a.py").stat()
    (tmp_path / "symlink.py").symlink_to(root / "a.py")
    apply_changes([FileChange(path, OLD, NEW) for path in (tmp_path / "symlink.py", root / "linked.py")], root)
    new = (root / "a.py").stat()
    assert (new.st_mode, new.st_uid, new.st_gid) == (old.st_mode, old.st_uid, old.st_gid)
    assert new.st_mtime > old.st_mtime
    assert (tmp_path / "symlink.py").is_symlink()
    assert (root / "a.py").read_bytes() == (tmp_path / "other-name.py").read_bytes() == NEW


def test_a_file_in_a_read_only_folder_is_overwritten_in_place(root, monkeypatch):
    monkeypatch.chdir(root)
    (root / "a.py").chmod(0o666)
    root.chmod(0o555)
    user = os.geteuid()
    os.seteuid(user or 65534)  # no folder is read-only to root
    try:
        replace_contents(Path("a.py"), b"x\n")
    finally:
        os.seteuid(user)
        root.chmod(0o755)
    assert contents(root) == [b"x\n", OLD, OLD]


def test_one_changed_file_stops_all(root):
    (root / "b.py").write_bytes(b"old = 2\n")
    with pytest.raises(InputError, match=r"b\.py has changed"):
        apply_changes(changes(root), root)
    assert contents(root) == [OLD, b"old = 2\n", OLD]


def test_one_read_only_file_stops_all():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        root, user = Path(folder), os.getuid()
        root.chmod(0o755)
        for name in NAMES:
            (root / name).write_bytes(OLD)
            (root / name).chmod(0o444 if name == "b.py" else 0o666)
        os.setreuid(user or 65534, -1)  # no file is read-only to root
        try:
            with pytest.raises(InputError, match=r"b\.py is read-only"):
                apply_changes(changes(root), root)
        finally:
            os.setreuid(user, -1)
        assert contents(root) == [OLD] * 3


@pytest.mark.skipif(os.getuid() != 0, reason="needs root")
def test_root_repairs_a_file_without_write_bits_and_keeps_its_mode(root):
    (root / "b.py").chmod(0o444)
    apply_changes(changes(root), root)
    assert contents(root) == [NEW] * 3
    assert (root / "b.py").stat().st_mode & 0o777 == 0o444


def test_nothing_is_written_without_a_journal(root, state):
    state.write_text("a file, where the folder should be")
    with pytest.raises(InputError, match="XDG_STATE_HOME"):
        apply_changes(changes(root), root)
    assert contents(root) == [OLD] * 3


def test_undo_refuses_all_files_if_the_repair_is_edited_in_one(root):
    apply_changes(changes(root), root)
    (root / "a.py").write_bytes(NEW + MINE)
    (root / "b.py").write_bytes(b"new = 'mine'\n")
    with pytest.raises(InputError, match=r"b\.py has changed .* line 1 touches the repair's lines"):
        undo_last(root)
    assert contents(root) == [NEW + MINE, b"new = 'mine'\n", NEW]
    (root / "b.py").write_bytes(NEW)
    undo_last(root)
    assert contents(root) == [OLD + MINE, OLD, OLD]


def test_undo_names_a_deleted_file_and_the_way_past_it(root, state):
    apply_changes(changes(root), root)
    (root / "b.py").unlink()
    with pytest.raises(InputError, match=r"b\.py .* cannot be read") as refusal:
        undo_last(root)
    assert str(next(state.glob("journal/*.applied"))) in str(refusal.value)
    assert contents(root) == [NEW] * 2


def test_undo_keeps_an_edit_made_between_two_applies(root):
    apply_changes(changes(root), root)
    (root / "a.py").write_bytes(MINE + NEW)
    apply_changes([FileChange(root / "a.py", MINE + NEW, MINE + b"newer\n")], root)
    undo_last(root)
    undo_last(root)
    assert contents(root) == [MINE + OLD, OLD, OLD]


def test_a_kill_at_any_moment_of_an_undo_loses_no_edit(root):
    was_mixed = False
    for moment in itertools.count(1):
        for name in NAMES:
            (root / name).write_bytes(OLD)
        apply_changes(changes(root), root)
        for name in NAMES:
            (root / name).write_bytes(NEW + MINE)
        if not interrupted(root, "undo", moment):
            break
        was_mixed |= len({(root / name).read_bytes() for name in NAMES}) > 1
        recover()
        if contents(root) == [NEW + MINE] * 3:
            undo_last(root)
        assert contents(root) == [OLD + MINE] * 3
        with pytest.raises(InputError, match="no apply to undo"):
            undo_last(root)
    assert was_mixed


@pytest.mark.parametrize("action", ["apply", "undo"])
def test_a_kill_at_any_moment_ends_in_all_files_or_none(root, action):
    was_mixed = False
    for moment in itertools.count(1):
        if action == "undo" and contents(root) == [OLD] * 3:
            apply_changes(changes(root), root)
        if not interrupted(root, action, moment):
            break
        was_mixed |= len({(root / name).read_bytes() for name in NAMES}) > 1
        recover()
        assert contents(root) in ([OLD] * 3, [NEW] * 3)
        assert recover() == []
        if contents(root) == [NEW] * 3:
            undo_last(root)
    assert was_mixed


def test_ctrl_c_between_two_files_rolls_back_at_once(root):
    assert interrupted(root, "apply", 10, signal.SIGINT)
    assert contents(root) == [OLD] * 3
    assert recover() == []


def test_a_torn_file_is_restored(root, state):
    leave_half_applied(root, state)
    (root / "linked.py").write_bytes(NEW[:3] + OLD[3:])
    (note,) = recover()
    assert "rolled back" in note
    assert contents(root) == [OLD] * 3


def test_recovery_keeps_what_the_user_wrote_after_the_kill(root, state):
    leave_half_applied(root, state)
    (root / "a.py").write_bytes(b"mine = 3\n")
    (note,) = recover()
    (entry,) = (state / "journal").glob("*.abandoned")
    assert contents(root) == [b"mine = 3\n", OLD, OLD]
    assert str(entry) in note
    assert b64decode(json.loads(entry.read_bytes())["files"][0]["before"]) == OLD


@pytest.mark.parametrize(("text", "cause"), [('{"version": 2}', "format 2"), ('{"vers', "damaged"), ("[]", "damaged")])
def test_an_unreadable_entry_is_named_and_not_acted_on(root, state, text, cause):
    apply_changes(changes(root), root)
    (entry,) = (state / "journal").glob("*.applied")
    entry.write_text(text)
    with pytest.raises(InputError, match=cause):
        undo_last(root)
    entry.rename(entry.with_suffix(".applying"))
    assert cause in recover()[0]
    assert contents(root) == [NEW] * 3
