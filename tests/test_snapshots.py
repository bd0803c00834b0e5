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
from tests.devices.support import environment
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
import collections, copy, functools, logging, os, random
import numpy as np
import torch
from parts import Net

logging.basicConfig(filename="train.log", filemode="w", level=logging.INFO, format="%(message)s")
table = np.random.rand(64, 3).astype("float32")
noise = np.random.default_rng()

@functools.lru_cache(maxsize=2)
def seen(size):
    return torch.zeros(size)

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
        seen(2).add_(1)
        table[0] += 1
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
            os.symlink("saved", "latest")
            views = table[:2].T, torch.from_numpy(table[0]), model.body[0].bias.detach().numpy()
        with open("history.txt", "a") as file:
            print(history[-1], file=file)
    torch.manual_seed(7)
    print(views, seen(2), os.readlink("latest"))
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
REPAIR = "scores.mean(0)", "scores.detach().mean(0)"
LATER = Plan(measure=True, fault=290, coast_until=250)


@pytest.fixture(autouse=True)
def frequent_snapshots(monkeypatch):
    share_servers()
    monkeypatch.setattr(snapshots, "LIMITS", {"after": 0, "share": 1e6, "spacing": 0, "room": 1 << 30, "least_gain": 0})
    monkeypatch.setattr(snapshots, "LEAST_SHARE_SKIPPED", 0)


def job_of(folder, **files):
    for name, text in files.items():
        (folder / f"{name}.py").write_text(text)
    return Job(("train.py",), folder.resolve(), PYTHON)


def steps(before="", within="", late="step >= 290"):
    return STEPS.format(before=before, within=within, late=late)


@contextmanager
def failed(job, layer=None, **more):
    access = Access(layer=layer, weak_consent=True, **more)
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


def require_same(resumed, whole):
    assert resumed.skipped >= 100
    assert (whole.ending, whole.skipped) == ("finished", 0)
    for field in ("ending", "counts", "backward_count", "stdout", "outputs", "states"):
        assert getattr(resumed, field) == getattr(whole, field)
    # All that the whole run follows closely.
    assert (resumed.updates[:63], resumed.updates[-40:]) == (whole.updates[:63], whole.updates[-40:])


def resumed_and_whole(job):
    with failed(job) as (runner, program):
        repaired = edited(program, job.cwd / "train.py", REPAIR)
        resumed = runner.run(repaired, LATER)
        assert resumed.skipped, runner.snapshots.obstacle
        runner.snapshots.drop()
        assert runner.retract()
        return resumed, runner.run(repaired, LATER)


@pytest.mark.parametrize("layer", [None, "redirect"])
def test_a_resumed_run_shows_what_the_whole_run_does(tmp_path, layer):
    repair = "scores += 0.1", "shift = 0.1\n            scores = scores + shift"
    with failed(job_of(tmp_path, train=EPOCHS, parts=PARTS), layer) as (runner, program):
        repaired = edited(program, tmp_path / "parts.py", repair)
        resumed = runner.run(repaired, LATER)
        assert 100 <= resumed.skipped <= 250, runner.snapshots.obstacle
        if layer is None:
            earlier = runner.run(edited(program, tmp_path / "parts.py", repair, ("halfway", "midway")), LATER)
            assert 0 < earlier.skipped < 150 - 64 and "midway" in earlier.stdout
        from_the_start = edited(program, tmp_path / "parts.py", repair, (".tanh()", ".sin()"))
        assert not runner.snapshots.latest_for(from_the_start, LATER)
        for field in ("still", "steady", "escapes", "exposed"):
            assert not runner.snapshots.latest_for(program, replace(LATER, **{field: True}))
        runner.snapshots.drop()
        assert runner.retract()
        whole = runner.run(repaired, LATER)
    require_same(resumed, whole)
    assert len(whole.outputs) >= 3
    assert sorted(path.name for path in tmp_path.iterdir()) == ["parts.py", "train.py"]


def test_a_batch_that_the_loops_iterator_still_holds_is_not_overwritten(tmp_path):
    # The last batch before the skip comes round again only after the fault, where the proof does not look.
    loop = "for batch in itertools.islice(itertools.cycle([torch.randn(2, 3) for _ in range(78)]), 305):"
    script = steps("import itertools", "inputs = batch; loss = loss + model(inputs).mean()")
    script = script.replace("while step < 305:", loop)
    require_same(*resumed_and_whole(job_of(tmp_path, train=script)))


