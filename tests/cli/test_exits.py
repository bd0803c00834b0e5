import subprocess
import sys

import pytest

from autofix.files.apply import apply_changes
from autofix.model.report import FileChange


def test_our_own_bug_exits_with_70_and_leaves_a_log(tmp_path):
    code = "from autofix.fronts.cli.exits import clean_exit\nwith clean_exit():\n    {}['\\x1b[2J']"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    (log,) = (tmp_path / "state" / "autofix" / "logs").iterdir()
    assert done.returncode == 70
    assert str(log) in done.stderr
    assert "Traceback" not in done.stderr
    assert "Traceback" in log.read_text()


def test_neither_the_log_nor_the_message_holds_a_value(tmp_path, monkeypatch):
    (tmp_path / "crash.py").write_text(
        "import os, sys\n"
        "from autofix.fronts.cli.exits import clean_exit\n"
        "with clean_exit():\n"
        "    try:\n"
        "        open(os.environ['API_KEY'])\n"
        "    except OSError:\n"
        "        int(sys.argv[1])\n"
    )
    monkeypatch.setenv("API_KEY", "hush-variable")
    done = subprocess.run([sys.executable, tmp_path / "crash.py", "--token=hush"], capture_output=True, text=True)
    (log,) = (tmp_path / "state" / "autofix" / "logs").iterdir()
    assert "hush" not in log.read_text() + done.stderr
    assert all(part in log.read_text() for part in ("FileNotFoundError, ENOENT", "int(sys.argv[1])", "ValueError"))


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_is_not_our_bug():
    code = "from autofix.fronts.cli.exits import clean_exit\n"
    code += "with clean_exit():\n    open('/dev/full', 'wb', 0).write(b'x')"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 2
    assert "No space left on device" in done.stderr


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
