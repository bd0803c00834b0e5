"""`verify --against`, in real repositories."""

import json
import subprocess
import sys

import pytest

from autofix.files.revision import read_revision
from autofix.model.job import ABSENT, Access, InputError, Job, Options
from autofix.notebook.session import open_session
from tests.cases import PYTHON

MODEL = """\
import torch
from torch import nn


def layer(inputs, outputs, seed):
    made = nn.Linear(inputs, outputs)
    made.weight.data = torch.randn(outputs, inputs, generator=torch.Generator().manual_seed(seed))
    nn.init.zeros_(made.bias)
    return made


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = layer(3, 3, 1)
        self.second = layer(3, 3, 2)
        self.register_buffer("average", torch.zeros(3))

    def forward(self, x):
        self.average = 0.9 * self.average + 0.1 * x.mean(0)
        y = self.second(self.first(x).tanh()).sigmoid()
        y = y + 1
        return y
"""
TRAIN = """\
import json
import torch
from model import Net

net = Net()
torch.manual_seed(0)
with open("config.json") as file:
    opt = torch.optim.SGD(net.parameters(), **json.load(file))
for step in range(40):
    loss = net(torch.randn(8, 3)).pow(2).mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
print(loss.item())
"""
FILES = {"model.py": MODEL, "train.py": TRAIN, "config.json": '{"lr": 0.1}\n'}
FIRST, SECOND = "        self.first = layer(3, 3, 1)\n", "        self.second = layer(3, 3, 2)\n"
RENAMED = MODEL.replace(FIRST + SECOND, SECOND + FIRST).replace("first", "body").replace("Net", "Model") + "Net = Model"
BROKEN = MODEL.replace("y = y + 1", "y += 1")


class Repository:
    """The project lies in a subfolder."""

    def __init__(self, root):
        self.root, self.folder = root, root / "my project"
        self.folder.mkdir()
        self.git("init")

    def git(self, *words):
        identity = ("-c", "user.name=tests", "-c", "user.email=tests@example.invalid", "-c", "commit.gpgsign=false")
        subprocess.run(["git", *identity, *words], cwd=self.root, check=True, capture_output=True)

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(exist_ok=True)
            (self.folder / name).unlink() if text is None else (self.folder / name).write_bytes(text.encode())

    def commit(self, files):
        self.write(files)
        self.git("add", "-A")
        self.git("commit", "-m", "a version")

    def verdict(self, script="train.py", **options):
        changes = read_revision("HEAD", self.folder, self.folder / script).changes
        job = Job((script,), self.folder, PYTHON, {change.path: change.before for change in changes})
        with open_session(job, Options(**options)) as session:
            return session.verify_against("HEAD", changes)

    def autofix(self, *words):
        command = [sys.executable, "-m", "autofix", "verify", *words]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, stdin=subprocess.DEVNULL)


@pytest.fixture
def repository(tmp_path):
    made = Repository(tmp_path.resolve())
    made.commit(FILES)
    return made


def words(verdict):
    return " ".join((*verdict.evidence, verdict.reason, *verdict.notes))


def train(old, new):
    assert old in TRAIN
    return {"train.py": TRAIN.replace(old, new)}


EDITS = {
    "nothing": ({}, "exact", "40 updates compared"),
    "renamed and reordered": ({"model.py": RENAMED}, "exact", "40 updates compared"),
    "rounding": (train(".pow(2).mean()", ".mul(0.7).pow(2).mean() / 0.49"), "sound", "up to rounding"),
    "printing": (train("loss.item()", "2 * loss.item()"), "exact", "Apart from what is learned, it would print"),
    "late": (
        train("loss.backward", "(loss * (1 + (step > 29))).backward"),
        "refused",
        "step 31 of `opt`: the gradient of `net.",
    ),
    "renamed buffer": ({"model.py": RENAMED.replace("0.9 *", "0.5 *")}, "refused", "`Net.average` would hold other"),
    "swapped": ({"model.py": MODEL.replace("second(self.first", "first(self.second")}, "refused", "at step 1"),
    "config": ({"config.json": '{"lr": 0.2}'}, "refused", "another learning rate"),
    "seed": (train("seed(0)", "seed(1)"), "refused", "different seeds"),
    "shorter": (train("range(40)", "range(30)"), "refused", "30 times, not 40"),
    "no training": (train("range(40):", "range(1):\n    loss = torch.ones(1)\nif 0:"), "refused", "0 times, not 40"),
    "deleted": ({"model.py": None}, "refused", "No module named 'model'"),
    "package": ({"model.py": None, "model/__init__.py": MODEL.replace("tanh", "sin")}, "refused", "at step 1"),
}


