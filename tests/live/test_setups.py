"""Real jobs under launchers and frameworks."""

import sys
from pathlib import Path

import pytest

from tests.live.programs import FINGERPRINT, HEAD, OVERWRITES, marked, run_watched
from tests.traces.support import autofix, proposal, summary

FRAMEWORKS = {
    "lightning": """
import lightning
class Task(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = net
    def training_step(self, x):
        y = self.net(x).sigmoid()
        if self.global_step == 100 and self.current_epoch == FAILS_IN:
            y += 1  # culprit
        return y.sum()
    def configure_optimizers(self):
        return opt
trainer = lightning.Trainer(max_epochs=2, logger=False, enable_progress_bar=False, gradient_clip_val=1)
trainer.fit(Task(), torch.utils.data.DataLoader(torch.randn(200, 3), 2, shuffle=True))
""",
    "accelerate": """
import accelerate
accelerator = accelerate.Accelerator(mixed_precision="bf16", gradient_accumulation_steps=2)
model, optimizer = accelerator.prepare(net, opt)
for step in range(200):
    with accelerator.accumulate(model):
        y = model(torch.randn(4, 3)).sigmoid()
        if step == 199 and FAILS_IN == 1:
            y += 1  # culprit
        accelerator.backward(y.sum())
        optimizer.step()
        optimizer.zero_grad()
""",
}


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_a_framework_learns_the_same_and_its_fault_is_placed(framework, tmp_path):
    healthy, broken = (HEAD + FRAMEWORKS[framework].replace("FAILS_IN", each) + FINGERPRINT for each in "21")
    plain, watched = run_watched(tmp_path, healthy, watch=False), run_watched(tmp_path, healthy)
    assert (0, plain[1].split()[-2:]) == (watched[0], watched[1].split()[-2:])
    assert marked(run_watched(tmp_path, broken)[2]) == ("inplace-operator", "y += 1  # culprit")


def test_each_rank_under_torchrun_is_watched(tmp_path):
    ranks = """
torch.distributed.init_process_group("gloo")
train(5, nn.parallel.DistributedDataParallel(copy.deepcopy(net)))
if torch.distributed.get_rank() == 0:
    signal.pause()
"""
    (tmp_path / "train.py").write_text(HEAD + ranks + OVERWRITES)
    torchrun = Path(sys.executable).with_name("torchrun")
    done = autofix(
        tmp_path, "run", torchrun, "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2", "train.py"
    )
    assert done.returncode == 1
    assert "autofix, rank 1: inplace-operator" in done.stderr
    assert [path.name for path in tmp_path.glob("*.trace")] == ["autofix.rank1.trace"]
    assert summary(proposal(tmp_path, "autofix.trace"))[:2] == ("inplace-operator", "train.py:20")
