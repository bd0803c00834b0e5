"""What the engine promises beyond finding the right edit."""

import subprocess
import sys

import pytest

from autofix.model.job import InputError
from autofix.model.report import FileChange
from tests.cases import CORPUS, Bench, Case

HEAD = """\
import os
import torch
from torch import nn

torch.manual_seed(0)
net = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))
opt = torch.optim.SGD(net.parameters(), lr=0.01)
"""


def training(steps, forward, after=""):
    return f"""{HEAD}
for step in {steps}:
    y = net(torch.randn(4, 3)).exp()
    {forward}
    opt.zero_grad()
    y.mean().backward()
    opt.step()
    {after}
"""


@pytest.fixture(scope="module")
def hasty(tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("hasty"), budget=1, detach_style="data")
    yield bench
    bench.close()


def load(bench, name):
    return bench.load(Case(CORPUS / "cases" / name))


def test_a_traced_run_computes_what_python_does(bench):
    case = Case(CORPUS / "cases" / "healthy-resnet")
    bench.load(case)
    plain = subprocess.run(
        [sys.executable, *case.spec["run"]], cwd=bench.folder, capture_output=True, text=True, check=True
    )
    assert bench.output({}) == plain.stdout


def test_the_tracer_keeps_no_tensor_alive(bench):
    after = "alive = [weakref.ref(y)] if step == 0 else alive"
    bench.write("import weakref\n" + training("range(3)", "pass", after) + "print(alive[0]() is None)\n")
    assert bench.output({}) == "True\n"


def test_a_job_without_end_is_checked_past_a_late_failure(hasty):
    text = "import itertools\n" + training("itertools.count()", "if step >= 300: y += 1")
    (finding,) = hasty.write(text).propose().findings
    (repair,) = finding.repairs
    assert (finding.culprit.line, repair.grade) == (12, "sound")
    assert "the `--budget` was spent" in repair.evidence[-1]
    assert "where it had failed after 300, until its time was up" in repair.evidence[0]


def test_a_wrong_patch_does_not_pass_in_a_job_without_end(hasty):
    text = "import itertools\n" + training("itertools.count()", "y *= 2")
    session = hasty.write(text)
    patch = FileChange(hasty.folder / "entry.py", text.encode(), text.replace("y *= 2", "y = y * 3").encode())
    verdict = session.verify([patch])
    assert verdict.grade == "unchecked"
    assert "at step 1 of `opt`" in verdict.reason


def test_detach_style_data(hasty):
    (change,) = load(hasty, "attached-fake-ring").propose({0: 0}).changes
    assert b"D(points.data)" in change.after
    assert b"detach" not in change.after


def test_a_script_that_differs_from_itself_is_unchecked(bench):
    noise = "y *= 1 + int.from_bytes(os.urandom(4), 'big') / 2**28"
    (finding,) = bench.write(training("range(5)", noise)).propose().findings
    assert [repair.grade for repair in finding.repairs] == ["unchecked"]


def test_an_unrelated_later_error_is_mentioned_and_undoes_nothing(bench):
    report = bench.write(training("range(5)", "y += 1") + "{}['missing']\n").propose()
    assert report.outcome == "proposed"
    assert "KeyError: 'missing'" in report.notes[0]


def test_a_later_fault_is_placed_in_the_source_as_the_user_has_it(bench):
    loop = training("range(5)", "y = y * scale\n    y.exp_()\n    y += 1").removeprefix(HEAD)
    text = HEAD + "with torch.enable_grad():\n    net[0].bias += 1\nscale = 0.1\n" + loop
    first, second = bench.write(text).propose().findings
    lines = text.splitlines()
    assert (first.kind, lines[first.culprit.line - 1].strip()) == ("inplace-leaf", "net[0].bias += 1")
    assert second.kind.startswith("inplace-")
    assert lines[second.culprit.line - 1][second.culprit.column - 1 : second.culprit.end_column - 1] == "y += 1"


def test_the_other_repair_can_be_picked(bench):
    session = load(bench, "non-scalar-weighted")
    default, other = session.propose({0: 0}), session.propose({0: 1})
    assert b"loss.mean().backward()" in default.changes[0].after
    assert b"loss.sum().backward()" in other.changes[0].after
    assert all(repair.choice for repair in default.findings[0].repairs)
    with pytest.raises(InputError, match="no repair 3"):
        session.propose({0: 2})


def test_a_needless_retain_graph_goes_with_the_repair(bench):
    (change,) = load(bench, "silent-retained-softmax-portfolio").propose().changes
    assert b"retain_graph" not in change.after


def test_only_the_flag_that_matters_is_flipped(bench):
    (change,) = load(bench, "dropout-flag-churn").propose().changes
    assert change.after == change.before.replace(b"nn.Dropout(dropout, True)", b"nn.Dropout(dropout, False)")


def test_an_ignored_line_is_named_and_left_alone(bench):
    report = bench.write((CORPUS / "shapes" / "line-that-must-not-be-edited.py").read_text()).propose()
    assert not report.changes
    assert "autofix: ignore" in report.findings[0].refused[0].reason


def test_a_repair_that_times_out_before_the_next_update_is_unchecked(tmp_path):
    bench = Bench(tmp_path, timeout=5)
    text = training("range(5)", "y += 1").replace("opt.step()", "import time; time.sleep(600)")
    try:
        report = bench.write(text).propose()
    finally:
        bench.close()
    assert report.outcome == "explained"
    assert [repair.grade for repair in report.findings[0].repairs] == ["unchecked"]


def test_a_value_written_into_a_buffer_is_cut_there_so_that_no_history_grows(bench):
    text = training("range(6)", "z, y = y, (y - queue.clone()).pow(2)\n    queue[step % 2] = z").replace(
        "for step", "queue = torch.zeros(2, 4, 1)\nfor step"
    )
    (finding,) = bench.write(text).propose().findings
    assert any(b"queue[step % 2] = z.detach()" in repair.changes[0].after for repair in finding.repairs)


def test_a_loss_that_a_call_returns_is_not_assigned_to_that_call(bench):
    text = """
def train():
    loss = net(batches.pop()).mean()
    loss.backward(retain_graph=True)
    opt.step()
    loss.backward()
    return loss

batches = list(torch.ones(3, 4, 3))
for step in range(3):
    train()
"""
    (finding,) = bench.write(HEAD + text).propose().findings
    assert finding.kind == "early-step"
    assert "IndexError" in str(finding.refused)
    assert "SyntaxError" not in str(finding.refused)