@pytest.mark.parametrize(("files", "grade", "said"), EDITS.values(), ids=EDITS)
def test_an_edit_of_a_healthy_revision(repository, files, grade, said):
    repository.write(files)
    verdict = repository.verdict()
    assert (verdict.grade, verdict.against) == (grade, "HEAD") and said in words(verdict), verdict


@pytest.mark.parametrize("is_writable", [False, True])
def test_an_added_file_is_hidden_from_the_revision_and_stays_on_disk(repository, is_writable):
    repository.commit(train("print(", "assert not __import__('os').path.exists('extra/new.txt')\nprint("))
    repository.commit({"extra/old.txt": ""})
    repository.write({"train.py": TRAIN, "extra/new.txt": "kept"})
    repository.git("add", "-A")
    access = Access(writable=(repository.folder / "extra",) * is_writable)
    assert repository.verdict(access=access).grade == "exact"
    assert (repository.folder / "extra/new.txt").read_text() == "kept"


def test_two_optimizers_may_be_built_in_another_order(repository):
    lines = [f"{name} = torch.optim.SGD(net.{name}.parameters(), lr=0.1)\n" for name in ("first", "second")]
    loop = "for step in range(5):\n    net.zero_grad()\n    net(torch.randn(8, 3)).sum().backward()\n"
    head, tail = "import torch\nfrom model import Net\nnet = Net()\n", loop + "    first.step()\n    second.step()\n"
    repository.commit({"train.py": head + "".join(lines) + tail})
    repository.write({"train.py": head + "".join(reversed(lines)) + tail})
    assert repository.verdict().grade == "exact"
    repository.write({"train.py": head + "".join(reversed(lines)).replace("0.1", "0.2", 1) + tail})
    assert "step 1 of `second` would have another learning rate" in repository.verdict().reason


def test_a_new_fault_is_shown_where_it_is_now(repository):
    repository.write({"model.py": "# one\n# two\n" + BROKEN})
    verdict = repository.verdict()
    (finding,) = verdict.findings
    assert (verdict.grade, finding.kind, finding.culprit.line) == ("refused", "inplace-operator", 24)
    assert verdict.sources[finding.culprit.file].startswith(b"# one")


@pytest.mark.parametrize(("line", "grade"), [("y = y + 1", "exact"), ("y = y + 2", "unchecked"), ("y += 1", "refused")])
def test_against_a_faulty_revision_the_edit_is_graded_as_a_patch(repository, line, grade):
    repository.commit({"model.py": BROKEN})
    repository.write({"model.py": MODEL.replace("y = y + 1", line)})
    verdict = repository.verdict()
    assert (verdict.grade, verdict.against, verdict.findings[0].kind) == (grade, "", "inplace-operator")


def test_an_endless_job_with_a_seed_from_the_clock_is_compared_in_part(repository):
    endless = TRAIN.replace("for step in range(40)", "while True").replace("(0)", "(__import__('time').time_ns())")
    repository.commit({"train.py": endless})
    repository.write({"model.py": RENAMED})
    for options, limit in (({"budget": 0.3}, "`--budget` was spent"), ({"steps": 7}, "call 7, where `--steps`")):
        verdict = repository.verdict(**options)
        assert verdict.grade == "sound" and limit in words(verdict), verdict


