"""A result covers what was run and compared, and an edit also holds for what was not."""

import threading
import time

import pytest

from autofix.engine import Session
from autofix.model.job import Access, InputError, Job, Options
from tests.cases import PYTHON, Bench, answered, same_figures
from tests.test_engine import HEAD, training

LANGUAGE_MODEL = """\
import torch
from torch import nn

KIND = "LSTM"
torch.manual_seed(0)
rnn, head = getattr(nn, KIND)(3, 4, num_layers=2), nn.Linear(4, 1)
opt = torch.optim.SGD([*rnn.parameters(), *head.parameters()], lr=0.1)
hidden = None
for step in range(5):
    out, hidden = rnn(torch.randn(6, 2, 3), hidden)
    opt.zero_grad()
    head(out).square().mean().backward()
    opt.step()
print(*(f"{p.norm():.6f}" for p in rnn.parameters()))
"""
HELPER = """\
def repackage(state):
    return state.detach() if isinstance(state, torch.Tensor) else tuple(map(repackage, state))
"""


def with_helper(text):
    return text.replace("hidden = None\n", f"{HELPER}hidden = None\n")


@pytest.mark.parametrize(("ran", "other"), [("LSTM", "GRU"), ("GRU", "LSTM")])
def test_a_detached_state_suits_the_model_that_did_not_run(bench, ran, other):
    report = next(answered(bench.write(LANGUAGE_MODEL.replace("LSTM", ran))))
    repaired = report.changes[0].after.decode()
    right = with_helper(LANGUAGE_MODEL).replace("opt.step()", "opt.step(); hidden = repackage(hidden)")
    for kind in (ran, other):
        ours, theirs = repaired.replace(f'"{ran}"', f'"{kind}"'), right.replace("LSTM", kind)
        assert same_figures(bench.output_of(ours), bench.output_of(theirs)), repaired


def test_the_projects_own_helper_is_used(bench):
    report = next(answered(bench.write(with_helper(LANGUAGE_MODEL))))
    assert b"    hidden = repackage(hidden)\n" in report.changes[0].after


@pytest.mark.parametrize(
    "draw",
    ["random.SystemRandom().random()", "random.Random().random()", "numpy.random.default_rng().random()"],
)
def test_randomness_from_the_system_repeats(bench, draw):
    report = bench.write("import numpy, random\n" + training("range(5)", f"y *= 1 + float({draw})")).propose()
    assert [repair.grade for repair in report.findings[0].repairs] == ["exact"]


def test_where_the_budget_ends_first_a_write_is_kept_for_its_later_readers(tmp_path):
    forward = "alias = y = y; y += 1; time.sleep(0.01)"
    text = "import time\n" + training("range(10**6)", forward, "assert step < 10**5 or alias.min() > 1")
    bench = Bench(tmp_path, budget=1)
    try:
        report = bench.write(text).propose()
    finally:
        bench.close()
    (repair,) = report.findings[0].repairs
    assert repair.grade == "sound"
    assert "the `--budget` was spent" in repair.evidence[-1]
    assert b"y += 1" in report.changes[0].after


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (HEAD, "without a backward call"),
        (training("range(2)", "pass").replace("opt.step()", "opt.step"), "entry.py:7 got gradients and never stepped"),
    ],
    ids=["no backward", "no step"],
)
def test_nothing_checked_is_not_healthy(bench, text, reason):
    report = bench.write(text).propose()
    assert report.outcome == "not-reproduced"
    assert reason in report.notes[0]


def test_a_source_that_is_not_text_is_bad_input(bench):
    session = bench.write("")
    (bench.folder / "entry.py").write_bytes(training("range(3)", "y += 1  # café").encode("latin-1"))
    session.refresh()
    with pytest.raises(InputError, match=r"Line 11 of .*entry.py is not valid utf-8|entry.py, line 11: SyntaxError"):
        session.propose()


@pytest.mark.parametrize("name", ["entry.py", "model.py"])
def test_a_source_that_is_saved_during_a_run_is_reported_as_that(tmp_path, name):
    project, shared = tmp_path / "project", tmp_path / "shared"
    project.mkdir(), shared.mkdir()
    waiting = f"""\
import os, time
import model
open({str(shared / "started")!r}, "w").close()
while not os.path.exists({str(shared / "saved")!r}):
    time.sleep(0.01)
model.train()
"""
    body = "".join(f"    {line}\n" for line in training("range(3)", "y += 1").splitlines())
    (project / "entry.py").write_text(waiting)
    (project / "model.py").write_text(f"def train():\n{body}")

    def save():
        while not (shared / "started").exists():
            time.sleep(0.01)
        (project / name).write_text("# a new first line\n" + (project / name).read_text())
        (shared / "saved").touch()

    threading.Thread(target=save, daemon=True).start()
    job, options = Job(("entry.py",), project, PYTHON), Options(access=Access(writable=(shared,)))
    with Session(job, options) as session, pytest.raises(InputError, match=f"Saved while .*: {name}"):
        session.propose()
