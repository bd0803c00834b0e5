"""Runs end when told to, and leave neither a process nor a file."""

import signal
import sys
import tempfile

import pytest

from autofix.run.sandbox import _launchers, _sandbox
from tests.sandbox.support import PATIENCE, eventually, hosting, processes_in, run, sandbox_for, succeeds, write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the tests look for processes in /proc")

DETACH = """
import os, signal, subprocess, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
print("started", end="")
subprocess.run("sleep 1000 &", shell=True, cwd="runs", start_new_session=True)
"""
ENDLESS = DETACH + "os.chdir('runs'); time.sleep(1000)"


@pytest.fixture(scope="module", params=["overlay", "landlock"])
def job(request, tmp_path_factory):
    project = tmp_path_factory.mktemp("project")
    write(project, {"runs/log.txt": ""})
    unsaved = {project / "new.py": b"import other; print(other.VALUE)", project / "other.py": b"VALUE = 1"}
    with sandbox_for(project, "new.py", layer=request.param, unsaved=unsaved) as sandbox:
        yield sandbox, project / "new.py"


def test_stop_ends_detached_grandchildren_and_keeps_the_output(job):
    sandbox, script = job
    process = sandbox.start({script: ENDLESS.encode()}, {})
    eventually(lambda: len(processes_in(script.parent / "runs")) == 2 and process.wait(0.2) is None)
    exit = process.stop()
    assert (exit.status, exit.stopped, exit.stdout) == (-signal.SIGKILL, True, "started")
    assert processes_in(script.parent / "runs") == []
    assert process.stop() == process.wait(0) == exit


def test_a_script_that_ends_takes_its_children_along(job):
    sandbox, script = job
    exit = run(sandbox, {script: DETACH})
    assert (exit.status, exit.stopped) == (0, False)
    assert processes_in(script.parent / "runs") == []


def test_the_tracer_is_told_the_end_once_after_the_threads(job):
    sandbox, script = job
    source = """
        import os, sys, threading
        sys.modules["_autofix_tracer"].finish = lambda error: print("finish", repr(error))
        if os.fork():
            os.wait()
            threading.Thread(target=lambda: (threading.main_thread().join(), print("thread"))).start()
        sys.exit(4)
    """
    assert run(sandbox, {script: source}).stdout == "thread\nfinish SystemExit(4)\n"


def test_sources_lie_over_unsaved_buffers(job):
    sandbox, script = job
    assert succeeds(run(sandbox)) == "1\n"
    assert succeeds(run(sandbox, {script.with_name("other.py"): "VALUE = 2"})) == "2\n"
    assert not script.exists()


def test_only_the_end_of_a_flood_of_output_is_kept(job):
    sandbox, script = job
    exit = run(sandbox, {script: "import os\nfor fd in (1, 2):\n    os.write(fd, b'x' * 20_000_000 + b'\\xffend')"})
    assert exit.stdout == exit.stderr == "x" * (64 * 1024 - 4) + "\ufffdend"


def test_runs_side_by_side_have_their_own_disk_and_facts(job):
    sandbox, script = job
    source = """
import os, sys, time
facts = os.path.join(os.environ["_AUTOFIX_RUN"], "facts")
open("shared.txt", "x").write("%s")
open(facts + "/written", "w").close()
while not os.path.exists(facts + "/go"):
    time.sleep(0.01)
print(open("shared.txt").read())
"""
    processes = [sandbox.start({script: (source % name).encode()}, {}) for name in "ab"]
    eventually(lambda: all((process.facts / "written").exists() for process in processes))
    for process in processes:
        (process.facts / "go").touch()
    assert [succeeds(process.wait(PATIENCE)) for process in processes] == ["a\n", "b\n"]
    for process in processes:
        process.close()
        assert not process.facts.exists()


def test_a_run_has_no_display_and_its_loggers_are_offline(job):
    sandbox, script = job
    source = "import os; print([os.environ.get(name) for name in ('DISPLAY', 'MPLBACKEND', 'HF_HUB_OFFLINE')])"
    assert succeeds(run(sandbox, {script: source})) == "[None, 'Agg', '1']\n"


@pytest.mark.parametrize(
    ("layer", "how"), [("overlay", signal.SIGKILL), ("landlock", signal.SIGTERM), ("redirect", signal.SIGINT)]
)
def test_nothing_outlives_the_host(layer, how):
    with hosting(layer) as host:
        host.send(ENDLESS)
        eventually(lambda: len(processes_in(host.project / "runs")) >= 2)
        host.process.send_signal(how)
        eventually(lambda: not processes_in(host.project / "runs") and not processes_in(host.project))
        eventually(lambda: not list(host.temporary.iterdir()))


def test_closing_at_once_leaves_nothing(tmp_path, monkeypatch, own_server):
    write(tmp_path, {"project/train.py": ""})
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    sandbox_for(tmp_path / "project", "train.py").close()
    assert processes_in(tmp_path / "project") == []
    assert [path.name for path in tmp_path.iterdir()] == ["project"]


def test_runs_without_a_fork_server_as_outside_linux(tmp_path, monkeypatch):
    monkeypatch.setattr(_sandbox, "_LAUNCHER", _launchers.FreshLauncher)
    script = tmp_path / "train.py"
    write(
        tmp_path, {"runs/log.txt": "", "train.py": "open('new', 'w').write('x'); raise SystemExit(open('new').read())"}
    )
    with sandbox_for(tmp_path, "train.py", layer="redirect") as sandbox:
        exit = run(sandbox)
        assert (exit.status, exit.stderr, (tmp_path / "new").exists()) == (1, "x\n", False)
        process = sandbox.start({script: b"import subprocess; subprocess.run(['sleep', '1000'], cwd='runs')"}, {})
        eventually(lambda: processes_in(tmp_path / "runs"))
        assert process.stop().stopped
    eventually(lambda: not processes_in(tmp_path / "runs"))
