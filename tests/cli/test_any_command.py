"""Commands other than `SCRIPT` and `-m MODULE`. Those that import torch in many runs are in tests/setups."""

import os
import shutil
import sys
import venv
from pathlib import Path

import pytest

from autofix.engine import Session
from autofix.model.job import Access, InputError, Options
from autofix.run.sandbox import best_layer, job_for
from tests.cli.programs import HEALTHY, HOISTED, REPAIRED

OURS = Path(sys.executable)
BASH = shutil.which("bash")


def write(file, text, mode=0o644):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(text.encode())
    file.chmod(mode)


@pytest.fixture
def files(project, monkeypatch):
    for name in ("train.py", "my train.py", "old", "app/__main__.py"):
        write(project / name, "")
    write(project / "run.sh", "#!/bin/sh\npython train.py\n")
    write(project / "bare.sh", "python train.py\n")
    write(project / "dos.sh", "#!/bin/bash\r\npython train.py\r\n", 0o755)
    write(project / "odd.sh", "#!/nowhere/fish\n", 0o755)
    write(project / "marked", "#!/usr/bin/env python3\n", 0o755)
    venv.create(project / "env", symlinks=True)
    write(project / "env/bin/fit", f"#!{project}/env/bin/python\n", 0o755)
    (project / "pytest").mkdir()
    monkeypatch.setenv("PATH", os.pathsep.join([str(OURS.parent), os.defpath]))


def test_what_is_just_python_keeps_the_fork_server(project, files):
    theirs, usual = project / "env/bin/python", OURS.with_name("python")
    for words, command, python, variables in (
        (["train.py", "A=1"], ("train.py", "A=1"), OURS, {}),
        (["my train.py"], ("my train.py",), OURS, {}),
        (["old"], ("old",), OURS, {}),
        (["./marked"], ("./marked",), OURS, {}),
        (["app"], ("app",), OURS, {}),
        (["-m", "app"], ("-m", "app"), OURS, {}),
        (["python", "train.py", "-u"], ("train.py", "-u"), usual, {}),
        (["python", "-u", "-m", "app"], ("-m", "app"), usual, {}),
        (["python", "-umapp", "-x"], ("-m", "app", "-x"), usual, {}),
        (["python", "-W", "ignore", "train.py"], ("train.py",), usual, {"PYTHONWARNINGS": "ignore"}),
        (["env/bin/python", "train.py"], ("train.py",), theirs, {}),
        (["env/bin/fit", "now"], (str(project / "env/bin/fit"), "now"), theirs, {}),
        (["A=1 2", "env", "B=", "python", "train.py"], ("train.py",), usual, {"A": "1 2", "B": ""}),
        (["A=1 python 'my train.py' -n 3"], ("my train.py", "-n", "3"), usual, {"A": "1"}),
        (["PATH=env/bin", "python", "train.py"], ("train.py",), theirs, {"PATH": "env/bin"}),
    ):
        job = job_for(words, project, None)
        assert (job.command, job.python, job.variables, job.is_program) == (command, python, variables, False), words
    assert job_for(["pytest"], project, None).command == (str(OURS.with_name("pytest")),)
    assert job_for(["python", "train.py"], project, theirs).python == theirs
    assert job_for(["fit"], project, theirs).python == theirs


def test_the_rest_runs_as_a_program(project, files):
    for words, command in (
        (["bash", "run.sh", "1"], (BASH, "run.sh", "1")),
        (["A=1", "./run.sh"], ("A=1", "/bin/sh", str(project / "run.sh"))),
        (["bare.sh"], (BASH, str(project / "bare.sh"))),
        (["cd app && python fit.py", "a b"], (BASH, "-c", "cd app && python fit.py 'a b'")),
        (["python", "-O", "train.py"], (str(OURS.with_name("python")), "-O", "train.py")),
    ):
        job = job_for(words, project, None)
        assert job.is_program
        assert [os.path.realpath(word) for word in job.command] == [os.path.realpath(word) for word in command], words


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["torchrnu", "train.py"], "no script or command torchrnu in .* or on PATH"),
        (["./gone.sh"], "no script or command ./gone.sh"),
        (["bash", "-e", "gone.sh"], "no script gone.sh"),
        (["./dos.sh"], "CRLF"),
        (["bash", "dos.sh"], "CRLF"),
        (["./odd.sh"], "names /nowhere/fish"),
        (["python", "-I", "train.py"], "Leave out -I"),
        (["python"], "Name a script after python"),
        (["A=1"], "Name a script"),
        (["python 'train.py"], "No closing quotation"),
    ],
)
def test_a_command_that_cannot_run_is_named(project, files, words, message):
    with pytest.raises(InputError, match=message):
        job_for(words, project, None)


def test_variables_reach_the_script_and_the_printed_command_works(project, autofix):
    write(project / "src" / "lib.py", HOISTED)
    write(project / "train.py", "import os\nassert os.environ['WORD'] == 'a b'\nimport lib\n")
    words = ["WORD=a b", "env", "PYTHONPATH=src", str(OURS), "-u", "train.py"]
    proposed = autofix("propose", *words)
    assert proposed.returncode == 1, proposed.stderr
    assert f"autofix apply 'WORD=a b' env PYTHONPATH=src {OURS} -u train.py\n" in proposed.stderr
    assert autofix("apply", "--yes", *words).returncode == 0
    assert (project / "src" / "lib.py").read_text() == REPAIRED


def report_on(project, script, **options):
    write(project / "run.sh", script)
    options = Options(access=Access(weak_consent=True), **options)
    with Session(job_for(["./run.sh"], project, OURS), options) as session:
        return session.propose()


def test_a_failure_that_the_shell_swallows_is_shown(project):
    write(project / "train.py", HEALTHY + "{}['key']\n")
    report = report_on(
        project, "python -c 'import apex' 2>/dev/null\npython train.py 2>&1 | cat >/dev/null\necho done\n"
    )
    assert report.outcome == "other-failure"
    assert "KeyError: 'key'\n`python train.py` exited with 1" in report.script_error
    assert "apex" not in report.script_error

    report = report_on(project, "pyhton train.py\necho done\n")
    assert (report.outcome, "pyhton: command not found" in report.script_error) == ("not-reproduced", True)


@pytest.mark.skipif(best_layer() == "redirect", reason="needs Linux")
def test_a_python_that_cannot_join_is_never_called_healthy(project):
    write(project / "train.py", HEALTHY)
    write(project / "hidden.py", HEALTHY)
    report = report_on(project, "python -I hidden.py\nnohup python train.py >/dev/null &\n")
    assert report.outcome == "not-reproduced"
    assert report.notes[0].startswith("hidden.py used torch in a Python that autofix could not trace")
