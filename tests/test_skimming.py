"""A first run that skims shows the same faults, with the same evidence, as one that follows every node."""

import pytest

from autofix.engine.suspects import suspects_of
from autofix.model.job import Access, Job, Options
from autofix.model.plan import Plan
from autofix.model.program import Files, Program
from autofix.run import snapshots
from autofix.run.runner import Runner
from autofix.run.sandbox import Sandbox
from tests.cases import PYTHON
from tests.devices.support import environment
from tests.servers import share_servers

SCRIPT = """\
import os, torch

model = torch.nn.Linear(3, 4)
table = torch.nn.Embedding(2, 4)
optimizer = torch.optim.SGD([*model.parameters(), *table.parameters()], lr=0.01)
usual, kept, skimmed = torch.zeros(4), [], 0
{before}
for step in range(420):
    late = step >= 330
    skimmed += not torch.is_anomaly_enabled()
    scores = (model(torch.randn(4, 3)) + table.weight[0]).tanh()
    loss = (scores - usual).square().mean()
    {forward}
    {clear}
    {backward}
    {step}
    {after}
    if step % 10 == 0:
        print(skimmed)
"""
PARTS = {
    **dict.fromkeys(("before", "forward", "after"), "pass"),
    **{"clear": "optimizer.zero_grad()", "backward": "loss.backward()", "step": "optimizer.step()"},
}
# Most begin without a statement that is new, which would wake the tracer by itself.
FAULTS = {
    "a write by a new statement": ("overwritten", {"forward": "if late: scores += 1"}),
    "a write that leaves the graph as it was": (
        "overwritten",
        {"forward": "(scores.detach() if late else usual).mul_(1)"},
    ),
    "an error that the script catches": (
        "overwritten",
        {
            "forward": "(scores.detach() if late else usual).mul_(1)",
            "backward": "with __import__('contextlib').suppress(RuntimeError): loss.backward()",
        },
    ),
    "a carried graph": ("freed", {"after": "usual = (scores if late else scores.detach()).mean(0)"}),
    "a value from long before": (
        "freed",
        {
            "before": "old = 0",
            "forward": "new = model.bias.square().sum(); old = new if step == 200 else old; "
            "loss = loss + (old if late else new)",
        },
    ),
    "one stale gradient in a graph of the same shape": (
        "stale",
        {
            "before": "old = 0",
            "forward": "new = model.bias * 2; loss = loss + (old if step == 330 else new).sum(); old = model.bias * 2",
        },
    ),
    "an error in the forward pass": ("numpy", {"forward": "(scores if late else usual).cpu().numpy()"}),
    "gradients that are no longer cleared": ("unzeroed", {"clear": "late or optimizer.zero_grad()"}),
    "gradients that are not zeroed for a while": (
        "unzeroed",
        {"clear": "330 <= step < 334 or optimizer.zero_grad(set_to_none=False)"},
    ),
    "gradients that are cleared before the step": (
        "dead",
        {"step": "late and optimizer.zero_grad(); optimizer.step()"},
    ),
    "losses that are kept now and then": ("kept", {"after": "kept.append(loss if late and step % 3 == 0 else 0)"}),
    "a NaN in the loss": ("not-finite", {"forward": "loss = loss * (float('nan') if step == 330 else 1)"}),
    "a NaN that never reaches the loss": (
        "not-finite",
        {"step": "table.weight.grad[1] = float('nan' if step == 330 else 0); optimizer.step()"},
    ),
    "a term without a graph": ("constant-term", {"forward": "loss = loss + model.bias.sum().item() if late else loss"}),
    "a rare term without a graph": (
        "constant-term",
        {"forward": "loss = loss + model.bias.sum().item() if late and step % 10 == 0 else loss"},
    ),
    "a layer in no optimizer": (
        "unstepped",
        {"before": "head = torch.nn.Linear(4, 1)", "forward": "loss = loss + head(scores).mean() if late else loss"},
    ),
    "a layer that is replaced": (
        "replaced",
        {
            "before": "net = torch.nn.Sequential(torch.nn.Linear(4, 1)); "
            "optimizer.add_param_group({'params': net.parameters()})",
            "forward": "loss = loss + net(scores).mean()",
            "after": "if step == 330: net[0] = torch.nn.Linear(4, 1)",
        },
    ),
    "a custom function": (
        "slope",
        {
            "before": "class Twice(torch.autograd.Function):\n"
            "    forward = staticmethod(lambda ctx, x: x * 2)\n"
            "    backward = staticmethod(lambda ctx, grad: grad * 3)",
            "forward": "loss = Twice.apply(loss) if late else loss",
        },
    ),
    "a sample": (
        "sampled",
        {
            "forward": "noisy = torch.distributions.Normal(scores, 1); "
            "loss = loss + (noisy.sample() if late else noisy.rsample()).mul(scores).mean()"
        },
    ),
}
HEALTHY = {
    "plain": {},
    "accumulating": {"clear": "step % 4 or optimizer.zero_grad()", "step": "step % 4 == 3 and optimizer.step()"},
    "a penalty now and then": {
        "forward": "loss = loss + torch.autograd.grad(loss, model.weight, create_graph=True)[0]"
        ".square().sum() if step % 8 == 0 else loss",
    },
    "clipped, and once of another shape": {
        "forward": "loss = loss.sqrt() if step == 300 else loss",
        "step": "torch.nn.utils.clip_grad_norm_(model.parameters(), 1); optimizer.step()",
    },
}


