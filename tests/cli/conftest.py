import os
import pty
import select
import subprocess
import sys

import pytest

COMMAND = [sys.executable, "-m", "autofix"]
PATIENCE = 180


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """An empty working folder, with its own state folder and temporary folder beside it."""
    for name in ("project", "temporary"):
        (tmp_path / name).mkdir()
    for name in ("NO_COLOR", "FORCE_COLOR", "GITHUB_WORKSPACE", "VIRTUAL_ENV", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"


@pytest.fixture
def autofix():
    def run(*arguments, input="", stdout=subprocess.PIPE):
        done = subprocess.run(
            [*COMMAND, *arguments], input=input, stdout=stdout, stderr=subprocess.PIPE, text=True, timeout=PATIENCE
        )
        assert done.returncode != 70, done.stderr
        return done

    return run


class Terminal:
    """autofix on a pseudo-terminal."""

    def __init__(self, arguments):
        self._near, far = pty.openpty()
        self.process = subprocess.Popen([*COMMAND, *arguments], stdin=far, stdout=far, stderr=far)
        os.close(far)
        self._output = b""

    def wait_for(self, text):
        while text.encode() not in self._output:
            assert self._read(), f"{text!r} never came:\n{self.screen}"

    def answer(self, question, reply):
        self.wait_for(question)
        os.write(self._near, f"{reply}\n".encode())

    def finish(self):
        while self._read():
            pass
        return self.process.wait(PATIENCE)

    @property
    def screen(self):
        return self._output.decode(errors="replace")

    def close(self):
        self.process.terminate()
        self.finish()
        os.close(self._near)

    def _read(self):
        assert select.select([self._near], [], [], PATIENCE)[0], f"no more output after:\n{self.screen}"
        try:
            chunk = os.read(self._near, 65536)
        except OSError:  # Linux's way to say that the other side has closed
            chunk = b""
        self._output += chunk
        return chunk


@pytest.fixture
def terminal():
    started = []

    def start(*arguments):
        started.append(Terminal(arguments))
        return started[-1]

    yield start
    for each in started:
        each.close()
