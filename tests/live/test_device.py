"""On a device, the watch seldom waits for a result and keeps only single numbers."""

import sys

import pytest

from tests.devices.support import device, environment
from tests.live.programs import marked
from tests.traces.support import run

PROGRAM = """
import sys, torch, standin
def job():
    torch.manual_seed(0)
    x, waits = torch.randn(1024, 64).to("standin"), []
    weight = torch.ones(64).to("standin").requires_grad_()
    for step in range(100):
        with torch.profiler.profile() as profile:
            y = (x * weight).tanh() * (step != 97 or not is_watched)
            y += 0
            y.square().sum().sqrt().backward()  # culprit
            with torch.no_grad():
                weight -= 0.01 * weight.grad
        waits += [step for each in profile.events() if each.name == "aten::_local_scalar_dense"][:1]
    print(len(waits), standin.max_memory_allocated())
    return weight
is_watched = False
job()
import autofix; autofix.watch()
is_watched = True
weight = job()
"""


def test_it_waits_seldom_adds_no_memory_and_finds_a_nan(tmp_path):
    if device() != "standin":
        pytest.skip("only the stand-in counts single bytes")
    (tmp_path / "train.py").write_text(PROGRAM)
    done = run([sys.executable, "train.py"], tmp_path, **environment())
    (plain_waits, plain_peak), (waits, peak) = (map(int, line.split()) for line in done.stdout.splitlines())
    assert plain_waits == 0 < waits <= 10
    assert peak - plain_peak < 1024
    assert marked(done.stderr) == ("nan-gradient", "y.square().sum().sqrt().backward()  # culprit")
