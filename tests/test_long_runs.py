"""Progress and the time limit."""

import re

import pytest

from autofix.engine import Session
from autofix.model.job import Job, Options
from tests.cases import PYTHON
from tests.servers import share_servers

TRAINING = """\
import itertools, time
import torch

model = torch.nn.Linear(2, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for step in {steps}:
    scores = model(torch.randn(4, 2)).tanh()
    {line}
    optimizer.zero_grad()
    scores.square().mean().backward()
    optimizer.step()
"""


def propose(folder, steps, line, timeout):
    share_servers()
    (folder / "train.py").write_text(TRAINING.format(steps=steps, line=line))
    shown = []
    with Session(Job(("train.py",), folder, PYTHON), Options(timeout=timeout), shown.append) as session:
        return session.propose(), shown


@pytest.mark.parametrize(
    ("line", "note"),
    [
        ("time.sleep(0.01)", r"still training after 4 s, with \d+ updates .* --timeout 40 reaches about update"),
        ("time.sleep(99 * (step == 3))", r"still running after 4 s, with 3 updates and no fault, but none in the last"),
    ],
)
def test_a_run_that_is_cut_off_shows_how_far_it_came_and_how_to_go_on(tmp_path, line, note):
    report, shown = propose(tmp_path, "itertools.count()", line, timeout=4)
    assert report.outcome == "not-reproduced"
    assert re.search(note, report.notes[0])
    assert re.fullmatch(r"Running the script \(update [\d,]+\)", shown[-1])


def test_a_fault_inside_the_time_limit_is_repaired_though_later_runs_take_longer(tmp_path):
    report, _ = propose(tmp_path, "range(8)", "time.sleep({0: 1.5, 6: 3}.get(step, 0)); scores += 1", timeout=4)
    assert report.findings[0].repairs[0].grade == "exact"
