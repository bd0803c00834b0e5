"""`--device cpu`, on scripts that are written for a GPU."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from autofix.model.job import Options
from autofix.model.launchers import ranks_error
from autofix.model.plan import Plan
from autofix.model.program import Files, Program
from autofix.model.report import FileChange
from autofix.run.runner import Runner
from autofix.run.sandbox import Sandbox, job_for
from tests.cases import PYTHON, Bench
from tests.cli.programs import HEALTHY

CARRIED = """\
import torch
from torch import nn

assert torch.cuda.is_available()
device = torch.device("cuda")
rnn, head = nn.RNN(3, 4).cuda(), nn.Linear(4, 1).to(device)
optimizer = torch.optim.SGD([*rnn.parameters(), *head.parameters()], lr=0.1)
hidden = torch.zeros(1, 2, 4, device=device)
for step in range(6):
    out, hidden = rnn(torch.randn(5, 2, 3).cuda(), hidden)
    optimizer.zero_grad()
    head(out).pow(2).mean().backward()
    optimizer.step()
"""
SCALED = """\
import torch
from torch import nn

net = nn.Linear(3, 1).cuda()
optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
scaler = torch.cuda.amp.GradScaler(init_scale=256.0)
for step in range(8):
    with torch.autocast("cuda"):
        loss = net(torch.randn(4, 3, device="cuda")).pow(2).mean()
    optimizer.zero_grad()
    scaler.scale(loss).backward()
    nn.utils.clip_grad_norm_(net.parameters(), 1.0)
    scaler.step(optimizer)
    scaler.update()
"""
GUARDED = SCALED.replace("256.0", '256.0, enabled=next(net.parameters()).device.type == "cuda"')
MOVED = """\
import torch

x = torch.randn(4, 3).cuda()
w = torch.randn(3, requires_grad=True).cuda()
optimizer = torch.optim.SGD([w], lr=0.1)
for step in range(4):
    optimizer.zero_grad()
    (x @ w).pow(2).mean().backward()
    optimizer.step()
