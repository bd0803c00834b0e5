import functools
import importlib.util
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import textwrap
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

import autofix
from autofix.model.job import Access, InputError, Job
from autofix.run.sandbox import Exit, Sandbox
from autofix.run.sandbox._layers import choose_layer

LAYERS = ("overlay", "landlock", "redirect")
NOBODY, SECONDARY_GROUP = 65534, 4242
PATIENCE = 120
PYTHON = Path(os.environ.get("AUTOFIX_TEST_PYTHON", sys.executable))

HOISTED = """
import os, sys, torch
trust = torch.zeros(4, requires_grad=True)
optimizer = torch.optim.SGD([trust], lr=0.1)
weights = torch.softmax(trust, dim=0)
for step in %s:
    loss = (weights * torch.arange(4)).sum()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
"""


def require(layer):
    try:
        choose_layer(Access(layer=layer, weak_consent=True))
    except InputError as error:
        pytest.skip(str(error))


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text))


def sandbox_for(project, *command, layer=None, unsaved=None, input=None, **access):
    if layer:
        require(layer)
    return Sandbox(
        Job(command, project, PYTHON, unsaved or {}, input), Access(layer=layer, weak_consent=True, **access)
    )


def run(sandbox, sources=None):
    process = sandbox.start({path: textwrap.dedent(text).encode() for path, text in (sources or {}).items()}, {})
    try:
        return process.wait(PATIENCE) or process.stop()
    finally:
        process.close()


def autofix_command(project, *arguments, prelude="", **options):
    """The command line, in a process that runs `prelude` first."""
    code = f"{textwrap.dedent(prelude)}\nfrom autofix.fronts.cli import main\nmain()"
    options = {"stdin": subprocess.DEVNULL, **options} if "input" not in options else options
    variables = {**os.environ, "XDG_STATE_HOME": str(project / "state"), "VIRTUAL_ENV": "", "CONDA_PREFIX": ""}
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.run(
        command, cwd=project, env=variables, capture_output=True, text=True, timeout=PATIENCE, **options
    )


def plain_python(folder, *command):
    options = {"env": {**os.environ, "PYTHONDONTWRITEBYTECODE": "1"}, "stdin": subprocess.DEVNULL}
    return subprocess.run([PYTHON, *command], cwd=folder, capture_output=True, text=True, **options)


def succeeds(exit):
    assert exit.status == 0, exit.stderr
    return exit.stdout


def snapshot(folder):
    return {
        path: (path.lstat().st_mode, path.lstat().st_mtime_ns, path.is_file() and path.read_bytes())
        for path in folder.rglob("*")
    }


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def processes_in(folder):
    """The ids of the processes that work in this folder, in whatever namespace."""
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if os.readlink(entry / "cwd") == str(folder):
                found.append(int(entry.name))
    return found


def _search_path():
    packages = (autofix.__file__, importlib.util.find_spec("torch").origin)
    return os.pathsep.join([*(str(Path(file).parents[1]) for file in packages), sysconfig.get_path("purelib")])


@functools.cache
def _python_for_nobody():
    """Ours may lie in root's home folder. The system's can borrow its packages if it is the same version."""
    check = "import autofix.run.sandbox, importlib.util as u; assert u.find_spec('torch')"
    for python in (sys.executable, f"/usr/bin/python3.{sys.version_info.minor}"):
        with suppress(OSError, subprocess.CalledProcessError):
            options = {"user": NOBODY, "group": NOBODY, "extra_groups": [], "env": {"PYTHONPATH": _search_path()}}
            subprocess.run([python, "-Bc", check], cwd="/", check=True, capture_output=True, **options)
            return python
    pytest.skip("no interpreter with torch is readable to another user")


class Host:
    """A project under /tmp, and a host process that runs scripts in it."""

    def __init__(self, top, layer, as_nobody, mounted):
        self.top, self.layer, self.as_nobody, self.mounted = top, layer, as_nobody, mounted
        self.project, self.writable, self.temporary = top / "guarded/project", top / "writable", top / "tmp"
        self.guarded = self.project.parent
        data = "../volume" if mounted else "data"
        files = ("old.txt", "doomed.txt", "moved.txt", "model.pt", "runs/a/log.txt", "cache/x.txt", f"{data}/set.txt")
        write(self.project, {"train.py": "", "helper.py": "VALUE = 1\n", **dict.fromkeys(files, "real")})
        (self.project / "link.txt").symlink_to("old.txt")
        for folder in (self.project / "data", self.writable, self.temporary):
            folder.mkdir(exist_ok=True)
        if as_nobody:
            self._share_with_group()
        python = _python_for_nobody() if as_nobody else sys.executable
        settings = {
            "project": str(self.project),
            "layer": layer,
            "writable": str(self.writable),
            "mount": mounted and str(self.guarded / "volume"),
            "user": as_nobody and (NOBODY, NOBODY, SECONDARY_GROUP),
            "python": python,
            "traced": os.environ.get("AUTOFIX_TEST_PYTHON", python),
        }
        borrowed = {} if python == sys.executable else {"PYTHONPATH": _search_path()}
        self.process = subprocess.Popen(
            [sys.executable, Path(__file__).with_name("host.py"), "enter", json.dumps(settings)],
            env={**os.environ, **borrowed, "TMPDIR": str(self.temporary)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=top,
            text=True,
        )

    def _share_with_group(self):
        """As on a shared server: below root's folders, and of a group that is not the user's first."""
        self.top.chmod(0o755)
        for path in self.top.rglob("*"):
            if path != self.guarded:
                os.lchown(path, NOBODY, NOBODY if path == self.temporary else SECONDARY_GROUP)

    def send(self, script, **modules):
        sources = {"train.py": script, **{f"{name}.py": text for name, text in modules.items()}}
        print(json.dumps({name: textwrap.dedent(text) for name, text in sources.items()}), file=self.process.stdin)
        self.process.stdin.flush()

    def run(self, script, **modules):
        """Also asserts that the project stays as it was."""
        before = snapshot(self.guarded)
        self.send(script, **modules)
        exit = Exit(**json.loads(self.process.stdout.readline()))
        assert snapshot(self.guarded) == before
        return exit


@contextmanager
def hosting(layer, as_nobody=False, mounted=False):
    require(layer)
    if mounted:
        require("overlay")
    if as_nobody and os.geteuid():
        pytest.skip("only root can change user; the other cases ran without root")
    if as_nobody and "AUTOFIX_TEST_PYTHON" in os.environ:
        pytest.skip("the other user borrows our packages, which would hide that interpreter's")
    top = Path(tempfile.mkdtemp(dir="/tmp")).resolve()
    try:
        host = Host(top, layer, as_nobody, mounted)
        with host.process:
            yield host
    finally:
        shutil.rmtree(top)
