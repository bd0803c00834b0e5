"""A patch that mends the fault and also changes something else does not pass."""

import pytest

from autofix.records.report import FileChange

BROKEN = """\
import torch
from torch import nn

torch.manual_seed(0)
net = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))
opt = torch.optim.SGD(net.parameters(), lr=0.01)
schedule = torch.optim.lr_scheduler.MultiStepLR(opt, [700], gamma=0.5)
for step in range(800):
    y = net(torch.randn(4, 3)).sigmoid()
    y += 1
    opt.zero_grad()
    y.mean().backward()
    opt.step()
    schedule.step()
torch.save(net.state_dict(), "model.pt")
"""


@pytest.mark.parametrize(
    ("old", "new", "grade", "reason"),
    [
        ("", "", "exact", ""),
        ("range(800)", "range(400)", "refused", "400 times, not 800"),
        ("gamma=0.5", "gamma=0.4", "refused", "another learning rate"),
        ('torch.save(net.state_dict(), "model.pt")', "", "unchecked", "would not write `model.pt`"),
        ("save(net.", "save(net[0].", "unchecked", "other contents to `model.pt`"),
        ("y = y + 1", "y = y + 1 if step < 600 else y * 2", "unchecked", "the gradient of"),
        ("y = y + 1", "y = y.detach() + net[2].bias", "refused", "would get no gradient"),
        ("y = y + 1", "y.data += 1", "refused", "where autograd cannot see it"),
    ],
    ids=["right", "shorter", "rate", "no file", "other file", "late", "starved", "hidden write"],
)
def test_what_else_a_patch_changes(bench, old, new, grade, reason):
    session = bench.write(BROKEN)
    patched = BROKEN.replace("y += 1", "y = y + 1").replace(old, new)
    verdict = session.verify([FileChange(bench.folder / "entry.py", BROKEN.encode(), patched.encode())])
    assert verdict.grade == grade, verdict.reason
    assert reason in verdict.reason
