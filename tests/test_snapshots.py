"""Later runs start from a snapshot of the first, and show what they would have shown from step 0."""

from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

from autofix.engine import Session
from autofix.model.job import Access, Job, Options
from autofix.model.plan import Plan
from autofix.model.program import Files, Program
from autofix.model.report import FileChange
from autofix.run import snapshots
from autofix.run.runner import Runner
from autofix.run.sandbox import Sandbox
from autofix.run.unreached import is_unreached
from tests.cases import PYTHON
from tests.servers import share_servers

PARTS = """\
import torch

class Net(torch.nn.Module):
    calls = 0

    def __init__(self):
        super().__init__()
        self.body = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.BatchNorm1d(4), torch.nn.Dropout(0.2))

    def forward(self, x):
        Net.calls += 1
        scores = self.body(x).tanh()
        if Net.calls == 150:
            print("halfway")
        if Net.calls > 290:
            scores += 0.1
        return scores
"""
EPOCHS = """\
import collections, copy, logging, os, random
import numpy as np
import torch
from parts import Net

logging.basicConfig(filename="train.log", filemode="w", level=logging.INFO, format="%(message)s")
table = np.random.rand(64, 3).astype("float32")
noise = np.random.default_rng()

def counter():
    count = 0
    def bump():
        nonlocal count
        count += 1
        return count
    return bump

def train(model, loader, optimizer, recent, bump):
    total = 0.0
    batches = enumerate(loader)
    for place, (x,) in batches:
        rows = torch.from_numpy(table[place % 60 : place % 60 + 4])
        loss = model(x + rows + noise.normal() + random.random()).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss.item()
        recent.append(bump())
        if place % 25 == 0:
            logging.info("%d %.6f", place, total)
    return total

def main():
    model, recent, bump = Net(), collections.deque(maxlen=3), counter()
    data = torch.utils.data.TensorDataset(torch.randn(400, 3))
    loader = torch.utils.data.DataLoader(data, batch_size=4, shuffle=True)
    optimizer = torch.optim.Adam(model.parameters())
    schedule = torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.5)
    history = []
    for epoch in range(3):
        torch.manual_seed(epoch)
        history.append(train(model, loader, optimizer, recent, bump))
        schedule.step()
        print(epoch, history)
        if epoch == 0:
            best = copy.deepcopy(model).eval()
            os.mkdir("saved")
            torch.save(model.state_dict(), "saved/first.pt")
        with open("history.txt", "a") as file:
            print(history[-1], file=file)
    torch.manual_seed(7)
    print(torch.load("saved/first.pt")["body.0.bias"], best.body[0].bias.data, recent, table.sum(), torch.rand(1))

main()
"""
STEPS = """\
import logging, torch

model = torch.nn.Linear(3, 4)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
usual = torch.zeros(4)
{before}
step = 0
while step < 305:
    step += 1
    scores = model(torch.randn(4, 3)).tanh()
    loss = (scores - usual).square().mean()
    {within}
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if {late}:
        usual = 0.9 * usual + 0.1 * scores.mean(0)
"""
LATER = Plan(measure=True, fault=290, coast_until=250)


@pytest.fixture(autouse=True)
def frequent_snapshots(monkeypatch):
    share_servers()
    monkeypatch.setattr(snapshots, "LIMITS", {"after": 0, "share": 1e6, "spacing": 0, "room": 1 << 30})
    monkeypatch.setattr(snapshots, "LEAST_SHARE_SKIPPED", 0)


def job_of(folder, **files):
    for name, text in files.items():
        (folder / f"{name}.py").write_text(text)
    return Job(("train.py",), folder.resolve(), PYTHON)


def steps(before="", within="", late="step >= 290"):
    return STEPS.format(before=before, within=within, late=late)


@contextmanager
def failed(job, layer=None):
    access = Access(layer=layer, weak_consent=True)
    with Sandbox(job, access) as sandbox:
        runner, program = Runner(sandbox, Options(access=access)), Program(Files({}))
        assert runner.run(program, Plan()).fault.backward == 290
        yield runner, program


def edited(program, path, *pairs):
    text = path.read_text()
    for old, new in pairs:
        assert old in text
        text = text.replace(old, new)
    return program.with_({path.resolve(): text.encode()})


