"""Faults behind shell scripts, launchers and console scripts."""

import json
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from autofix.engine import Session
from autofix.model.job import Access, InputError, Options
from autofix.model.plan import Plan
from autofix.model.program import Files, Program
from autofix.model.report import FileChange
from autofix.run.runner import Runner
from autofix.run.sandbox import Sandbox, job_for
from tests.cases import CORPUS
from tests.cli.programs import HEALTHY, IN_PLACE

pytestmark = pytest.mark.setups
OURS = Path(sys.executable)


def session_of(folder, *words, python=OURS, layer=None):
    try:
        return Session(job_for(words, folder, python), Options(access=Access(layer=layer, weak_consent=True)))
    except InputError as error:
        if "is not available here" in str(error):
            pytest.skip(str(error))
        raise


def write(folder, **files):
    for name, text in files.items():
        (folder / name.replace("_", ".")).write_text(text)


def first_run(folder, *words, edited=None, layer=None):
    job = job_for(words, folder, OURS)
    with Sandbox(job, Access(layer=layer, weak_consent=True)) as sandbox:
        return Runner(sandbox, Options()).run(Program(Files({})).with_(edited or {}), Plan())


def test_a_job_under_torchrun_is_traced(tmp_path):
    project = shutil.copytree(CORPUS / "setups/torchrun/program", tmp_path / "project")
    words = ["torchrun", "--nproc_per_node=2", "--rdzv_backend=c10d", "--rdzv_endpoint=127.0.0.1:0", "train.py"]
    assert not job_for(words, project, OURS).is_program
    assert first_run(project, *words).fault.symptom == "overwritten"


@pytest.mark.skipif(not OURS.with_name("accelerate").exists(), reason="needs accelerate")
def test_a_job_under_accelerate_is_traced(tmp_path):
    write(tmp_path, train_py=IN_PLACE)
    run = first_run(tmp_path, "accelerate", "launch", "--cpu", "train.py")
    assert (run.fault.symptom, run.fault.stack[-1].span.line) == ("overwritten", 7)


def test_a_test_file_is_tapped_and_repaired_though_pytest_has_cached_it(tmp_path):
    body = "".join(f"    {line}\n" for line in IN_PLACE.splitlines()[2:])
    test = tmp_path / "test_fit.py"
    test.write_text(f"import torch\ndef test_fit():\n{body}    assert w[0] < -1\n")
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    subprocess.run([OURS, "-m", "pytest", "--collect-only"], cwd=tmp_path, env=environment, capture_output=True)
    assert list(tmp_path.glob("__pycache__/*pytest*.pyc"))
    with Sandbox(job_for(["pytest"], tmp_path, OURS), Access(weak_consent=True)) as sandbox:
        run = Runner(sandbox, Options()).run(Program(Files({})), Plan(lenient=True, taps=tuple(range(8))))
    assert run.flow.events
    with session_of(tmp_path, "pytest") as session:
        (change,) = session.propose().changes
    assert change.after.decode() == change.before.decode().replace("scale *= 2", "scale = scale * 2")


def test_a_shell_script_with_its_own_interpreter_is_repaired_without_an_overlay(tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src" / "train.py").write_text(IN_PLACE)
    write(tmp_path, report_py="import torch\n")
    write(tmp_path, run_sh=f"set -o pipefail\ncd src\n{OURS} -u train.py 2>&1 | tee /dev/null && {OURS} ../report.py\n")
    venv.create(tmp_path / "bare", symlinks=True)
    with session_of(tmp_path, "bash", "run.sh", python=tmp_path / "bare", layer="landlock") as session:
        report = session.propose()
        assert (report.outcome, report.changes[0].after.decode()) == ("proposed", HEALTHY), report
        assert "goes on to report.py" in report.notes[0]
        script = FileChange(tmp_path / "run.sh", (tmp_path / "run.sh").read_bytes(), b"true\n")
        assert "only Python sees the patch" in session.verify([*report.changes, script]).reason
    run = first_run(tmp_path, "./run.sh", edited={report.changes[0].path: HEALTHY.encode()}, layer="redirect")
    assert (run.ending, run.backward_count) == ("finished", 5), run.stderr
    assert (tmp_path / "src" / "train.py").read_text() == IN_PLACE


def test_pythons_in_turn_are_each_checked_and_an_edit_must_suit_them_all(tmp_path):
    shared = HEALTHY.replace("import torch\n", "import sys, torch\ntorch.manual_seed(int(sys.argv[1]))\n")
    shared = shared.replace("torch.tensor([-1.0, 2.0],", "torch.randn(2,")
    faulty = "    if sys.argv[1] == '2':\n        scale *= 2\n    else:\n        scale = scale * 3\n"
    source = shared.replace("    scale = scale * 2\n", faulty)
    write(tmp_path, train_py=source)
    write(tmp_path, run_sh="python train.py 1\npython train.py 2\n")
    with session_of(tmp_path, "bash", "run.sh") as session:
        report = session.propose()
        (change,) = report.changes
        assert (report.outcome, report.findings[0].culprit.line) == ("proposed", 8), report
        verdict = session.verify([FileChange(change.path, change.before, change.after.replace(b"* 3", b"* 4"))])
        assert (verdict.grade, "training 1" in verdict.reason) == ("unchecked", True), verdict

        change.path.write_bytes(change.after)
        session.refresh()
        report = session.propose()
        assert (report.outcome, [note[:10] for note in report.notes]) == ("healthy", ["Training 1", "Training 2"])


def test_a_shell_script_is_recorded(tmp_path):
    write(tmp_path, train_py=IN_PLACE, run_sh="python train.py || true\n")

    def autofix(*words):
        environment = {**os.environ, "XDG_STATE_HOME": str(tmp_path / "state")}
        return subprocess.run([OURS, "-m", "autofix", *words], cwd=tmp_path, env=environment, capture_output=True)

    assert autofix("trace", "-o", "job.trace", "--python", OURS, "./run.sh").returncode == 0
    report = json.loads(autofix("propose", "--format", "json", "--trace", "job.trace").stdout)
    assert [finding["kind"] for finding in report["findings"]] == ["inplace-operator"]