@pytest.fixture
def first_run(tmp_path, monkeypatch):
    share_servers()
    monkeypatch.setattr(snapshots, "LEAST_SHARE_SKIPPED", 0)

    def run(parts, least_gain):
        limits = {"after": 0, "share": 1e6, "spacing": 0, "room": 1 << 30, "least_gain": least_gain}
        monkeypatch.setattr(snapshots, "LIMITS", limits)
        (tmp_path / "train.py").write_text(SCRIPT.format(**{**PARTS, **parts}))
        with Sandbox(Job(("train.py",), tmp_path.resolve(), PYTHON), Access()) as sandbox:
            return Runner(sandbox, Options()).run(Program(Files({})), Plan())

    return run


def skimmed_steps(run):
    return int(run.stdout.split()[-1])


def evidence(run):
    return [
        (
            fault.symptom,
            fault.stack,
            fault.backward,
            dict(fault.counts),
            fault.suspects,
            fault.message.partition("Hint")[0],
            [
                (node.name, node.stack, node.time, node.serial, node.last_backward, node.failed)
                for node in fault.graph.nodes
            ],
        )
        for fault in run.faults
    ]


def signs(run):
    return [
        (sign.symptom, sign.stack, sign.suspects, [weight.name for weight in sign.weights]) for sign in suspects_of(run)
    ]


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_that_begins_while_the_run_skims_is_shown_in_full(first_run, name):
    symptom, parts = FAULTS[name]
    skimmed, whole = first_run(parts, 0), first_run(parts, 1e9)
    assert (skimmed_steps(skimmed) > 50, skimmed_steps(whole)) == (True, 0)
    assert symptom in [sign[0] for sign in signs(whole)]
    assert signs(skimmed) == signs(whole)
    assert evidence(skimmed) == evidence(whole)


@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_script_is_counted_alike(first_run, name):
    skimmed, whole = (first_run(HEALTHY[name], least_gain) for least_gain in (0, 1e9))
    assert skimmed_steps(skimmed) > 50
    assert (skimmed.ending, skimmed.counts, signs(skimmed)) == ("finished", whole.counts, [])
    ours, theirs = ([(loss.calls, loss.steps, loss.lost) for loss in run.tally.losses] for run in (skimmed, whole))
    assert ours == theirs


@pytest.mark.parametrize(
    "parts",
    [
        {"before": "torch.autograd.set_detect_anomaly(True)"},
        {"forward": "loss.register_hook(lambda grad: grad)"},
        {"before": "old = torch.ones(1, requires_grad=True) + 1", "forward": "loss = loss + old.sum()"},
        {"backward": "pass", "step": "optimizer.step(lambda: loss.backward())"},
    ],
    ids=["its own anomaly mode", "a hook on the loss", "an old node", "a closure"],
)
def test_what_could_hide_a_fault_is_not_skimmed(first_run, parts):
    run = first_run(parts, 0)
    assert (run.ending, skimmed_steps(run)) == ("finished", 0)


@pytest.mark.parametrize(
    "parts",
    [
        {
            "before": "model.weight.register_hook(lambda grad: grad * (1 + 1e-5 * os.urandom(1)[0]))",
            "forward": "if late: scores += 1",
        },
        {"before": "os.steps = 0", "forward": "os.steps += 1\n    if os.steps > 330: scores += 1"},
    ],
    ids=["noise", "state that no snapshot holds"],
)
def test_without_a_good_snapshot_the_fault_is_reached_from_step_0(first_run, parts):
    skimmed, whole = first_run(parts, 0), first_run(parts, 1e9)
    assert skimmed_steps(skimmed) > 50
    assert evidence(skimmed) == evidence(whole) != []


def test_an_error_that_does_not_come_again_is_still_reported(first_run):
    # Only the first run of the sandbox is in a folder of this name.
    once = "os.environ['_AUTOFIX_RUN'].endswith(os.sep + '0')"
    run = first_run({"forward": f"if late and {once}: scores += 1"}, 0)
    assert (run.fault.symptom, run.fault.backward, run.fault.stack[0].span.line) == ("overwritten", 330, 15)


def test_a_run_on_a_device_skims(first_run, monkeypatch):
    for name, value in environment(as_default=True).items():
        monkeypatch.setenv(name, value)
    test_a_fault_that_begins_while_the_run_skims_is_shown_in_full(first_run, "a carried graph")
