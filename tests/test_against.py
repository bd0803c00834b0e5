"""`verify --against`, in real repositories."""

import json
import os
import subprocess
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from autofix.files.revision import read_revision
from autofix.fronts.cli.app import app
from autofix.model.job import ABSENT, Access, InputError, Options
from autofix.notebook.session import open_session
from autofix.run.sandbox import job_for
from tests.cases import PYTHON
from tests.cli.programs import HEALTHY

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
        changes = read_revision("HEAD", self.folder, [self.folder / script]).changes
        job = replace(job_for([script], self.folder, PYTHON), unsaved={each.path: each.before for each in changes})
        with open_session(job, Options(**options)) as session:
            return session.verify_against("HEAD", changes)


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


def before_step(line):
    return train("opt.step()", f"{line}\n    opt.step()")


def rounded(factor):
    return train(".pow(2).mean()", f".mul(0.7).pow(2).mean() / 0.49\n    loss = loss * ({factor})")


EDITS = {
    "nothing": ({}, "exact", "40 updates compared"),
    "renamed and reordered": ({"model.py": RENAMED}, "exact", "40 updates compared"),
    "rounding": (rounded("1"), "sound", "up to rounding"),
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
    "no training": (train("range(40):", "range(1):\n    loss = torch.ones(1)\nif 0:"), "refused", "does not train"),
    "last update": (before_step("net.first.weight.grad *= step < 39"), "refused", "step 40"),
    "after the loop": (train("print(", "net.first.weight.data.clamp_(-1, 1)\nprint("), "refused", "`Linear.weight`"),
    "optimizer": (train("SGD", "Adam"), "refused", "another optimizer"),
    "momentum": ({"config.json": '{"lr": 0.1, "momentum": 0.01}'}, "refused", "other options"),
    "idle option": ({"config.json": '{"lr": 0.1, "momentum": 0.0}'}, "exact", "40 updates"),
    "schedule": (before_step("opt.param_groups[0]['lr'] *= 1 - 0.01 * (step > 37)"), "refused", "step 39 of `opt`"),
    "start": ({"model.py": MODEL.replace("zeros_(made.bias", "constant_(made.bias, 1e-3")}, "refused", "starts from"),
    "data order": (train("randn(8, 3)", "randn(3, 8).T"), "refused", "at step 1"),
    "clipping": (before_step("torch.nn.utils.clip_grad_norm_(net.parameters(), 0.3)"), "refused", "by a factor"),
    "faint term": (train(".mean()", ".mean() + 2e-6 * net.first.weight.pow(2).sum()"), "unchecked", "or the edit"),
    "late, behind rounding": (rounded("1.02 if step > 29 else 1"), "refused", "step 31"),
    "once, behind rounding": (rounded("1.01 if step == 29 else 1"), "unchecked", "step 30"),
    "when learned, behind rounding": (rounded("1.005 if net.second.bias.sum() < -1 else 1"), "unchecked", "too sudden"),
    "no seed": (train("torch.manual_seed(0)\n", ""), "refused", "different seeds"),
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
    repository.commit({"train.py": HEALTHY + "assert not __import__('os').path.exists('extra/new.txt')\n"})
    repository.commit({"extra/old.txt": ""})
    repository.write({"train.py": HEALTHY, "extra/new.txt": "kept"})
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


@pytest.mark.parametrize(
    "text",
    [
        HEALTHY + "import numpy\nnumpy.savez('average.npz', numpy.ones(2) * 0.25)\n",
        "import torch\nw = torch.ones(1, requires_grad=True)\nprint(w - 0.25 * torch.autograd.grad(w, w)[0])\n",
    ],
    ids=["arrays", "rebound"],
)
def test_what_is_learned_outside_optimizers_and_modules_shows_in_the_output(repository, text):
    repository.commit({"train.py": text})
    repository.write({"train.py": text.replace("0.25", "0.5")})
    verdict = repository.verdict()
    assert (verdict.grade, "part of what it learns" in verdict.reason) == ("unchecked", True)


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
    verdict = repository.verdict(steps=7)
    assert verdict.grade == "sound" and "after update 7 was compared" in words(verdict), verdict
    repository.commit({"train.py": TRAIN + "__import__('time').sleep(600)\n"})
    verdict = repository.verdict(timeout=1)
    assert verdict.grade == "unchecked" and "`--timeout`" in verdict.reason, verdict


def test_a_long_job_is_compared_to_its_end_whatever_the_budget(repository):
    long = TRAIN.replace("range(40)", "range(600)")
    repository.commit({"train.py": long})
    repository.write({"train.py": long.replace("loss.backward", "(loss * (1 + 0.01 * (step == 597))).backward")})
    verdict = repository.verdict(budget=0.001)
    assert (verdict.grade, verdict.parts_at) == ("refused", 598), verdict


def test_an_average_that_is_only_saved_counts(repository):
    averaged = TRAIN.replace("for step", "mean = 0\nfor step") + "torch.save([mean], 'm.pt')\n"
    averaged = averaged.replace("opt.step()", "opt.step()\n    mean = 0.9 * mean + net.first.weight.detach()")
    repository.commit({"train.py": averaged})
    repository.write({"train.py": averaged.replace("0.9 *", "0.8 *")})
    assert repository.verdict().reason == "other values would be saved to `m.pt`"


def test_parameter_groups_may_be_listed_in_another_order(repository):
    groups = ["dict(params=net.first.parameters(), lr=0.2)", "dict(params=net.second.parameters(), momentum=0.5)"]
    repository.commit(train("net.parameters()", f"[{', '.join(groups)}]"))
    repository.write(train("net.parameters()", f"[{', '.join(reversed(groups))}]"))
    assert repository.verdict().grade == "exact"
    swapped = ", ".join(groups).replace("first", "other").replace("second", "first").replace("other", "second")
    repository.write(train("net.parameters()", f"[{swapped}]"))
    assert repository.verdict().grade == "refused"


@pytest.mark.parametrize("noise", [1e-7, 1e-3])
def test_under_noise_a_refactoring_passes_and_a_small_change_does_not(repository, noise):
    drawn = f"1 + {noise} * (__import__('secrets').randbelow(2001) / 1000 - 1)"
    hooks = f"for each in net.parameters():\n    each.register_hook(lambda gradient: gradient * ({drawn}))\n"
    noisy = TRAIN.replace("for step", hooks + "for step").replace("SGD", "Adam")
    repository.commit({"train.py": noisy})
    repository.write({"model.py": RENAMED})
    verdict = repository.verdict()
    assert verdict.grade == "sound" and "as closely as two runs" in words(verdict), verdict
    repository.write({"train.py": noisy.replace("loss.backward", "(loss * (1 + 0.02 * (step > 30))).backward")})
    verdict = repository.verdict()
    assert (verdict.grade, verdict.parts_at) == ("refused", 32), verdict


def test_under_noise_a_change_that_acts_only_on_learned_weights_does_not_pass(repository):
    drawn = "1 + (__import__('secrets').randbelow(2001) / 1000 - 1) / 200"
    noisy = TRAIN.replace("loss.backward", f"(loss * ({drawn})).backward")
    repository.commit({"train.py": noisy})
    repository.write({"train.py": noisy.replace("(loss *", "(loss * (1.15 if net.second.bias.sum() < -1 else 1) *")})
    verdict = repository.verdict()
    assert verdict.grade == "unchecked" and "differ in size" in verdict.reason, verdict


def test_every_process_is_compared(repository):
    body = "".join(f"    {line}\n" for line in TRAIN.splitlines())
    forking = f"import multiprocessing\ndef fit(last):\n{body}for last in (False, True):\n"
    forking += "    worker = multiprocessing.get_context('fork').Process(target=fit, args=(last,))\n"
    forking += "    worker.start()\n    worker.join()\n"
    repository.commit({"train.py": forking})
    assert repository.verdict().grade == "exact"
    repository.write({"train.py": forking.replace("print(loss.item())", "net.average += last")})
    assert repository.verdict().reason == "process 2: in the end, `Net.average` would hold other values"


@pytest.mark.setups
def test_every_training_of_a_shell_script_is_compared(repository):
    script = HEALTHY.replace("0.1", "float(__import__('sys').argv[1])")
    repository.commit({"fit.py": script, "run.sh": "python fit.py 0.1\npython fit.py 0.2\n"})
    repository.write({"run.sh": "python fit.py 0.1\npython fit.py 0.3\n"})
    verdict = repository.verdict("run.sh")
    if verdict.sandbox == "overlay":
        assert (verdict.grade, verdict.reason[:10], verdict.parts_at) == ("refused", "training 2", 1), verdict
    else:
        assert (verdict.grade, "only Python sees" in verdict.reason) == ("unchecked", True), verdict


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
    revision = read_revision("HEAD", folder, [folder / "main.py"])
    found = {change.path.name: (change.before, change.after) for change in revision.changes}
    old_script = TRAIN.replace("\n", "\r\n").encode()
    assert found == {
        "config.json": (b'{"lr": 0.1}\r\n', b"{}\r\n"),
        "main.py": (old_script, TRAIN.encode()),
        "train.py": (old_script, ABSENT),
        "new.py": (ABSENT, b""),
    }
    assert revision.untracked.data == (folder / "data/x.csv",)


def test_no_edit_hides_from_git_and_the_index_is_left_alone(repository):
    folder, index = repository.folder, repository.root / ".git/index"
    (folder / "link").symlink_to("model.py")
    repository.commit({".gitignore": "local*\n"})
    repository.git("update-index", "--skip-worktree", folder / "config.json")
    repository.write({"config.json": "{}", "local.yaml": "", "local.py": "", "local.bin": "", "train.py": TRAIN})
    for name in ("train.py", "link"):
        os.utime(folder / name, (1, 1), follow_symlinks=False)
    before = index.read_bytes()
    changes = read_revision("HEAD", folder, shared=[folder / "local.py"]).changes
    assert [change.path.name for change in changes] == ["config.json", "local.yaml"]
    assert index.read_bytes() == before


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
    monkeypatch.chdir(repository.folder)
    repository.write({"new.py": ""})
    for given, said in {
        "train.py": "exactly one of",
        "--patch x --against HEAD train.py": "exactly one of",
        "--patch x --steps 3 train.py": "go with --against",
        "--against HEAD --share gone train.py": "gone is not one",
        "--against HEAD python new.py": "HEAD has no new.py",
    }.items():
        with pytest.raises(InputError, match=said):
            CliRunner().invoke(app, ["verify", *given.split()], catch_exceptions=False)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(InputError, match="needs git"):
        read_revision("HEAD", repository.folder)


def test_the_command(repository, monkeypatch):
    monkeypatch.chdir(repository.folder)

    def verify(*words):
        done = CliRunner().invoke(app, ["verify", "--python", str(PYTHON), "--against", *words], catch_exceptions=False)
        return done.exit_code, " ".join(done.stdout.split())

    optional = "if __import__('os').path.exists('halve'):\n    opt.param_groups[0]['lr'] /= 2\nfor step"
    repository.commit({**train("for step", optional), "pyproject.toml": "[tool.autofix]\nsteps = 1\n"})
    repository.commit({"model.py": RENAMED})
    code, said = verify("HEAD~1", "python", "train.py")
    assert code == 0 and "learns the same as HEAD~1." in said and "40 updates" in said

    repository.write({"halve": ""})
    code, said = verify("HEAD", "train.py")
    assert code == 3 and "another learning rate" in said and "which git does not hold: halve" in said
    code, said = verify("HEAD", "--share", "halve", "--steps", "5", "train.py")
    assert code == 0 and "No file differs from HEAD" in said and "5 updates" in said

    reading = TRAIN + "open('data.csv')\n"
    repository.commit({"halve": None, "train.py": reading})
    doubled = reading.replace("loss.backward", "(loss * (1 + (step > 1))).backward")
    repository.write({"data.csv": "", "train.py": doubled})
    code, said = verify("HEAD", "--format", "json", "train.py")
    verdict = json.loads(said)
    assert (code, verdict["grade"], verdict["against"], verdict["parts_at"]) == (3, "refused", "HEAD", 3)
    assert "by a factor of 2" in verdict["reason"] and "as they are now: data.csv" in verdict["notes"][0]
