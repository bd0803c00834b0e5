import json
import subprocess
import sys
from pathlib import Path

import pytest

from autofix.fronts.report.github import report_github
from autofix.fronts.report.json import report_json
from autofix.fronts.report.sarif import report_sarif
from autofix.model.job import Job, Options
from autofix.model.report import FileChange
from autofix.notebook.script import Step
from autofix.notebook.session import NotebookSession, open_session
from tests.notebooks.support import HOISTED, LOOP, MODEL, REPAIRED_LOOP, SETUP, TRAIN_MODEL, saved

FIRST = "%matplotlib inline\n!touch made-by-the-run\nopen('data.txt').close()\n" + SETUP
BROKEN = saved(FIRST, HOISTED, "%%memit\n" + LOOP)
REPAIRED = saved(FIRST, HOISTED.partition("\n")[0], "%%memit\n" + REPAIRED_LOOP)


def make_project(root, data):
    (root / "work").mkdir()
    (root / "work" / "data.txt").touch()
    (root / "work" / "nb.ipynb").write_bytes(data)
    return root / "work" / "nb.ipynb"


@pytest.fixture
def autofix(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return lambda *words: subprocess.run([sys.executable, "-m", "autofix", *words], cwd=tmp_path, capture_output=True)


@pytest.fixture(scope="module")
def diagnosed(tmp_path_factory):
    path = make_project(tmp_path_factory.mktemp("project"), BROKEN)
    with open_session(Job((path.name,), path.parent, Path(sys.executable)), Options()) as session:
        yield session, session.propose(), path


def test_propose_reports_by_cell_and_prints_a_patch_for_git(autofix, tmp_path):
    path = make_project(tmp_path, BROKEN)
    done = autofix("propose", "work/nb.ipynb")
    report = done.stderr.decode()
    assert done.returncode == 1, report
    assert "work/nb.ipynb, cell 3\n  2 │ weights = torch.softmax" in report
    assert "line 2 of cell 3" in report
    assert "│ +    weights = torch.softmax(trust, dim=0)\n" in report
    assert sorted(each.name for each in path.parent.iterdir()) == ["data.txt", "nb.ipynb"]
    subprocess.run(["git", "apply"], input=done.stdout, cwd=tmp_path, check=True)
    assert path.read_bytes() == REPAIRED


def test_apply_edits_a_module_cell_and_an_imported_file_and_undo_takes_both_back(autofix, tmp_path):
    imports = "from model import predict\nfrom other import predict as again"
    train = TRAIN_MODEL.replace("- y", "+ again(x, trust) - y")
    before = saved("%%writefile model.py\n" + MODEL, f"{SETUP}\n{imports}", train)
    path = make_project(tmp_path, before)
    other = path.with_name("other.py")
    other.write_text(MODEL)
    done = autofix("apply", "--yes", "work/nb.ipynb")
    assert done.returncode == 0, done.stderr.decode()
    assert path.read_bytes() == before.replace(b"hidden += 1", b"hidden = hidden + 1")
    assert other.read_text() == MODEL.replace("hidden += 1", "hidden = hidden + 1")
    assert not path.with_name("model.py").exists()
    assert autofix("undo").returncode == 0
    assert (path.read_bytes(), other.read_text()) == (before, MODEL)


def test_json_counts_lines_within_the_cell(diagnosed):
    _, report, path = diagnosed
    culprit = json.loads(report_json(report, path.parent))["findings"][0]["culprit"]
    assert culprit == {"file": "nb.ipynb", "cell": 3, "line": 2, "column": 11, "end_line": 2, "end_column": 38}


def test_sarif_and_github_point_into_the_file_and_name_the_cell(diagnosed):
    _, report, path = diagnosed
    result = json.loads(report_sarif(report, path.parent))["runs"][0]["results"][0]
    region = result["locations"][0]["physicalLocation"]["region"]
    line = BROKEN.decode().splitlines()[region["startLine"] - 1]
    assert line[region["startColumn"] - 1 : region["endColumn"] - 1] == "torch.softmax(trust, dim=0)"
    assert result["message"]["text"].startswith("Cell 3, line 2: ")
    annotation = report_github(report, path.parent)
    assert annotation.startswith(f"::error file=nb.ipynb,line={region['startLine']},")
    assert "::Cell 3, line 2: " in annotation


def test_verify_grades_a_patch_of_the_notebook(diagnosed):
    session, _, path = diagnosed
    retained = BROKEN.replace(b"backward()", b"backward(retain_graph=True)")
    assert session.verify([FileChange(path, BROKEN, REPAIRED)]).grade == "sound"
    assert session.verify([FileChange(path, BROKEN, retained)]).grade == "refused"


@pytest.mark.parametrize(
    ("data", "complaint"),
    [(b"{", b"nb.ipynb is not a notebook"), (saved("a = 1", "a = 1\nb = = 2"), b"nb.ipynb, cell 3, line 2: Syntax")],
    ids=["not JSON", "not Python"],
)
def test_bad_input_is_named(autofix, tmp_path, data, complaint):
    make_project(tmp_path, data)
    done = autofix("check", "work/nb.ipynb")
    assert done.returncode == 2
    assert complaint in done.stderr


def test_a_repair_is_refused_if_the_cells_cannot_hold_it(tmp_path):
    path = make_project(tmp_path, saved(SETUP, MODEL, TRAIN_MODEL))
    job, steps = Job((path.name,), path.parent, Path(sys.executable)), [Step(2), Step(3, outdated=True), Step(4)]
    with NotebookSession(job, Options(), steps=steps) as session:
        report = session.propose()
    assert (report.outcome, report.changes, report.findings[0].repairs) == ("explained", (), ())
    assert "a cell that you have replaced" in report.findings[0].refused[-1].reason
