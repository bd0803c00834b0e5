"""`autofix run`, as a shell starts it."""

import os
import pty
import signal
import subprocess
import sys
import venv
from pathlib import Path

import pytest
import torch

from tests.live.programs import OVERWRITES, marked
from tests.traces.support import AUTOFIX, PATIENCE, autofix

REPORTS = """\
#!/usr/bin/env python
import os, sys
print(sys.argv[1:], sys.stdin.read(), hasattr(sys, "_autofix_watches"), os.getenv("RATE"), sys.stdout.write_through)
sys.exit(7)
"""
WAITS = """\
import signal, sys, time
signal.signal(signal.SIGUSR1, lambda *_: sys.exit(12))
print([stream.isatty() for stream in (sys.stdin, sys.stdout, sys.stderr)], flush=True)
time.sleep(200)
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    (folder := tmp_path / "project").mkdir()
    return folder


@pytest.mark.parametrize(
    "command",
    [
        "train.py",
        "./train.py",
        "-m train",
        "RATE=3 python -u train.py",
        "--python PYTHON python -u train.py",
        "bash run.sh",
        "./run.sh",
    ],
)
def test_the_command_is_watched_and_keeps_its_input_output_and_exit_code(command, project):
    (project / "train.py").write_text(REPORTS)
    (project / "run.sh").write_text('export PYTHONPATH=.\npython train.py "$@"\n')
    for name in ("train.py", "run.sh"):
        (project / name).chmod(0o755)
    words = [*AUTOFIX, "run", *(sys.executable if word == "PYTHON" else word for word in command.split()), "-o", "a b"]
    done = subprocess.run(words, cwd=project, input="typed", capture_output=True, text=True, timeout=PATIENCE)
    expected = f"['-o', 'a b'] typed True {3 if 'RATE' in command else None} {'-u' in command}\n"
    assert (done.returncode, done.stdout, done.stderr) == (7, expected, "")


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, -2), (signal.SIGTERM, -15), (signal.SIGUSR1, 12)])
def test_a_terminal_and_signals_reach_the_job(sent, status, project):
    (project / "train.py").write_text(WAITS)
    ours, its = pty.openpty()
    with subprocess.Popen([*AUTOFIX, "run", "train.py"], cwd=project, stdin=its, stdout=its, stderr=its) as job:
        os.close(its)
        with open(ours) as terminal:
            shown = terminal.readline()
            job.send_signal(sent)
            assert (shown, job.wait(PATIENCE)) == ("[True, True, True]\n", status)


def test_an_interpreter_with_only_torch_and_its_own_sitecustomize(project, tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    (packages,) = (tmp_path / "env").glob("lib/*/site-packages")
    for entry in Path(torch.__file__).parents[1].iterdir():
        if "autofix" not in entry.name and entry.suffix != ".pth":
            (packages / entry.name).symlink_to(entry)
    (packages / "sitecustomize.py").write_text("print('mine')")
    head = "import torch\nnet = torch.nn.Linear(3, 1)\nopen('log', 'w').write('real')"
    (project / "train.py").write_text(head + OVERWRITES)
    done = autofix(project, "run", "-o", "job.trace", tmp_path / "env/bin/python", "train.py")
    assert (done.returncode, done.stdout, (project / "log").read_text()) == (1, "mine\n", "real")
    assert marked(done.stderr) == ("inplace-operator", "y += 1  # culprit")
    assert "autofix propose --trace job.trace" in done.stderr


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ([], "Name the command"),
        (["missing.py"], "There is no script missing.py"),
        (["book.ipynb"], "autofix.watch()"),
        (["-o", "train.py", "train.py"], "is not a trace"),
    ],
)
def test_bad_input_is_refused_before_the_job_starts(words, complaint, project):
    (project / "train.py").write_text("print('started')")
    done = autofix(project, "run", *words)
    assert (done.returncode, done.stdout) == (2, "")
    assert complaint in done.stderr