def test_a_run_on_a_device_resumes_with_its_random_state_and_no_more_memory(tmp_path, monkeypatch):
    for name, value in environment(as_default=True).items():
        monkeypatch.setenv(name, value)
    script = steps("import on_device; model.table = torch.randn(1 << 20)", "model.table[step] = 0")
    script += "print(model.table.sum(), on_device.peak_memory() >> 22)"
    require_same(*resumed_and_whole(job_of(tmp_path, train=script)))


def test_in_a_command_what_another_python_has_reached_counts_too(tmp_path):
    shared = "def prepare():\n    print(1)\n"
    job = job_of(tmp_path, train=steps("import shared"), shared=shared, first="import shared\nshared.prepare()")
    job = replace(job, command=("sh", "-c", f"{PYTHON} first.py && {PYTHON} train.py"), is_program=True)
    with failed(job) as (runner, program):
        assert runner.snapshots.latest_for(edited(program, tmp_path / "train.py", REPAIR), LATER)
        assert not runner.snapshots.latest_for(edited(program, tmp_path / "shared.py", ("1", "2")), LATER)


def test_code_that_runs_from_its_text_is_never_taken_for_unreached(tmp_path):
    scripted = "import torch\n@torch.jit.script\ndef weight(step: int):\n    return 2 if step == 100 else 1\n"
    job = job_of(tmp_path, train=steps("import scripted", "loss = loss * scripted.weight(step)"), scripted=scripted)
    with failed(job) as (runner, program):
        assert not runner.snapshots.latest_for(edited(program, tmp_path / "scripted.py", ("2 if", "3 if")), LATER)


def test_a_file_that_also_runs_as_a_childs_script_is_never_taken_for_unreached(tmp_path):
    before = "import shared, subprocess, sys; subprocess.run([sys.executable, 'shared.py'])"
    job = job_of(tmp_path, train=steps(before), shared="if __name__ == '__main__':\n    print(1)\n")
    with failed(job) as (runner, program):
        assert runner.snapshots.latest_for(program, LATER)
        assert not runner.snapshots.latest_for(edited(program, tmp_path / "shared.py", ("1", "2")), LATER)


def test_a_script_that_the_marks_break_is_run_without_them(tmp_path):
    before = "def one():\n    return 1\ntype(one)(one.__code__, {'__builtins__': {}})()"
    with failed(job_of(tmp_path, train=steps(before))) as (runner, program):
        assert not runner.snapshots.latest_for(program, LATER)


def test_no_snapshot_is_taken_where_writes_are_real(tmp_path):
    with failed(job_of(tmp_path, train=steps()), writable=(tmp_path,)) as (runner, program):
        assert not runner.snapshots.latest_for(program, LATER)


@pytest.mark.parametrize(("megabytes", "kept"), [(3, [2, 3]), (6, [0])])
def test_snapshots_stay_within_their_room(tmp_path, monkeypatch, megabytes, kept):
    monkeypatch.setitem(snapshots.LIMITS, "room", 10 << 20)
    with failed(job_of(tmp_path, train=steps(f"data = torch.ones({megabytes} << 18)"))) as (runner, _):
        files = list(runner._sandbox._scratch.glob("kept-*/*/state"))
        assert len(files) in kept and sum(file.stat().st_size for file in files) <= 10 << 20


@pytest.mark.parametrize(
    ("script", "obstacle"),
    [
        (steps("draws = (n for n in range(999))", "loss = loss * next(draws)"), "cannot be put back"),
        (steps("import threading; worker = threading.Thread()"), "holds a Thread"),
        (steps("import functools\n@functools.cache\ndef late(_): pass", "late(step > 99)"), "cannot be made again"),
        (steps("last = lambda: 1", "if step == 100: last = lambda: 2"), "cannot be made again"),
        (steps("logging.n = 0", "logging.n += 1; loss = loss * logging.n"), "another loss"),
        (
            steps("logging.n = 0", "logging.n += 1\n    if logging.n > 290: scores += 1", "False"),
            "not meet the same fault",
        ),
    ],
    ids=[
        "unrestorable",
        "unsaveable",
        "cached",
        "another function",
        "unseen state in the loss",
        "unseen state behind the fault",
    ],
)
def test_state_that_a_snapshot_lacks_sends_the_run_back_to_step_0(tmp_path, script, obstacle):
    with failed(job_of(tmp_path, train=script)) as (runner, program):
        run = runner.run(program, LATER)
        assert (run.skipped, run.fault.backward) == (0, 290)
        assert obstacle in runner.snapshots.obstacle


