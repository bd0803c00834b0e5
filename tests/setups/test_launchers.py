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
        if "is not available here" in str(error) or "no script or command accelerate" in str(error):
            pytest.skip(str(error))
        raise


def write(folder, **files):
    for name, text in files.items():
        (folder / name.replace("_", ".")).write_text(text)


@pytest.mark.parametrize(
    ("name", "words", "kind"),
    [
        ("pytest", "pytest -q check_pooling.py", "inplace-index"),
        (
            "torchrun",
            "torchrun --nproc_per_node=2 --rdzv_backend=c10d --rdzv_endpoint=127.0.0.1:0 train.py",
            "inplace-operator",
        ),
        ("accelerate", "accelerate launch --cpu train.py", "inplace-flag"),
    ],
    ids=["pytest", "torchrun", "accelerate"],
)
def test_a_console_script_is_run_by_the_fork_server(tmp_path, name, words, kind):
    project = shutil.copytree(CORPUS / "setups" / name / "program", tmp_path / "project")
    with session_of(project, *words.split()) as session:
        report = session.propose()
    assert not job_for(words.split(), project, OURS).is_program
    assert (report.outcome, [finding.kind for finding in report.findings]) == ("proposed", [kind]), report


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


@pytest.mark.parametrize("layer", ["overlay", "landlock", "redirect"])
def test_a_shell_script_with_its_own_interpreter_is_repaired(tmp_path, layer):
    (tmp_path / "src").mkdir()
    (tmp_path / "src" / "train.py").write_text(IN_PLACE)
    write(tmp_path, run_sh=f"cd src\n{OURS} -u train.py 2>&1 | tee /dev/null\n{OURS} -c 'print(1)'\n")
    venv.create(tmp_path / "bare", symlinks=True)
    with session_of(tmp_path, "bash", "run.sh", python=tmp_path / "bare", layer=layer) as session:
        report = session.propose()
        assert (report.outcome, report.changes[0].after.decode()) == ("proposed", HEALTHY), report
        if layer == "landlock":
            script = FileChange(tmp_path / "run.sh", (tmp_path / "run.sh").read_bytes(), b"true\n")
            assert "only Python sees the patch" in session.verify([*report.changes, script]).reason
    assert (tmp_path / "src" / "train.py").read_text() == IN_PLACE


def test_pythons_in_turn_are_each_checked_and_an_edit_must_suit_them_all(tmp_path):
    shared = HEALTHY.replace("import torch\n", "import sys, torch\ntorch.manual_seed(int(sys.argv[1]))\n")
    shared = shared.replace("torch.tensor([-1.0, 2.0],", "torch.randn(2,")
    faulty = "    if sys.argv[1] == '2':\n        scale *= 2\n    else:\n        scale = scale * 3\n"
    source = shared.replace("    scale = scale * 2\n", faulty)
    write(tmp_path, train_py=source, report_py="import torch\n")
    write(tmp_path, run_sh="python train.py 1\npython train.py 2\npython report.py\n")
    with session_of(tmp_path, "bash", "run.sh") as session:
        report = session.propose()
        (change,) = report.changes
        assert (report.outcome, report.findings[0].culprit.line) == ("proposed", 8), report
        assert "goes on to report.py" in report.notes[0]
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
