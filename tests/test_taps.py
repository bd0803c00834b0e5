"""Taps record a program's dataflow, and change nothing that it computes."""

import shutil
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import pytest

from autofix.flow.evidence import Evidence
from autofix.model.job import Access, Job, Options
from autofix.model.plan import Plan
from autofix.model.program import Files, Program
from autofix.run.runner import Runner
from autofix.run.sandbox import Sandbox
from tests.cases import CORPUS, PYTHON, Case
from tests.test_cases import skip_unless_runnable

MEASURED = Plan(measure=True)
TAPPED = replace(MEASURED, taps=tuple(range(12)))
HEALTHY = sorted([*(CORPUS / "healthy").glob("*/"), *(CORPUS / "cases").glob("healthy-*/program")])
SYNTAX = '''\
"""Doc."""
from __future__ import annotations
import asyncio, dataclasses, sys, threading, weakref
import torch

@dataclasses.dataclass
class Box:
    """Doc."""
    size: int = 2
    def __post_init__(self):
        self.__hidden = [size for size in range(self.size)]

class Layer(torch.nn.Linear):
    def __init__(self):
        super().__init__(2, 2)

def numbers():
    try:
        yield from (n * n for n in range(3))
    finally:
        print("closed")

async def later(x):
    await asyncio.sleep(0)
    return x

def counter():
    count = 0
    def bump(by=1, *rest, **named):
        nonlocal count
        count += by
        return count, sys._getframe().f_lineno, sorted(locals())
    return bump

def train():
    for _ in range(3):
        out = net(torch.randn(3, 2))[:, 0:1, ...]
        alive.append(weakref.ref(out))
        opt.zero_grad()
        out.sum().backward()
        opt.step()

net, alive = Layer(), []
opt = torch.optim.SGD(net.parameters(), lr=0.1)
threads = [threading.Thread(target=train), threading.Thread(target=lambda: [sum(range(9)) for _ in range(999)])]
[thread.start() for thread in threads], [thread.join() for thread in threads]
first, *rest = numbers()
while (first := first + 1) < 3:
    continue
else:
    del rest[0]
print(__doc__, Box.__doc__, vars(Box()), Box.__annotations__, f"{first!r:>{first}}", rest, counter()(2))
print(asyncio.run(later(1)), eval("first"), [ref() is None for ref in alive])
'''


def runs(folder, command, *plans):
    with Sandbox(Job(tuple(command), folder, PYTHON), Access()) as sandbox:
        runner, program = Runner(sandbox, Options()), Program(Files({}))
        return [runner.run(program, plan) for plan in plans]


@contextmanager
def evidence_of(folder, command):
    with Sandbox(Job(tuple(command), folder, PYTHON), Access()) as sandbox:
        run = partial(Runner(sandbox, Options()).run, Program(Files({})))
        yield Evidence(run(Plan()), run(Plan()).fault, run)


def assert_same(plain, tapped):
    assert (tapped.ending, tapped.stdout) == (plain.ending, plain.stdout), tapped.stderr
    assert [(one.gradients, one.values) for one in tapped.updates] == [
        (one.gradients, one.values) for one in plain.updates
    ]
    assert plain.backward_count
    assert any(use.value.nodes for event in tapped.flow.events for use in event.uses)


@pytest.mark.parametrize("folder", HEALTHY, ids=lambda folder: folder.relative_to(CORPUS).parts[1])
def test_a_healthy_program_computes_the_same(folder, tmp_path):
    command = Case(folder.parent).spec["run"] if folder.name == "program" else ["train.py"]
    assert_same(*runs(shutil.copytree(folder, tmp_path / "program"), command, MEASURED, TAPPED))


def test_every_kind_of_syntax_and_threads_give_the_same_and_no_tensor_is_kept(tmp_path):
    (tmp_path / "train.py").write_text(SYNTAX)
    plain, tapped = runs(tmp_path, ["train.py"], MEASURED, TAPPED)
    assert "[True, True, True]" in plain.stdout, plain.stderr
    assert_same(plain, tapped)


@pytest.mark.parametrize("name", ["setup-compile-recsys", "setup-late-pricing", "setup-thread-telemetry"])
def test_the_tapped_run_of_a_fault_agrees_with_the_untapped(name, tmp_path):
    case = Case(CORPUS / "cases" / name)
    skip_unless_runnable(case)
    folder = shutil.copytree(case.folder / "program", tmp_path / "program")
    with evidence_of(folder, case.spec["run"]) as evidence:
        assert evidence.failing_event.span.line == evidence.fault.stack[-1].span.line
        plain, tapped = (
            run.backwards[evidence.fault.backward] for run in (evidence.survey, evidence.rerun(evidence.tapped_plan))
        )
    assert tapped.gradient == pytest.approx(plain.gradient, rel=1e-9)


def test_a_script_that_taps_disturb_is_repaired_without_them(bench):
    session = bench.write(
        "import torch\nnet = torch.nn.Linear(2, 2)\nopt = torch.optim.SGD(net.parameters(), lr=0.001)\n"
        "scale = len((lambda: net(net)).__code__.co_code)\nweight = net.weight.exp()\n"
        "for _ in range(3):\n    opt.zero_grad()\n    (weight * scale).sum().backward()\n    opt.step()\n"
    )
    with evidence_of(bench.folder, ["entry.py"]) as evidence:
        assert not evidence.flow
    assert [repair.title for repair in session.propose().findings[0].repairs] == ["compute line 5 in the loop"]
