"""A job that fills its device can be repaired, and one that does not fit is told so."""

import subprocess

import pytest
import torch

from autofix.guest.tracer.leaves import Leaves
from autofix.guest.tracer.nodes import Clock
from autofix.guest.tracer.saved import Copies
from tests.cases import PYTHON
from tests.devices.support import device

# A real device hands memory out in blocks of megabytes.
ROWS = 2048 if device() == "standin" else 1 << 20
PROGRAM = f"""
import torch, on_device
from on_device import DEVICE
from torch import nn
LIMIT
torch.manual_seed(0)
net = nn.Sequential(*[layer for _ in range(6) for layer in (nn.Linear(32, 32), nn.Tanh(), nn.Dropout(0.1))]).to(DEVICE)
opt = torch.optim.SGD(net.parameters(), lr=0.01)
x = torch.randn({ROWS}, 32).to(DEVICE)
h, total = torch.zeros_like(x), 0
for step in range(6):
    opt.zero_grad()
    BODY
    loss.backward()
    opt.step()
    total += loss
"""
FAULTS = {
    "write": ("y = net(x).sigmoid(); y += 1; loss = y.mean()", "y = net(x).sigmoid(); y = y + 1; loss = y.mean()"),
    "carried": ("h = net(x + h); loss = h.pow(2).mean()", "h = net(x + h.detach()); loss = h.pow(2).mean()"),
}


def limited(body, share):
    broken, right = (PROGRAM.replace("BODY", each) for each in body)
    plain = right.replace("LIMIT", "") + "print(on_device.peak_memory())"
    peak = int(subprocess.run([PYTHON, "-c", plain], capture_output=True, check=True).stdout)
    return broken.replace("LIMIT", f"on_device.limit_memory({int(share * peak)})")


@pytest.mark.parametrize("fault", FAULTS)
def test_a_tenth_more_than_the_plain_run_suffices(fault, beside_device):
    (finding,) = beside_device.write(limited(FAULTS[fault], 1.1)).propose().findings
    assert finding.repairs[0].grade == "exact"
    assert "6 updates compared" in finding.repairs[0].evidence[1]


def test_a_script_that_does_not_fit_is_told_so(beside_device):
    report = beside_device.write(limited(FAULTS["write"], 0.5)).propose()
    assert report.outcome == "other-failure"
    assert "out of memory" in report.notes[0]


def test_running_out_of_memory_past_the_fault_passes_no_repair(beside_device):
    text = PROGRAM.replace("LIMIT", "").replace("BODY", FAULTS["write"][0]) + "    on_device.limit_memory(1)\n"
    (finding,) = beside_device.write(text + "    x = x.repeat(2, 1)\n").propose().findings
    assert not finding.repairs
    assert "out of memory" in finding.refused[0].reason


def test_copies_that_nothing_needs_again_make_room():
    copies, tensors = Copies(Leaves(), audit=False, room=1000), [torch.full([100], 1.0 + each) for each in range(5)]
    again, *once = map(copies.save, tensors)
    for saved in once:
        copies.freed(again)
        copies.freed(saved)
        Clock.tick()
    assert torch.equal(again.value(), tensors[0])
    assert torch.equal(once[-1].value(), tensors[-1])
    with pytest.raises(MemoryError):
        once[0].value()


def test_a_question_is_not_lost_where_only_one_answer_fits(beside_device):
    body = "z = net[:2](x); y = net[2:](z); loss = (y - h - 0.5).pow(2).mean()"
    text = PROGRAM.replace("LIMIT", "").replace("BODY", body)
    text += "    h = 0.9 * h + 0.1 * y.mean(0)\n"
    assert beside_device.write(text).propose().outcome == "undecided"
    # Only a backward call that walks the last iteration's graph comes here.
    tight = text + "    z.register_hook(lambda _: (on_device.limit_memory(1), x.repeat(2, 1))[1][: len(x)])\n"
    (finding,) = beside_device.write(tight).propose().findings
    assert not finding.repairs
    assert "out of memory" in finding.refused[0].reason