@pytest.mark.parametrize("layer", [None, "redirect"])
def test_a_resumed_run_shows_what_the_whole_run_does(tmp_path, layer):
    repair = "scores += 0.1", "shift = 0.1\n            scores = scores + shift"
    with failed(job_of(tmp_path, train=EPOCHS, parts=PARTS), layer) as (runner, program):
        repaired = edited(program, tmp_path / "parts.py", repair)
        resumed = runner.run(repaired, LATER)
        assert 100 <= resumed.skipped <= 250, runner.snapshots.obstacle
        earlier = runner.run(edited(program, tmp_path / "parts.py", repair, ("halfway", "midway")), LATER)
        assert earlier.skipped < 150 and "midway" in earlier.stdout
        assert not runner.run(edited(program, tmp_path / "parts.py", repair, (".tanh()", ".sin()")), LATER).skipped
        assert not runner.run(program, replace(LATER, lenient=True, still=True)).skipped
        # As runs have started apart, a repetition must show the noise of the skipped part too.
        whole = runner.run(repaired, LATER, attempt=1)
    assert (whole.ending, whole.skipped, len(whole.outputs)) == ("finished", 0, 3)
    for field in ("ending", "counts", "backward_count", "stdout", "outputs", "states"):
        assert getattr(resumed, field) == getattr(whole, field)
    assert resumed.updates[-40:] == whole.updates[-40:]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["parts.py", "train.py"]


@pytest.mark.parametrize(
    ("script", "obstacle"),
    [
        (steps("draws = (n for n in range(999))", "loss = loss * next(draws)"), "cannot be put back"),
        (steps("import threading; worker = threading.Thread()"), "holds a Thread"),
        (steps("logging.n = 0", "logging.n += 1; loss = loss * logging.n"), "another loss"),
        (
            steps("logging.n = 0", "logging.n += 1\n    if logging.n > 290: scores += 1", "False"),
            "not meet the same fault",
        ),
    ],
    ids=["unrestorable", "unsaveable", "unseen state in the loss", "unseen state behind the fault"],
)
def test_state_that_a_snapshot_lacks_sends_the_run_back_to_step_0(tmp_path, script, obstacle):
    with failed(job_of(tmp_path, train=script)) as (runner, program):
        run = runner.run(program, LATER)
        assert (run.skipped, run.fault.backward) == (0, 290)
        assert obstacle in runner.snapshots.obstacle


def test_a_graph_from_the_skipped_training_is_not_silently_lost(tmp_path):
    within = "if step == 100: held = model.bias + 1\n    loss = loss + (held.sum() if step == 300 else 0)"
    script = steps(within=within)
    with failed(job_of(tmp_path, train=script)) as (runner, program):
        repaired = edited(program, tmp_path / "train.py", ("scores.mean(0)", "scores.detach().mean(0)"))
        run = runner.run(repaired, LATER)
        assert runner.snapshots.proven and not run.skipped, runner.snapshots.obstacle
        assert run.counts == {0: 305}


def test_the_report_is_the_same_and_wrong_patches_are_still_refused(tmp_path, monkeypatch):
    job, path, script = job_of(tmp_path, train=steps()), tmp_path.resolve() / "train.py", steps()

    def grade(session, *pairs):
        after = edited(Program(Files({})), path, *pairs).read(path)
        return session.verify([FileChange(path, script.encode(), after)]).grade

    right = "scores.mean(0)", "scores.detach().mean(0)"
    wrong = [[("0.1 * scores.mean(0)", "0.5 * scores.detach().mean(0)")], [right, ("lr=0.01", "lr=0.02")]]
    seen = []
    for after in (0, 1e9):
        monkeypatch.setitem(snapshots.LIMITS, "after", after)
        with Session(job, Options()) as session:
            (finding,) = session.propose().findings
            assert any("taken over" in line for line in finding.repairs[0].evidence) == (not after)
            repairs = tuple(replace(repair, evidence=repair.evidence[:1]) for repair in finding.repairs)
            seen.append((replace(finding, repairs=repairs), [grade(session, *pairs) for pairs in ([right], *wrong)]))
    assert seen[0] == seen[1]
    assert [grade in ("exact", "sound") for grade in seen[0][1]] == [True, False, False]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("late(x)", "y = x.clone()\n        late(y)", True),
        ("    return x", "    return x  # the same", True),
        ("early(x)", "early(x + 0)", False),
        ("    return x", "    x = x + 0\n    return x", False),
        ("late(x)", "early = late", False),
        ("late(x)", "yield late(x)", False),
        ("late(x)", "late(x)\n    else:\n        late(x)", False),
        ("x > 5", "x > 4", False),
    ],
)
def test_an_edit_is_unreached_only_if_nothing_that_ran_would_change(old, new, expected):
    source = "def f(x):\n    early(x)\n    if x > 5:\n        late(x)\n    return x\n"
    path = Path("/f.py")
    reached = {f"{path}:{place}" for place in ("1:0", "2:4", "5:4")}
    assert is_unreached(path, source.encode(), source.replace(old, new).encode(), reached) == expected
