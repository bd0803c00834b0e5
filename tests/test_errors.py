"""Each error of autograd's gets its line and its own advice."""

import sys

import pytest

from autofix.guest.tracer.errors import MISUSES
from autofix.repair.misuse import REASONS

HEAD = """\
import torch
from torch import func, nn
from torch.utils.checkpoint import checkpoint
x = torch.rand(3, requires_grad=True)
opt, scaler = torch.optim.SGD([x], lr=0.1), torch.amp.GradScaler("cpu")
"""


def function(returned, call="Twice.apply(x, 2).sum().backward()", decorator=""):
    return f"""\
class Twice(torch.autograd.Function):
    @staticmethod
    def forward(ctx, value, factor):
        return value * factor
    @staticmethod{decorator}
    def backward(ctx, g):  {"# here" * ("# here" not in call)}
        return {returned}
{call}
"""


SCALED = "scaler.scale(x.sum()).backward()\n"
PROGRAMS = {
    "flag-on-result": "(x * 2).requires_grad = False",
    "integer": "torch.arange(3).requires_grad_()",
    "no-gradient-to-watch": "torch.ones(3).register_hook(print)",
    "resize": "x.resize_(4)",
    "detach-view": "(x * 2)[0].detach_()",
    "fixed-argument": "nn.functional.nll_loss(torch.rand(1, 3), torch.tensor([0]), weight=x)",
    "attention-twice": """\
q = torch.rand(1, 2, 4, 8, requires_grad=True)
y = nn.functional.scaled_dot_product_attention(q, q, q)
(g,) = torch.autograd.grad(y.sum(), q, create_graph=True)  # here
g.sum().backward()""",
    "no-derivative": "y = x.unique()  # here\ny.sum().backward()",
    "grad-outputs": "(x * 2).backward(torch.ones(4))",
    "complex-loss": "(x * 1j).sum().backward()",
    "no-inputs": "torch.autograd.grad(x.sum(), [])",
    "no-parameters": "torch.optim.Adam(nn.Tanh().parameters())",
    "assigned-gradient": "x.grad = torch.ones(4)",
    "assigned-parameter": "nn.Linear(3, 3).bias = x * 2",
    "sent-with-graph": "import torch.multiprocessing\ntorch.multiprocessing.Pipe()[0].send(x * 2)",
    "no-backward": """\
class Half(torch.autograd.Function):
    forward = staticmethod(lambda ctx, value: value / 2)
y = Half.apply(x)  # here
y.sum().backward()""",
    "gradient-for-non-tensor": function("g, g"),
    "gradient-count": function("g"),
    "gradient-shape": function("g[:2], None"),
    "once-differentiable": function(
        "2 * g, None",
        "(g,) = torch.autograd.grad(Twice.apply(x, 2).norm(), x, create_graph=True)  # here\ng.sum().backward()",
        "\n    @torch.autograd.function.once_differentiable",
    ),
    "legacy-function": "class Old(torch.autograd.Function):\n    forward = lambda self, value: value\nOld()(x)",
    "no-setup-context": function("g, None", "func.grad(lambda v: Twice.apply(v, 2).sum())(x)  # here"),
    "needless-checkpoint": "y = checkpoint(torch.detach, x, use_reentrant=True)  # here\ny.sum().backward()",
    "recomputed-otherwise": """\
sizes = [2, 1]
y = checkpoint(lambda v: v[: sizes.pop()].sin(), x, use_reentrant=False)  # here
y.sum().backward()""",
    "unscaled-twice": SCALED + "scaler.unscale_(opt)\nscaler.unscale_(opt)",
    "unscaled-late": SCALED + "scaler.step(opt)\nscaler.unscale_(opt)",
    "no-scaler-update": SCALED + "scaler.step(opt)\nscaler.step(opt)",
    "half-parameters": "x.data = x.data.half()\n" + SCALED + "scaler.step(opt)",
    "nothing-to-unscale": SCALED + "opt.zero_grad()\nscaler.step(opt)",
    "unscaled-loss": "x.sum().backward()\nscaler.step(opt)",
    "autograd-in-transform": "def f(v):\n    v.sum().backward()  # here\nfunc.grad(f)(x)",
    "transform-output": "func.grad(torch.sin)(x)",
    "write-in-transform": "total = torch.zeros(3)\ndef f(v):\n    return total.add_(v).sum()  # here\nfunc.grad(f)(x)",
    "checkpoint-in-transform": "func.grad(lambda v: checkpoint(torch.sum, v, use_reentrant=False))(x)",
    "random-in-vmap": "def f(v):\n    return v + torch.randn(())  # here\nfunc.vmap(f)(x)",
    "value-in-vmap": "def f(v):\n    return v.item()  # here\nfunc.vmap(f)(x)",
}
NEED_CUDNN = {"rnn-twice", "rnn-in-eval"}


