import subprocess
import sys

from autofix.patch.apply import apply_changes
from autofix.records.report import FileChange


def test_our_own_bug_exits_with_70_and_leaves_a_log(tmp_path):
    code = "from autofix.cli.exits import clean_exit\nwith clean_exit():\n    {}['\\x1b[2J']"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    (log,) = (tmp_path / "state" / "autofix" / "logs").iterdir()
    assert done.returncode == 70
    assert str(log) in done.stderr
    assert "Traceback" not in done.stderr
    assert "Traceback" in log.read_text()


def test_any_command_first_rolls_back_a_killed_apply(autofix, project, tmp_path):
    files = [project / "a.py", project / "b.py"]
    for file in files:
        file.write_bytes(b"old")
    apply_changes([FileChange(file, b"old", b"new") for file in files], project)
    (entry,) = (tmp_path / "state").rglob("*.applied")
    entry.rename(entry.with_suffix(".applying"))
    files[1].write_bytes(b"old")
    assert "rolled back" in autofix("undo").stderr
    assert files[0].read_bytes() == b"old"
