"""Real jobs under launchers and frameworks."""

import sys
from pathlib import Path

import pytest

from tests.live.programs import HEAD, OVERWRITES, marked, run_watched
from tests.traces.support import autofix

FRAMEWORKS = {
    "lightning": """
import lightning
class Task(lightning.LightningModule):
    def training_step(self, x):
        return loss_of(self.net(x), self.fails and self.global_step == 69)
    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())
def fit(model, fails):
    task = Task()
    task.net, task.fails = model, fails
    trainer = lightning.Trainer(max_epochs=1, barebones=True, gradient_clip_val=1)
    trainer.fit(task, torch.utils.data.DataLoader(torch.randn(140, 3), 2, shuffle=True))
""",
    "accelerate": """
import accelerate
def fit(model, fails):
    accelerator = accelerate.Accelerator(mixed_precision="bf16", gradient_accumulation_steps=2)
    model, optimizer = accelerator.prepare(model, torch.optim.Adam(model.parameters()))
    for step in range(100):
        with accelerator.accumulate(model):
            accelerator.backward(loss_of(model(torch.randn(4, 3)), fails and step == 99))
            optimizer.step()
            optimizer.zero_grad()
""",
}
PLAIN_WATCHED_BROKEN = """
def loss_of(out, fails):
    y = out.sigmoid()
    if fails:
        y += 1  # culprit
    return y.sum()
def learned(fails):
    torch.manual_seed(1)
    fit(model := copy.deepcopy(net), fails)
    return [each.tolist() for each in (*model.parameters(), torch.get_rng_state())]
plain = learned(False)
import autofix; autofix.watch()
print("same:", learned(False) == plain)
learned(True)
"""
RANKS = """
import signal, torch
from torch import nn
torch.distributed.init_process_group("gloo")
nn.parallel.DistributedDataParallel(nn.Linear(3, 1))(torch.ones(2, 3)).sum().backward()
net = nn.Linear(3, 1)
if torch.distributed.get_rank() == 0:
    signal.pause()
"""


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_a_framework_learns_the_same_and_its_fault_is_placed(framework, tmp_path):
    _, printed, errors = run_watched(tmp_path, HEAD + FRAMEWORKS[framework] + PLAIN_WATCHED_BROKEN, watch=False)
    assert "same: True" in printed, errors
    assert marked(errors) == ("inplace-operator", "y += 1  # culprit")


def test_a_rank_under_torchrun_names_its_culprit(tmp_path):
    (tmp_path / "train.py").write_text(RANKS + OVERWRITES)
    torchrun = [Path(sys.executable).with_name("torchrun"), "--standalone", "--local-addr=127.0.0.1"]
    done = autofix(tmp_path, "run", *torchrun, "--nproc-per-node=2", "train.py")
    assert done.returncode == 1
    assert "autofix, rank 1: inplace-operator" in done.stderr
    assert [path.name for path in tmp_path.glob("*.trace")] == ["autofix.rank1.trace"]