def blamed(report, text):
    (finding,) = report.findings
    lines = text.splitlines()
    marked = next((number for number, line in enumerate(lines, 1) if "# here" in line), len(lines))
    assert finding.culprit.line == marked, finding
    return finding


def test_each_reason_has_its_advice_and_its_program():
    assert {reason for _, reason in MISUSES} == REASONS.keys() == PROGRAMS.keys() | NEED_CUDNN


@pytest.mark.parametrize("reason", PROGRAMS)
def test_a_misuse_gets_its_line_and_its_advice(reason, bench):
    text = HEAD + PROGRAMS[reason]
    report = bench.write(text).propose()
    assert report.outcome == "explained", report
    finding = blamed(report, text)
    assert (finding.kind, finding.message, finding.advice) == ("misuse", *REASONS[reason])


@pytest.mark.parametrize(
    ("kind", "program"),
    [
        ("inplace-operator", "def f(v):\n    y = v.exp()\n    y += 1  # here\n    return y.sum()\nfunc.grad(f)(x)"),
        ("unused-input", "y = x.detach() * torch.ones(3, requires_grad=True)  # here\ntorch.autograd.grad(y.sum(), x)"),
        ("unused-input", "y = x.sum()\nscaled = x * 2  # here\ntorch.autograd.grad(y, scaled)"),
        ("none-grad", "x.sum().backward()\nopt.zero_grad()  # here\nprint(x.grad.norm())"),
        ("none-grad", "y = x * 2  # here\ny.sum().backward()\nslope = y.grad\nprint(2 * slope)"),
        ("cut-graph", "y = x.argmax()  # here\ny.float().backward()"),
        ("cut-graph", "torch.set_grad_enabled(False)  # here\ny = x * 2\ny.sum().backward()"),
        (
            "cut-graph",
            "def score():\n    torch.set_grad_enabled(False)  # here\n    return x.sum()\n"
            "for step in range(9):\n    x.sum().backward()\n    opt.step()\n    opt.zero_grad()\n"
            "    if step == 5:\n        score()",
        ),
        ("inference-tensor", "with torch.inference_mode():  # here\n    y = x * 2\ny += 1\nx.sum().backward()"),
    ],
)
def test_an_error_is_traced_to_its_cause(kind, program, bench):
    text = HEAD + program
    assert blamed(bench.write(text).propose(), text).kind == kind


@pytest.mark.parametrize(
    "program",
    [
        "x.sum().backward()\nsettings = None\nprint(settings.size, x.grad)",
        "x.sum().backward()\nraise ValueError('no banana')",
    ],
)
def test_an_error_that_only_sounds_alike_is_not_autograds(program, bench):
    assert bench.write(HEAD + program).propose().outcome == "other-failure"


def test_an_error_that_the_script_handles_is_no_fault(bench):
    handled = (
        "try:\n    torch.autograd.grad(x.sum(), torch.ones(1, requires_grad=True))\nexcept RuntimeError:\n    pass\n"
    )
    assert bench.write(HEAD + handled + "x.sum().backward()\nopt.step()").propose().outcome == "healthy"


def test_a_parameter_that_is_marked_ready_twice(bench):
    text = """\
import os
import torch
import torch.distributed as dist
from torch.utils.checkpoint import checkpoint

class Twice(torch.nn.Linear):
    def forward(self, rows):
        for _ in range(2):
            rows = checkpoint(super().forward, rows, use_reentrant=True)  # here
        return rows

os.environ["GLOO_SOCKET_IFNAME"] = "lo"
dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
net = torch.nn.parallel.DistributedDataParallel(torch.nn.Sequential(torch.nn.Linear(3, 3), Twice(3, 3)))
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for step in range(4):
    opt.zero_grad()
    net(torch.ones(2, 3)).square().mean().backward()
    opt.step()
"""
    report = bench.write(text).propose()
    assert blamed(report, text).kind == "reentrant-checkpoint"
    assert report.changes[0].after.decode() == text.replace("use_reentrant=True", "use_reentrant=False")


@pytest.mark.skipif(sys.platform != "linux", reason="it sets the priority of threads")
def test_a_rank_whose_threads_lag_behind_its_exit_has_not_failed(bench):
    text = """\
import os, sys, torch
import torch.distributed as dist

def train(rank):
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    net = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 1))
    opt = torch.optim.SGD(net.parameters(), lr=0.1)
    net(torch.ones(2)).backward()
    opt.step()
    # As on a busy machine, where a thread that is woken has to wait for its turn.
    for thread in set(map(int, os.listdir("/proc/self/task"))) - {os.getpid()}:
        os.sched_setscheduler(thread, os.SCHED_BATCH, os.sched_param(0))
    sys.setswitchinterval(1)
    for _ in range(40):
        dist.all_reduce(torch.ones(1), async_op=True)

if __name__ == "__main__":
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.multiprocessing.spawn(train)
"""
    report = bench.write(text).propose()
    assert report.outcome == "healthy", report.script_error
