"""On a device, the watch seldom waits for a result and keeps only single numbers."""

import sys

import pytest

from tests.devices.support import device, environment
from tests.live.programs import marked
from tests.traces.support import run

PROGRAM = """
import torch, standin
def job(fails_at):
    torch.manual_seed(0)
    x, weight = torch.randn(1024, 64).to("standin"), torch.ones(64).to("standin").requires_grad_()
    with torch.autograd.profiler.profile() as profile:
        for step in range(100):
            y = (x * weight).tanh() * (step != fails_at)
            y += 0
            y.square().sum().sqrt().backward()  # culprit
            with torch.no_grad():
                weight -= 1e-4 * weight.grad
    names = [each.name() for each in profile.kineto_results.events()]
    print(names.count("aten::_local_scalar_dense"), standin.max_memory_allocated())
    return weight
job(None)
import autofix; autofix.watch()
weight = job(97)
"""


def test_it_waits_seldom_adds_no_memory_and_finds_a_nan(tmp_path):
    if device() != "standin":
        pytest.skip("only the stand-in counts single bytes")
    (tmp_path / "train.py").write_text(PROGRAM)
    done = run([sys.executable, "train.py"], tmp_path, **environment())
    (plain_waits, plain_peak), (waits, peak) = (map(int, line.split()) for line in done.stdout.splitlines())
    assert 0 < waits - plain_waits <= 10
    assert peak - plain_peak < 1024
    assert marked(done.stderr) == ("nan-gradient", "y.square().sum().sqrt().backward()  # culprit")