"""


@pytest.fixture(scope="module")
def on_cpu(tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("on-cpu"), device="cpu")
    yield bench
    bench.close()


def test_every_spelling_runs(on_cpu):
    report = on_cpu.write(Path(__file__).with_name("spellings.py").read_text()).propose()
    assert report.outcome == "healthy", report.script_error
    assert "8 updates" in report.notes[0]


@pytest.mark.parametrize(
    ("source", "kind", "line", "added"),
    [
        (CARRIED, "carried-state", 10, "hidden.detach()"),
        (SCALED, "scaled-gradient", 12, "scaler.unscale_(optimizer)"),
        (GUARDED, "scaled-gradient", 12, "scaler.unscale_(optimizer)"),
        (MOVED, "non-leaf", 4, "w = torch.randn(3).cuda().requires_grad_()"),
    ],
    ids=["taps", "scaler", "guarded", "move"],
)
def test_a_fault_is_repaired_in_the_source_as_it_is(on_cpu, source, kind, line, added):
    session = on_cpu.write(source)
    report = session.propose({0: 0})
    (finding,), (change,) = report.findings, report.changes
    assert (report.outcome, finding.kind, finding.culprit.line) == ("proposed", kind, line)
    assert change.before.decode() == source and added in change.after.decode()
    assert change.after.count(b"cuda") == source.count("cuda")
    assert "in place of CUDA" in report.notes[-1]
    verdict = session.verify([FileChange(change.path, change.before, change.after)])
    assert verdict.grade in ("exact", "sound") and "in place of CUDA" in verdict.notes[-1]


def test_a_script_for_the_cpu_keeps_its_aliases(on_cpu):
    source = MOVED.replace(".cuda()", '.to("cpu")') + "y = x * 2\nassert y.cpu() is y and not y.is_cuda\n"
    assert on_cpu.write(source).propose().outcome == "healthy"


def test_a_library_sees_the_cpu_but_hands_the_gpu_on_as_its_device(on_cpu, tmp_path):
    (tmp_path / "site-packages").mkdir()
    (tmp_path / "site-packages" / "models.py").write_text(
        "import torch\n"
        "class Model(torch.nn.Linear):\n"
        "    @property\n"
        "    def device(self):\n"
        "        return next(each.device for each in self.parameters())\n"
        "    def kernels(self):\n"
        "        return {self.device.type, self.weight.device.type}\n"
    )
    source = (
        f"import sys\nsys.path.append({str(tmp_path / 'site-packages')!r})\nimport models\n"
        "model = models.Model(1, 1).cuda()\n"
        "assert model.device.type == 'cuda' and model.kernels() == {'cpu'}\n"
    )
    report = on_cpu.write(source + HEALTHY).propose()
    assert report.outcome == "healthy", report.script_error


def test_only_an_error_about_a_missing_gpu_suggests_the_flag(bench):
    hidden = "import os, torch\nos.environ['CUDA_VISIBLE_DEVICES'] = ''\n"
    for line, is_suggested in {
        "torch.ones(1).cuda()": True,
        "assert torch.cuda.is_available()": True,
        "torch.cuda.FloatTensor(1)": True,
        "torch.cuda.set_device(0)": True,
        "torch.Generator('cuda')": True,
        "torch.ones(1).to(0)": True,
        "torch.UntypedStorage(1).cuda(0)": True,
        "torch.nn.DataParallel(torch.nn.ReLU()).device_ids[0]": True,
        "torch.cuda.amp.GradScaler(no_such_option=1)": False,
        "{}['cuda']": False,
    }.items():
        report = bench.write(hidden + line).propose()
        assert report.outcome == "other-failure"
        assert any("`--device cpu` runs it" in note for note in report.notes) == is_suggested, report.script_error


def test_the_setting_holds_for_a_trace_of_ranks(tmp_path):
    (tmp_path / "pyproject.toml").write_text('[tool.autofix]\ndevice = "cpu"\n')
    (tmp_path / "train.py").write_text(
        "import torch\n"
        "def main(rank):\n"
        "    torch.cuda.set_device(rank)\n"
        "    y = torch.ones(3, device=rank, requires_grad=True).exp()\n"
        "    y += 1\n"
        "    y.sum().backward()\n"
        "if __name__ == '__main__':\n"
        "    torch.multiprocessing.start_processes(main, nprocs=torch.cuda.device_count(), start_method='fork')\n"
    )

    def autofix(*words):
        return subprocess.run([sys.executable, "-m", "autofix", *words], cwd=tmp_path, capture_output=True, text=True)

    traced = autofix("trace", "-o", "job.trace", "train.py")
    assert traced.returncode == 0 and "in place of CUDA" in " ".join(traced.stderr.split())
    report = json.loads(autofix("propose", "--trace", "job.trace", "--format", "json").stdout)
    assert [finding["culprit"]["line"] for finding in report["findings"]] == [5]


@pytest.mark.setups
def test_it_holds_for_each_new_python_of_a_shell_script_traced_or_not(tmp_path):
    (tmp_path / "train.py").write_text(HEALTHY.replace("requires_grad", "device='cuda', requires_grad"))
    job, options = job_for(["python train.py && python train.py"], tmp_path, PYTHON), Options(device="cpu")
    with Sandbox(replace(job, turn=1), options.access) as sandbox:
        run = Runner(sandbox, options).run(Program(Files({})), Plan())
    assert (run.ending, run.backward_count) == ("finished", 5), run.stderr


def test_a_launcher_shows_the_error_of_its_rank_and_suggests_the_flag(tmp_path):
    (tmp_path / "train.py").write_text(
        "import os, torch\nos.environ['CUDA_VISIBLE_DEVICES'] = ''\ntorch.cuda.set_device(0)\n"
    )
    torchrun = [str(PYTHON), "-m", "torch.distributed.run", "--standalone", "train.py"]
    command = [sys.executable, "-m", "autofix", "propose", "--format", "json", *torchrun]
    report = json.loads(subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout)
    assert "torch.cuda.set_device(0)" in report["script_error"] and "ChildFailedError" not in report["script_error"]
    assert any("`--device cpu` runs it" in note for note in report["notes"])


def test_the_rank_that_failed_first_is_shown_unless_a_signal_killed_it():
    stderr = (
        "[rank1]: Traceback (most recent call last):\n[rank1]: KeyError: 'lr'\n"
        "[rank0]: Traceback (most recent call last):\n[rank0]: RuntimeError: the peer is gone\n"
        "Traceback (most recent call last):\nerrors.ChildFailedError: \n"
        "Root Cause (first observed failure):\n  rank      : 1 (local_rank: 1)\n  exitcode  : 1 (pid: 7)\n"
    )
    assert ranks_error(stderr) == "[rank1]: Traceback (most recent call last):\n[rank1]: KeyError: 'lr'"
    killed = stderr.replace("1 (pid", "-11 (pid")
    assert ranks_error(killed) == killed