@pytest.mark.parametrize(
    ("files", "said"),
    [
        (train("print(", "print(1 / 0, "), "at HEAD, the script fails: ZeroDivisionError"),
        ({"train.py": "import torch"}, "no backward call"),
        (train("randn(8, 3)", "randn(8, 3) + __import__('secrets').randbelow(999) / 99"), "different numbers"),
    ],
    ids=["crash", "idle", "unrepeatable"],
)
def test_without_evidence_it_is_not_the_same(repository, files, said):
    repository.commit(files)
    repository.write({"model.py": RENAMED})
    verdict = repository.verdict()
    assert verdict.grade == "unchecked" and said in verdict.reason, verdict


def test_a_notebook(repository):
    def notebook(*cells):
        return {"nb.ipynb": json.dumps({"cells": [{"cell_type": "code", "source": cell} for cell in cells]})}

    repository.commit(notebook(MODEL, TRAIN.replace("from model import Net", "")))
    repository.write(notebook("x = 1", RENAMED, TRAIN.replace("from model import Net", "")))
    assert repository.verdict("nb.ipynb").grade == "exact"
    repository.write(notebook("x = 1", BROKEN, TRAIN.replace("from model import Net", "")))
    (finding,) = repository.verdict("nb.ipynb").findings
    assert (finding.culprit.cell, finding.culprit.line) == (2, 22)


def test_the_files_of_a_revision(repository):
    folder = repository.folder
    repository.git("config", "core.autocrlf", "true")
    repository.git("mv", folder / "train.py", folder / "main.py")
    untracked = {"new.py": "", "data/x.csv": "", "env/pyvenv.cfg": "", "env/lib.py": ""}
    repository.write({"model.py": MODEL.replace("\n", "\r\n"), "config.json": "{}\r\n", **untracked})
    revision = read_revision("HEAD", folder, folder / "main.py")
    found = {change.path.name: (change.before, change.after) for change in revision.changes}
    old_script = TRAIN.replace("\n", "\r\n").encode()
    assert found == {
        "config.json": (b'{"lr": 0.1}\r\n', b"{}\r\n"),
        "main.py": (old_script, TRAIN.encode()),
        "train.py": (old_script, ABSENT),
        "new.py": (ABSENT, b""),
    }
    assert revision.shared == (folder / "data",)
    with pytest.raises(InputError, match=r"HEAD has no new\.py"):
        read_revision("HEAD", folder, folder / "new.py")


def test_a_submodule_is_taken_at_its_recorded_commit(repository):
    (repository.folder / "vendor").mkdir()
    inner = Repository(repository.folder / "vendor")
    inner.commit({"layer.py": "old"})
    repository.commit({})
    inner.commit({"layer.py": "new"})
    (change,) = read_revision("HEAD", repository.folder).changes
    assert (change.path, change.before, change.after) == (inner.folder / "layer.py", b"old", b"new")


def test_bad_input_is_named(repository, tmp_path_factory, monkeypatch):
    for name in ("nonsense", "--output=x", "-", "", "HEAD~5", "HEAD..HEAD", "HEAD:my project/train.py"):
        with pytest.raises(InputError, match="There is no git revision"):
            read_revision(name, repository.folder)
    with pytest.raises(InputError, match="needs a git repository"):
        read_revision("HEAD", tmp_path_factory.mktemp("bare"))
    for options in ((), ("--patch", "x", "--against", "HEAD")):
        done = repository.autofix(*options, "train.py")
        assert done.returncode == 2 and "exactly one of" in done.stderr
    monkeypatch.setenv("PATH", "")
    with pytest.raises(InputError, match="needs git"):
        read_revision("HEAD", repository.folder)


def test_the_command(repository):
    repository.commit({"model.py": RENAMED})
    done = repository.autofix("--against", "HEAD~1", "--steps", "5", "train.py")
    assert done.returncode == 0 and "learns the same as HEAD~1" in done.stdout, done.stderr
    repository.write(train("loss.backward", "(loss * (1 + (step > 1))).backward"))
    done = repository.autofix("--against", "HEAD", "--format", "json", "train.py")
    verdict = json.loads(done.stdout)
    assert (done.returncode, verdict["grade"], verdict["against"], verdict["parts_at"]) == (3, "refused", "HEAD", 3)
    assert "by a factor of 2" in verdict["reason"]
