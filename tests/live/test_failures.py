"""What a watched job says and saves when it fails."""

import gzip
import os
import re
from pathlib import Path

import pytest

from autofix.engine.known import RUN_AGAIN
from tests.live.programs import HEAD, OVERWRITES, marked, run_watched
from tests.traces.support import proposal, summary

CARRIES = """
h = torch.zeros(4, 2)
for step in range(160):
    h = (net(torch.randn(4, 3)) + (h if step > 150 else 0)).tanh()  # culprit
    opt.zero_grad()
    h.sum().backward()
    opt.step()
"""
TURNS_NAN = """
for step in range(150):
    out = net(torch.randn(4, 3))
    loss = (out * (step != 140)).square().sum().sqrt()  # culprit
    opt.zero_grad()
    loss.backward()
    opt.step()
print("done")
"""
FLAG = """
net.append(nn.Sigmoid())
net.append(nn.Dropout(0.2, True))  # culprit
train(1)
"""
IN_A_CLOSURE = """
critic = nn.Linear(2, 1)
critic_opt = torch.optim.SGD(critic.parameters(), lr=0.1, foreach=True)
def closure():
    y = critic(net(torch.randn(4, 3))).sigmoid()
    critic(torch.randn(4, 2)).sum().backward()
    {}  # culprit
    y.sum().backward()
opt.step(closure)
"""


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("train(150)" + OVERWRITES, "inplace-operator"),
        (CARRIES, "carried-state"),
        (FLAG, "inplace-flag"),
        (IN_A_CLOSURE.format("y -= 0.5"), "inplace-operator"),
        (IN_A_CLOSURE.format("critic_opt.step()"), "early-step"),
    ],
    ids=["overwritten", "carried", "flag", "overwritten-in-a-closure", "stepped-in-a-closure"],
)
def test_the_culprit_follows_the_untouched_traceback(text, kind, tmp_path):
    plain = run_watched(tmp_path, HEAD + text, watch=False)
    status, printed, errors = run_watched(tmp_path, HEAD + text)
    assert (status, printed) == plain[:2] == (1, "")
    assert errors.startswith(plain[2])
    assert marked(errors)[0] == kind
    assert marked(errors)[1].endswith("# culprit")


def test_a_nan_is_told_once_and_the_job_goes_on(tmp_path):
    status, printed, errors = run_watched(tmp_path, HEAD + TURNS_NAN)
    assert (status, printed, errors.count("autofix: ")) == (0, "done\n", 1)
    assert marked(errors)[0] == "nan-gradient"
    assert marked(errors)[1].endswith("# culprit")


@pytest.mark.parametrize(
    "text",
    [
        "out = net(torch.randn(4, 3)).detach()\nout.sum().backward()  # fails",
        "out = net(torch.randn(4, 3))\nout.sum().backward()\nwith torch.no_grad():\n    net[3].weight.add_(1)\n"
        "out.mean().backward()  # fails",
    ],
    ids=["cut", "weights-moved"],
)
def test_what_one_run_cannot_show_is_not_guessed(text, tmp_path):
    errors = run_watched(tmp_path, HEAD + text)[2]
    assert marked(errors)[1].endswith("# fails")
    assert RUN_AGAIN in " ".join(errors.split())


def test_the_trace_gives_a_repair_and_holds_no_secret(tmp_path):
    secrets = "key = os.environ['TOKEN'] = 'terces'[::-1]\nby_name = {key: [1], key * 2: net(torch.ones(3))}\n"
    run_watched(tmp_path, HEAD + secrets + OVERWRITES)
    text = gzip.decompress((tmp_path / "autofix.trace").read_bytes()).decode()
    assert "by_name" in text
    assert "secret" not in text.replace(str(tmp_path), "")
    assert summary(proposal(tmp_path, "autofix.trace")) == ("inplace-operator", "train.py:17", "unchecked")


def test_a_trace_whose_name_is_taken_is_saved_elsewhere(tmp_path):
    (tmp_path / "autofix.trace").write_text("mine")
    (tmp_path / "tmp").mkdir()
    start = "import autofix, os\nos.environ['TMPDIR'] = os.path.abspath('tmp')\nautofix.watch()\n"
    errors = run_watched(tmp_path, start + HEAD + OVERWRITES, watch=False)[2]
    assert (tmp_path / "autofix.trace").read_text() == "mine"
    assert Path(tmp_path, re.search(r"--trace (\S+)", errors)[1]).stat().st_size
    assert os.listdir(tmp_path / "tmp")


def test_a_watch_that_starts_after_the_optimizer_sees_its_steps(tmp_path):
    early = "loss = net(torch.randn(4, 3)).sum()\nopt.step()  # culprit\nloss.backward()\n"
    text = (
        f"{HEAD}schedule = torch.optim.lr_scheduler.StepLR(opt, 2)\nimport autofix; autofix.watch()\ntrain(2)\n{early}"
    )
    assert marked(run_watched(tmp_path, text, watch=False)[2]) == ("early-step", "opt.step()  # culprit")


INTERRUPTED = """
class Stop(Exception):
    pass
def stop(*_):
    global sent
    sent += 1
    raise (Stop, KeyboardInterrupt)[sent % 2]
sent = caught = 0
signal.signal(signal.SIGALRM, stop)
train(1)
while sent < 200:
    try:
        signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-4, 2e-3))
        before = sent
        while sent == before:
            train(1)
    except (Stop, KeyboardInterrupt):
        caught += 1
    torch.set_grad_enabled(True)
print(caught)
train(2)
"""


def test_interrupts_reach_the_job_and_leave_the_watch_working(tmp_path):
    _, printed, errors = run_watched(tmp_path, HEAD + INTERRUPTED + OVERWRITES)
    assert int(printed) > 190  # Python itself drops one that is raised in a finaliser
    assert marked(errors) == ("inplace-operator", "y += 1  # culprit")
