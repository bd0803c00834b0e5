"""Installs the project as a user would, away from the checkout. pip fetches the dependencies."""

import os
import shutil
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def run(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(source):
    run(sys.executable, "-m", "build", "--no-isolation", source)  # by way of the source distribution
    (built,) = (source / "dist").glob("*.whl")
    return built


def git_url(source):
    run("git", "init", cwd=source)
    run("git", "add", ".", cwd=source)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false")
    run("git", *identity, "commit", "-m", "test", cwd=source)
    return f"git+{source.as_uri()}"


@pytest.fixture
def source(tmp_path):
    copy = tmp_path / "source"
    for folder in ("autofix", "transforms"):
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / file, copy)
    return copy


def test_the_demo_works_once_installed(source, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    venv.create(tmp_path / "venv", symlinks=True)
    scripts = tmp_path / "venv" / "bin"
    run(sys.executable, "-m", "pip", "--python", scripts / "python", "install", "--no-compile", git_url(source))
    with zipfile.ZipFile(wheel(source)) as built:
        in_wheel = {name: built.read(name) for name in built.namelist() if ".dist-info/" not in name}
    shutil.rmtree(source)

    (packages,) = (tmp_path / "venv").glob("lib/*/site-packages")
    assert not {"torch", "transforms", "tests", "corpus"} & set(os.listdir(packages))
    installed = (path for path in packages.glob("autofix*/**/*") if path.is_file())
    assert in_wheel == {path.relative_to(packages).as_posix(): path.read_bytes() for path in installed}
    assert run(scripts / "torch-autofix", "--version") == run(
        scripts / "python", "-m", "autofix", "--version", cwd=tmp_path
    )
    shown = run(scripts / "autofix", "demo", "--python", sys.executable, cwd=tmp_path)
    assert "+    weights = torch.softmax(trust, dim=0)" in shown
    assert "Repaired a temporary copy" in shown
