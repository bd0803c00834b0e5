"""These tests need real editors: run them with scripts/test-editors. Their names keep a plain `pytest` away."""

import os
import shutil
from pathlib import Path

import pytest

DEMO = Path(__file__).parents[2] / "autofix/demo/blend.py"


@pytest.fixture
def script(tmp_path):
    """A broken script, alone in its project."""
    (tmp_path / "thermometers").mkdir()
    file = tmp_path / "thermometers/blend.py"
    file.write_text(DEMO.read_text().partition("\n\n")[2])
    return file


@pytest.fixture
def repaired(script):
    line, loop = "weights = torch.softmax(trust, dim=0)\n", "for step in range(40):\n"
    assert line + loop in script.read_text()
    return script.read_text().replace(line + loop, f"{loop}    {line}")


@pytest.fixture
def environment(tmp_path):
    """Keeps the editors away from the settings of whoever runs the tests."""
    assert shutil.which("autofix"), "Run these tests with scripts/test-editors."
    folders = {f"XDG_{kind}_HOME": str(tmp_path / kind.lower()) for kind in ("CONFIG", "DATA", "STATE", "CACHE")}
    return {key: value for key, value in os.environ.items() if not key.startswith("VSCODE_")} | folders