def test_a_graph_from_the_skipped_training_is_not_silently_lost(tmp_path):
    within = "if step == 100: held = model.bias + 1\n"
    within += "    if step == 300: (loss + held.sum()).backward(None, True, inputs=[model.bias])"
    script = steps(within=within)
    with failed(job_of(tmp_path, train=script)) as (runner, program):
        repaired = edited(program, tmp_path / "train.py", REPAIR)
        run = runner.run(repaired, LATER)
        assert runner.snapshots.proven and not run.skipped, runner.snapshots.obstacle
        assert run.counts == {0: 305}


def test_a_write_through_a_view_from_the_skipped_training_is_still_an_error(tmp_path):
    within = "if step == 100: part = scale[:1]\n    loss = (loss * scale).sum()\n    if step == 300: part.mul_(1)"
    with failed(job_of(tmp_path, train=steps("scale = torch.ones(2)", within))) as (runner, program):
        run = runner.run(edited(program, tmp_path / "train.py", REPAIR), LATER)
    assert run.skipped and (run.fault.symptom, run.fault.backward) == ("overwritten", 299)


def test_a_long_stretch_that_is_not_followed_is_not_taken_for_one_without_steps(tmp_path):
    script = steps(late="False").replace("305", "2400")
    with Sandbox(job_of(tmp_path, train=script), Access()) as sandbox:
        run = Runner(sandbox, Options()).run(Program(Files({})), Plan(steps=2350, coast_until=2300))
    assert (run.ending, run.counts) == ("steps", {0: 2350})


def test_a_script_that_does_not_repeat_itself_is_run_whole(tmp_path):
    before = "import os; model.weight.register_hook(lambda grad: grad * (1 + 1e-5 * os.urandom(1)[0]))"
    with failed(job_of(tmp_path, train=steps(before))) as (runner, program):
        assert not runner.run(program, LATER).skipped
        assert "another loss" in runner.snapshots.obstacle


def test_the_report_is_the_same_and_wrong_patches_are_still_refused(tmp_path, monkeypatch):
    job, path, script = job_of(tmp_path, train=steps()), tmp_path.resolve() / "train.py", steps()

    def grade(session, *pairs):
        after = edited(Program(Files({})), path, *pairs).read(path)
        return session.verify([FileChange(path, script.encode(), after)]).grade

    wrong = [[("0.1 * scores.mean(0)", "0.5 * scores.detach().mean(0)")], [REPAIR, ("lr=0.01", "lr=0.02")]]
    seen = []
    for after in (0, 1e9):
        monkeypatch.setitem(snapshots.LIMITS, "after", after)
        with Session(job, Options()) as session:
            (finding,) = session.propose().findings
            assert any("taken over" in line for line in finding.repairs[0].evidence) == (not after)
            assert all(run.skipped for run in list(session._runner._done.values())[1:]) == (not after)
            repairs = tuple(replace(repair, evidence=repair.evidence[:1]) for repair in finding.repairs)
            seen.append((replace(finding, repairs=repairs), [grade(session, *pairs) for pairs in ([REPAIR], *wrong)]))
    assert seen[0] == seen[1]
    assert [grade in ("exact", "sound") for grade in seen[0][1]] == [True, False, False]


def test_a_patch_whose_harm_is_over_before_the_snapshot_does_not_pass(tmp_path):
    script = steps(within="if step == 140: model.reset_parameters(); optimizer.state.clear()")
    job, path = job_of(tmp_path, train=script), tmp_path.resolve() / "train.py"
    harm = "    optimizer.zero_grad()", "    loss = loss * (2 if 90 < step < 130 else 1)\n    optimizer.zero_grad()"
    with Session(job, Options()) as session:
        after = edited(Program(Files({})), path, REPAIR, harm).read(path)
        verdict = session.verify([FileChange(path, script.encode(), after)])
    assert (verdict.grade, "step 97" in verdict.reason) == ("unchecked", True), verdict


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
