"""What goes wrong only on a device. corpus/README.md describes the programs."""

import pytest

from tests.cases import CORPUS, Shape, require_right_repair

TRAPS = [Shape(path) for path in sorted((CORPUS / "devices").glob("*.py"))]
CAPTURED = """
import torch, standin
torch.manual_seed(0)
net = torch.nn.Linear(4, 1).to("standin")
opt = torch.optim.SGD(net.parameters(), lr=0.1)
x = torch.randn(16, 4).to("standin")
def train():
    opt.zero_grad()
    y = net(x).sigmoid()
    y += 1
    y.pow(2).mean().backward()
    opt.step()
for warm_up in range(3):
    train()
with standin.capturing():
    train()
"""


@pytest.mark.parametrize("shape", TRAPS, ids=lambda shape: shape.path.stem)
def test_trap(shape, beside_device):
    report = require_right_repair(shape, beside_device)
    is_exact = report.findings[0].kind.startswith(("inplace-", "early-step"))
    assert report.findings[0].repairs[0].grade == ("exact" if is_exact else "sound") or shape.kinds == ["needs-detach"]


def test_a_seed_from_the_clock_lets_no_wrong_patch_pass(beside_device):
    broken = Shape(CORPUS / "devices" / "seeded-from-the-clock.py").broken
    verdict = beside_device.verify(broken, "y += 1", "y = y + 100")
    assert (verdict.grade, "at step 1" in verdict.reason) == ("unchecked", True)


def test_the_tracer_reads_nothing_while_a_graph_is_captured(standin, beside_device):
    report = beside_device.write(CAPTURED).propose()
    assert (report.outcome, report.notes, report.findings[0].repairs[0].grade) == ("proposed", (), "exact")
