import pytest

from autofix.run.sandbox import _launchers, _sandbox


@pytest.fixture(autouse=True)
def fresh_interpreters(monkeypatch):
    """On Linux too, runs start as they do on the other systems."""
    monkeypatch.setattr(_sandbox, "_LAUNCHER", _launchers.FreshLauncher)
