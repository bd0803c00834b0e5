"""A patch that mends the fault and also changes something else does not pass."""

import pytest

from autofix.model.report import FileChange
from tests.cases import CORPUS, Shape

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
        ('"model.pt")', '"model.pt"); torch.save(1, "x.pt")', "unchecked", "also write `x.pt`"),
        ("", "", "exact", ""),
        ("range(800)", "range(400)", "refused", "400 times, not 800"),
        ("gamma=0.5", "gamma=0.4", "refused", "another learning rate"),
        ('torch.save(net.state_dict(), "model.pt")', "", "unchecked", "would not write `model.pt`"),
        ("save(net.", "save(net[0].", "unchecked", "other contents to `model.pt`"),
        ("y = y + 1", "y = y + 1 if step < 600 else y * 2", "unchecked", "the gradient of"),
        ("y = y + 1", "y = y.detach() + net[2].bias", "refused", "would get no gradient"),
        ("y = y + 1", "y.data += 1", "refused", "where autograd cannot see it"),
    ],
    ids=["extra file", "right", "shorter", "rate", "no file", "other file", "late", "starved", "hidden write"],
)
def test_what_else_a_patch_changes(bench, old, new, grade, reason):
    session = bench.write(BROKEN)
    patched = BROKEN.replace("y += 1", "y = y + 1").replace(old, new)
    verdict = session.verify([FileChange(bench.folder / "entry.py", BROKEN.encode(), patched.encode())])
    assert verdict.grade == grade, verdict.reason
    assert reason in verdict.reason


def verdict_on(bench, name, old, new):
    """The right program of a shape, with one more change."""
    shape = Shape(CORPUS / "shapes" / f"{name}.py")
    assert old in shape.right
    patch = FileChange(bench.folder / "entry.py", shape.broken.encode(), shape.right.replace(old, new).encode())
    return bench.write(shape.broken).verify([patch])


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("anchor-beside-its-importance", "+ 20 * penalty()", "- 2 * penalty()"),
        ("cached-property", "lr=0.1", "lr=0.1, momentum=0.9"),
    ],
)
def test_a_change_that_does_not_show_with_the_weights_held_still(bench, name, old, new):
    assert verdict_on(bench, name, old, old).grade == "sound"
    assert verdict_on(bench, name, old, new).grade == "unchecked"


def test_the_reason_is_the_departure_from_the_nearest_reading(bench):
    verdict = verdict_on(bench, "reset-outside-shuffled-batches", "print(", 'torch.save(1, "x.pt"); print(')
    assert "also write `x.pt`" in verdict.reason
