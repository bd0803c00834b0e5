"""Faults inside the set-ups of real projects: corpus/setups/, with the real frameworks."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.cases import CORPUS, cases_in

SETUPS = CORPUS / "setups"
CASES = {case.folder.name: case for case in cases_in("setups")}
EXPLAINED = "torch-func"
LAUNCHED = "subprocess-launcher"
EDITABLE = "editable-install"
PATIENCE = 300


def run(command, cwd, **variables):
    environment = {**os.environ, "MPLBACKEND": "Agg", "PYTHONDONTWRITEBYTECODE": "1", **variables}
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=PATIENCE)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def install_editable(library, folder):
    """A new environment that borrows this one's packages, with `library` installed by `pip install -e`."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": str(folder)}))
    (packages / "borrowed.pth").write_text("\n".join(path for path in sys.path if path.endswith("-packages")))
    python = folder / "bin" / "python"
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"]
    done = run([python, "-m", "pip", "install", *offline, "--editable", library], folder)
    assert done.returncode == 0, done.stderr
    return python


def figures(command, cwd):
    done = run(command, cwd)
    assert done.returncode == 0, done.stdout + done.stderr
    return figures_in(done.stdout)


def figures_in(output):
    lines = [line for line in output.splitlines() if "weights" in line or "gains" in line]
    assert lines
    return lines


def apply(case, python, cwd, state):
    options = ["--yes", "--format", "json", "--python", python]
    done = run([sys.executable, "-m", "autofix", "apply", *options, *case["run"]], cwd, XDG_STATE_HOME=str(state))
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def blamed_line(finding, bench):
    return f"{bench.name(finding.culprit.file)}:{finding.culprit.line}"


def test_an_error_inside_torch_func_is_shown_and_nothing_is_guessed(bench):
    report = bench.load(CASES[EXPLAINED]).propose()
    (finding,) = report.findings
    assert (report.outcome, finding.kind, finding.repairs, report.changes) == ("explained", "inplace-operator", (), ())
    assert blamed_line(finding, bench) in CASES[EXPLAINED].spec["culprit"]


@pytest.mark.parametrize("name", sorted(CASES.keys() - {EXPLAINED, LAUNCHED, EDITABLE}))
def test_the_fault_is_located_and_repaired(name, bench):
    case = CASES[name]
    if missing := [module for module in case.spec.get("needs", ()) if not importlib.util.find_spec(module)]:
        pytest.skip(f"needs {', '.join(missing)}: install the `frameworks` extra")
    session = bench.load(case)
    broken = contents(bench.folder)
    report = session.propose()
    assert report.outcome == "proposed", report
    (finding,) = report.findings
    assert finding.kind == case.spec["kind"]
    assert finding.repairs[finding.picked].grade in ("exact", "sound")
    assert blamed_line(finding, bench) in case.spec["culprit"]
    assert contents(bench.folder) == broken, "a run left files behind"

    (right,) = (bench.changes(diff) for diff in case.diffs("right"))
    if tuple(right) != report.changes:
        assert figures_in(bench.output_after(report.changes)) == figures_in(bench.output_after(right))


def test_a_job_that_a_launcher_starts_is_repaired(bench):
    case = CASES[LAUNCHED]
    finding_number, answer = map(int, case.spec["pick"].split(":"))
    report = bench.load(case).propose({finding_number - 1: answer - 1})
    (finding,) = report.findings
    assert (report.outcome, finding.kind) == ("proposed", case.spec["kind"])
    assert blamed_line(finding, bench) in case.spec["culprit"]

    # The job alone shows whether the repair is right, and needs no new interpreter.
    (ours,), (right,) = report.changes, bench.changes(*case.diffs("right"))
    jobs = [f"import sys; sys.argv.append('0.1')\n{change.after.decode()}" for change in (ours, right)]
    bench.write("")
    assert figures_in(bench.output_of(jobs[0])) == figures_in(bench.output_of(jobs[1]))


def test_an_editable_install_in_another_environment_is_repaired_from_the_command_line(tmp_path):
    case = CASES[EDITABLE].spec
    project = shutil.copytree(SETUPS / EDITABLE / "program", tmp_path / "project")
    cwd = project / case["cwd"]
    python = install_editable(project / case["editable"], tmp_path / "env")
    broken = contents(project)

    report = apply(case, python, cwd, tmp_path)
    assert report["outcome"] == "applied", report
    (finding,) = report["findings"]
    blamed = (cwd / finding["culprit"]["file"]).resolve().relative_to(project.resolve())
    assert finding["kind"] == case["kind"]
    assert f"{blamed}:{finding['culprit']['line']}" in case["culprit"]
    repaired = contents(project)
    assert repaired.keys() == broken.keys(), "a run left files behind"

    for path, content in broken.items():
        path.write_bytes(content)
    (right,) = (SETUPS / EDITABLE / "right").iterdir()
    assert run(["git", "apply", right], project).returncode == 0
    if any(path.read_bytes() != content for path, content in repaired.items()):
        printed = figures([python, *case["run"]], cwd)
        for path, content in repaired.items():
            path.write_bytes(content)
        assert printed == figures([python, *case["run"]], cwd)
