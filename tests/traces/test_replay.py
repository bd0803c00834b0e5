"""A job is recorded in one folder, which is then removed, and diagnosed in another."""

import gzip
import json
import shutil

import pytest

from tests.traces.support import autofix, copy_of, proposal, summary

MODEL = """\
import torch


def predict(weights, inputs, gated):
    scores = torch.sigmoid(inputs @ weights)
    if gated:
        scores *= 2
    return scores
"""
TRAIN = """\
import pathlib

import torch
from nets.model import predict

gated = pathlib.Path("data.txt").read_text() == "gated"
pathlib.Path("checkpoint.txt").write_text("overwritten")
inputs = torch.full((4, 3), 0.123456)
print(inputs)
weights = torch.ones(3, requires_grad=True)
optimizer = torch.optim.SGD([weights], lr=0.1)
for step in range(6):
    optimizer.zero_grad()
    predict(weights, inputs, gated).sum().backward()
    optimizer.step()
"""
FAULT = "inplace-operator", "nets/model.py:7"


def make_project(folder):
    (folder / "nets").mkdir(parents=True)
    (folder / "nets" / "model.py").write_text(MODEL)
    (folder / "train.py").write_text(TRAIN)
    return folder


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    server = make_project(tmp_path_factory.mktemp("recorded") / "on-the-server")
    (server / "data.txt").write_text("gated")
    (server / "checkpoint.txt").write_text("precious")
    done = autofix(server, "trace", "-o", "job.trace", "train.py")
    assert (done.returncode, done.stdout) == (0, "job.trace\n"), done.stderr
    assert "nets/model.py:7" in done.stderr
    assert (server / "checkpoint.txt").read_text() == "precious"
    trace = (server / "job.trace").read_bytes()
    shutil.rmtree(server)
    return trace


@pytest.fixture
def project(tmp_path, recorded):
    folder = make_project(tmp_path / "my laptop")
    (folder / "job.trace").write_bytes(recorded)
    return folder


def test_the_repair_is_unchecked_and_says_so(project):
    report = proposal(project, "job.trace")
    assert summary(report) == (*FAULT, "unchecked")
    assert "+        scores = scores * 2" in report["diff"]
    assert report["findings"][0]["repairs"][0]["assumes"]
    done = autofix(project, "propose", "--trace", "job.trace")
    assert done.returncode == 1
    assert "was never run" in " ".join(done.stderr.split())
    assert "autofix apply --trace job.trace --unsafe" in done.stderr


def test_apply_needs_unsafe(project):
    model = project / "nets" / "model.py"
    refused = autofix(project, "apply", "--yes", "--trace", "job.trace")
    assert (refused.returncode, model.read_text()) == (3, MODEL)
    assert "--unsafe" in refused.stderr
    assert autofix(project, "apply", "--yes", "--unsafe", "--trace", "job.trace").returncode == 0
    assert model.read_text() == MODEL.replace("*= 2", "= scores * 2")


def test_a_fault_that_shows_here_too_is_checked(project):
    (project / "data.txt").write_text("gated")
    assert summary(proposal(project, "job.trace", "train.py")) == (*FAULT, "exact")


@pytest.mark.parametrize(("data", "why"), [(None, "FileNotFoundError"), ("plain", "runs without it")])
def test_a_run_that_does_not_reproduce_it_checks_nothing(project, data, why):
    if data:
        (project / "data.txt").write_text(data)
    report = proposal(project, "job.trace", "train.py")
    assert summary(report) == (*FAULT, "unchecked")
    assert why in report["notes"][-1]


def test_other_line_ends_are_the_same_source(project):
    (project / "nets" / "model.py").write_bytes(MODEL.replace("\n", "\r\n").encode())
    assert "scores * 2\r\n" in proposal(project, "job.trace")["diff"]


@pytest.mark.parametrize("edit", [lambda path: path.write_text("\n" + MODEL), lambda path: path.unlink()])
def test_another_source_is_refused_by_name(project, edit):
    edit(project / "nets" / "model.py")
    done = autofix(project, "propose", "--trace", "job.trace")
    assert done.returncode == 2
    assert "nets/model.py" in done.stderr and "train.py" not in done.stderr


def test_the_file_holds_no_data_output_or_project_path(recorded):
    text = gzip.decompress(recorded).decode()
    assert "nets/model.py" in text
    assert not [secret for secret in ("0.123456", "0.1235", "on-the-server", "torch.sigmoid") if secret in text]


def rewritten(**fields):
    return lambda trace: gzip.compress(json.dumps({**json.loads(gzip.decompress(trace)), **fields}).encode())


def without_facts(trace):
    runs = json.loads(gzip.decompress(trace))["runs"]
    return rewritten(runs=[{**run, "processes": [[{"fact": "fault"}]]} for run in runs])(trace)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda trace: b"", "is not a trace"),
        (lambda trace: b'{"traceEvents": []}', "is not a trace"),
        (lambda trace: gzip.compress(b'{"traceEvents": []}'), "is not a trace"),
        (lambda trace: trace[:-100], "is damaged"),
        (lambda trace: trace[:500] + bytes([trace[500] ^ 1]) + trace[501:], "is damaged"),
        (rewritten(sources=None), "is damaged"),
        (rewritten(sandbox="none"), "is damaged"),
        (without_facts, "is damaged"),
        (rewritten(runs=[]), "lacks a run"),
        (rewritten(version=3), "Upgrade autofix"),
    ],
)
def test_a_bad_file_gets_a_clear_error(project, recorded, spoil, message):
    (project / "job.trace").write_bytes(spoil(recorded))
    done = autofix(project, "propose", "--trace", "job.trace")
    assert done.returncode == 2
    assert message in done.stderr and "job.trace" in done.stderr


@pytest.mark.parametrize(
    ("output", "message"), [("train.py", "not a trace"), ("nets", "a folder"), ("no/job.trace", "not a writable")]
)
def test_a_bad_output_is_refused_before_the_job_runs(project, output, message):
    done = autofix(project, "trace", "-o", output, "train.py")
    assert done.returncode == 2
    assert message in done.stderr
    assert (project / "train.py").read_text() == TRAIN


def test_a_notebook_is_refused(project):
    (project / "train.ipynb").write_text("{}")
    done = autofix(project, "trace", "-o", "new.trace", "train.ipynb")
    assert done.returncode == 2
    assert "notebook cannot be recorded" in done.stderr


def test_a_job_that_fails_for_another_reason_is_not_called_healthy(project):
    done = autofix(project, "trace", "-o", "job.trace", "train.py")
    assert done.returncode == 4
    assert "FileNotFoundError" in done.stderr
    assert proposal(project, "job.trace")["outcome"] == "other-failure"


def test_code_that_lay_far_from_the_working_folder_is_found(tmp_path):
    code, scratch = make_project(tmp_path / "opt" / "code"), tmp_path / "scratch"
    scratch.mkdir()
    (scratch / "data.txt").write_text("gated")
    assert autofix(scratch, "trace", "-o", tmp_path / "job.trace", code / "train.py").returncode == 0
    moved = code.rename(tmp_path / "checkout")
    assert summary(proposal(moved, tmp_path / "job.trace")) == (*FAULT, "unchecked")


def test_an_early_step_is_diagnosed_from_the_later_runs(tmp_path):
    server = copy_of("setups/autocast-scaler", tmp_path / "server")
    assert autofix(server, "trace", "-o", tmp_path / "job.trace", "train.py").returncode == 0
    moved = server.rename(tmp_path / "laptop")
    assert summary(proposal(moved, tmp_path / "job.trace")) == ("early-step", "train.py:20", "unchecked")
