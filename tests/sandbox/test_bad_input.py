"""Choosing an interpreter and a layer, and the errors for what cannot run."""

import subprocess
import sys
import venv
from pathlib import Path
from typing import get_args

import pytest

from autofix.model.job import Access, InputError, Job, Layer
from autofix.run.sandbox import LIMITS, ConsentNeeded, Sandbox, best_layer, find_python
from tests.sandbox.support import require, write

pytestmark = pytest.mark.usefixtures("own_server")

OURS = Path(sys.executable)


def make_environment(folder, with_torch):
    venv.create(folder, symlinks=True)
    if with_torch:
        (next(folder.rglob("site-packages")) / "torch.py").write_text("raise SystemExit('must not be imported')")
    return folder


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    return make_environment(tmp_path_factory.mktemp("bare"), with_torch=False)


@pytest.fixture(scope="module")
def equipped(tmp_path_factory):
    return make_environment(tmp_path_factory.mktemp("equipped"), with_torch=True)


@pytest.fixture
def project(tmp_path, monkeypatch):
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH"):
        monkeypatch.delenv(name, raising=False)
    write(tmp_path, {"train.py": "", "shell": "#!/bin/sh\necho broken >&2\n", "text": "not a program"})
    return tmp_path


def open_sandbox(project, command=("train.py",), python=OURS, **access):
    with Sandbox(Job(command, project, python), Access(**{"weak_consent": True, **access})) as sandbox:
        return sandbox.interpreter()


def test_the_interpreter_names_its_versions(project):
    code = "import importlib.metadata as m, platform; print(platform.python_version(), m.version('torch'))"
    python, torch = subprocess.check_output([OURS, "-c", code], text=True).split()
    interpreter = open_sandbox(project)
    assert (interpreter.path, interpreter.python_version) == (OURS, python)
    assert interpreter.torch_version.split("+")[0] == torch.split("+")[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"command": ("absent.py",)}, "no script absent.py"),
        ({"command": ("-m",)}, "-m MODULE"),
        ({"python": Path("/absent/python")}, "no interpreter at /absent/python.*--python"),
        ({"python": Path(__file__)}, "not executable"),
        ({"writable": (Path("absent"),)}, "--writable.*absent"),
    ],
)
def test_bad_input_is_named(project, options, message):
    with pytest.raises(InputError, match=message):
        open_sandbox(project, **options)


@pytest.mark.parametrize(("name", "message"), [("shell", r"\(broken\)"), ("text", "cannot be run")])
def test_a_program_that_is_not_python(project, name, message):
    (project / name).chmod(0o755)
    with pytest.raises(InputError, match=f"{message}.*--python"):
        open_sandbox(project, python=project / name)


def test_an_interpreter_without_torch(project, bare):
    with pytest.raises(InputError, match=f"torch cannot be imported in {bare}.*--python"):
        open_sandbox(project, python=bare / "bin/python")


def test_the_weakest_layer_needs_consent(project):
    with pytest.raises(ConsentNeeded, match="--allow-weak-sandbox"):
        open_sandbox(project, layer="redirect", weak_consent=False)


def test_every_layer_states_its_limits():
    assert tuple(LIMITS) == get_args(Layer)
    assert best_layer() in LIMITS


def test_where_namespaces_are_refused_the_next_layer_is_chosen(project):
    require("overlay")
    require("landlock")
    # The quota is that of a user namespace which the child makes for itself.
    code = """
        import os
        from autofix.model.job import Access, InputError
        from autofix.run.sandbox import _layers
        from autofix.guest.isolation import linux

        user = os.geteuid()
        linux.call("unshare", linux.CLONE_NEWUSER)
        for name, text in {"self/uid_map": f"{user} {user} 1", "sys/user/max_mnt_namespaces": "0"}.items():
            with open(f"/proc/{name}", "w") as file:
                file.write(text)
        try:
            _layers.choose_layer(Access(layer="overlay"))
        except InputError as error:
            print(_layers.best_layer(), error)
    """
    write(project, {"choose.py": code})
    printed = subprocess.check_output([OURS, project / "choose.py"], text=True)
    assert printed.startswith("landlock The sandbox layer `overlay` is not available here: the system refused it")


def test_python_may_be_named_by_path_folder_or_name(project, bare, monkeypatch):
    monkeypatch.setenv("PATH", str(bare / "bin"))
    assert {find_python(name) for name in (bare / "bin/python", bare, Path("python"))} == {bare / "bin/python"}
    with pytest.raises(InputError, match="not a Python environment"):
        find_python(project)


def test_the_active_environment_wins_only_if_it_has_torch(project, bare, equipped, monkeypatch):
    assert find_python(None) == OURS
    monkeypatch.setenv("VIRTUAL_ENV", str(bare))
    assert find_python(None) == OURS
    monkeypatch.setenv("CONDA_PREFIX", str(equipped))
    assert find_python(None) == equipped / "bin/python"


def test_without_torch_of_our_own_the_path_is_searched(bare, equipped):
    code = "from autofix.run.sandbox import find_python; print(find_python(None))"
    environment = {"PATH": str(equipped / "bin"), "PYTHONPATH": str(Path(__file__).parents[2])}
    printed = subprocess.check_output([bare / "bin/python", "-Bc", code], env=environment, text=True)
    assert printed.strip() == str(equipped / "bin/python")
