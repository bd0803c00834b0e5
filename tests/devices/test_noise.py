"""A verdict does not depend on kernel noise or on precision, and noise lets no wrong patch pass."""

import pytest

PROGRAM = """
import torch, on_device
from on_device import DEVICE
from torch import nn
torch.manual_seed(0)
net = nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, 4)).to(DEVICE)
opt = torch.optim.Adam(net.parameters(), lr=0.01)
{condition}
for step in range({start} + 24):
    x = torch.randn(64, 16).to(DEVICE)
    opt.zero_grad()
    with torch.autocast(DEVICE, dtype=torch.{precision}, enabled={mixed}):
        y = torch.sigmoid(net(x)).float()
    y = y.exp()
    if step >= {start}:
        y *= 2
    (y - x[:, :4].sin()).pow(2).mean().backward()
    opt.step()
"""
BY_ITS_LOSS = """
import torch, on_device
from on_device import DEVICE
torch.manual_seed(0)
net = torch.nn.Linear(4, 1).to(DEVICE)
opt = torch.optim.SGD(net.parameters(), lr=0.5)
on_device.add_noise(1e-6, net.parameters())
x = torch.randn(64, 4).to(DEVICE)
loss = 1
for step in range(60):
    opt.zero_grad()
    y = torch.tanh(net(x))
    if loss < 0.01:
        y *= 1.01
    loss = (y - x[:, :1].tanh()).pow(2).mean()
    loss.backward()
    opt.step()
"""
SPREAD = """
import torch, on_device
from on_device import DEVICE
torch.manual_seed(0)
net = torch.nn.Linear(4, 1).to(DEVICE)
opt = torch.optim.Adam(net.parameters(), lr=0.05)
on_device.add_noise(1e-4, net.parameters())
for step in range(40):
    sigma = net(0.1 * torch.randn(32, 4).to(DEVICE)).exp()
    sigma += 1e-3
    opt.zero_grad()
    (sigma.log() + 8 / sigma**2).mean().backward()
    opt.step()
"""


def program(start=0, noise=0.0, precision=None, condition=""):
    condition += f"\non_device.add_noise({noise}, net.parameters())" * bool(noise)
    return PROGRAM.format(start=start, condition=condition, precision=precision or "float16", mixed=bool(precision))


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(program(start=70, noise=1e-7), id="rounding-late"),
        pytest.param(program(noise=1e-3, condition="on_device.allow_tf32()"), id="tf32-early"),
        pytest.param(program(noise=1e-3, precision="float16"), id="fp16-early"),
        pytest.param(program(start=70, noise=2e-3, precision="bfloat16"), id="bf16-late"),
    ],
)
def test_under_noise_the_right_repair_passes_and_one_that_is_half_a_percent_off_does_not(text, beside_device):
    (finding,) = beside_device.write(text).propose().findings
    (repair,) = finding.repairs
    assert (repair.grade, repair.title) == ("sound", "compute `y *= 2` out of place")
    assert "the same weights at every step" in repair.evidence[-1]
    assert beside_device.verify(text, "y *= 2", "y = y * 2.01").grade == "unchecked"


def test_steady_weights_still_show_a_change_to_the_optimizer(beside_device):
    verdict = beside_device.verify(program(noise=1e-3), "y *= 2", "y = y * 2; opt.state.clear()")
    assert (verdict.grade, "step 3 of `opt`" in verdict.reason) == ("unchecked", True)


def test_a_fault_that_depends_on_learning_is_checked_on_the_real_weights(beside_device):
    (repair,) = beside_device.write(BY_ITS_LOSS).propose().findings[0].repairs
    assert repair.grade == "sound"
    assert "same weights" not in repair.evidence[-1]
    assert beside_device.verify(BY_ITS_LOSS, "y *= 1.01", "y = y * 1.1").grade == "unchecked"


def test_a_patch_that_acts_only_on_trained_weights_does_not_pass(beside_device):
    verdict = beside_device.verify(SPREAD, "sigma += 1e-3", "sigma = (sigma + 1e-3).clamp(max=3)")
    assert (verdict.grade, "would be off" in verdict.reason) == ("unchecked", True)
    assert beside_device.verify(SPREAD, "sigma += 1e-3", "sigma = 1e-3 + sigma").grade == "sound"


def test_kernels_are_deterministic_whatever_the_script_asks_for(standin, beside_device):
    condition = """
on_device.module.atomics.value = 1e-3
torch.use_deterministic_algorithms(False)
torch.backends.cudnn.benchmark = True
assert not torch._C._get_cudnn_benchmark()
"""
    (repair,) = beside_device.write(program(condition=condition)).propose().findings[0].repairs
    assert repair.grade == "exact"
