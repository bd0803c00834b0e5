"""`pytest --autofix`"""

import sys

from tests.traces.support import run

SUITE = """\
import pytest, torch

class TestModel:
    @pytest.mark.parametrize("shift", [0, 1], ids=["fine", "a b::c[é]"])
    def test_gradient(self, shift):
        y = torch.ones(3, requires_grad=True).sigmoid()
        if shift:
            y += shift
        y.sum().backward()

def test_other():
    raise ValueError("`names` cannot be empty")

def test_expected():
    with pytest.raises(RuntimeError):
        torch.ones(1).backward()
"""
LISTS_IMPORTS = """\
import sys
def test_it():
    raise ValueError(sorted(name for name in sys.modules if name.startswith(("torch", "autofix"))))
"""


def pytest_in(folder, *options):
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "autofix", *options]
    return run(command, folder, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")


def test_only_a_gradient_fault_gets_its_culprit_and_diff(tmp_path):
    (tmp_path / "test_model.py").write_text(SUITE, "utf-8")
    done = pytest_in(tmp_path, "--autofix", "-p", "xdist", "-n1")
    (section,) = done.stdout.split("- autofix -")[1:]
    assert done.returncode == 1
    assert "inplace-operator: `y += shift`" in section
    assert "+            y = y + shift" in section
    assert "2 failed, 2 passed" in done.stdout
    assert (tmp_path / "test_model.py").read_text("utf-8") == SUITE


def test_without_such_a_fault_the_flag_changes_and_imports_nothing(tmp_path):
    (tmp_path / "test_plain.py").write_text(LISTS_IMPORTS)
    plain, flagged = pytest_in(tmp_path), pytest_in(tmp_path, "--autofix")
    assert plain.returncode == flagged.returncode == 1
    assert plain.stdout.splitlines()[:-1] == flagged.stdout.splitlines()[:-1]
    assert "['autofix', 'autofix.fronts', 'autofix.fronts.pytest_plugin']" in plain.stdout
