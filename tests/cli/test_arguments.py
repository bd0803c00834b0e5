import re
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

from autofix.fronts.cli.app import app
from autofix.fronts.cli.parsing import TYPED_OPTIONS
from autofix.model.job import InputError


def parsed(line):
    name, *arguments = line.split()
    return get_command(app).commands[name].make_context(name, arguments)


def settings(folder, text):
    (folder / "pyproject.toml").write_text(f"[tool.autofix]\n{text}\n")


@pytest.mark.parametrize(
    ("line", "ours", "command"),
    [
        ("train.py --format table -m x --help", [], "train.py --format table -m x --help"),
        ("--timeout 5 -m pkg.train --timeout 9", [["--timeout", "5"]], "-m pkg.train --timeout 9"),
        ("--timeout=5 --yes train.py -- a", [["--timeout=5"], ["--yes"]], "train.py -- a"),
        ("-y -mpytest -x", [["-y"]], "-m pytest -x"),
        ("--python -mine train.py", [["--python", "-mine"]], "train.py"),
        ("--yes -- train.py", [["--yes"]], "train.py"),
    ],
)
def test_our_options_end_at_the_script(line, ours, command):
    context = parsed(f"apply {line}")
    assert (context.meta[TYPED_OPTIONS], list(context.params["command"])) == (ours, command.split())


def test_settings_come_from_above_and_flags_win(project):
    settings(project.parent, 'timeout = 5\nbudget = 2.5\nallow-network = true\nwritable = ["out"]\npython = "env/py"')
    values = parsed("propose --budget 7 --no-network train.py").params
    assert (values["timeout"], values["budget"], values["allow_network"]) == (5, 7, False)
    assert [Path(folder) for folder in values["writable"]] == [project.parent / "out"]
    assert Path(values["python"]) == project.parent / "env" / "py"


def test_only_the_nearest_pyproject_counts(project):
    settings(project.parent, "timeout = 5")
    (project / "pyproject.toml").write_text("[project]\nname = 'inner'\n")
    assert parsed("propose train.py").params["timeout"] == 600


def test_the_steps_setting_is_for_check_alone(project):
    settings(project, "steps = 7")
    assert parsed("check train.py").params["steps"] == 7
    assert parsed("apply train.py").params["stop_after"] is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("detach_style = 'data'", "Did you mean `detach-style`"),
        ("yes = true", "no setting `yes`"),
        ("timeout = '5'", "`timeout` .* seconds"),
        ("timeout = true", "`timeout` .* seconds"),
        ("budget = nan", "`budget` .* seconds"),
        ("steps = 1.5", "whole number"),
        ("format = ['json']", 'one of "text"'),
        ("writable = 'out'", "list of paths"),
        ("allow-network = 'no'", "true or false"),
        ("timeout = ", "Cannot read the settings"),
    ],
)
def test_a_bad_setting_is_named_with_its_file(project, text, message):
    settings(project, text)
    with pytest.raises(InputError, match=message) as raised:
        parsed("propose train.py")
    assert str(project / "pyproject.toml") in str(raised.value)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("propose --timeout 0 train.py", "--timeout"),
        ("propose --budget inf train.py", "--budget"),
        ("propose --pick first train.py", "FINDING:REPAIR"),
        ("propose --epochs 3 train.py", "--epochs"),
        ("verify train.py", "--patch"),
        ("undo", "no apply to undo"),
    ],
)
def test_bad_usage_exits_with_2(autofix, line, message):
    done = autofix(*line.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


@pytest.mark.parametrize("line", ["--help", "apply --help"])
def test_help_imports_nothing_heavy(line):
    command = [sys.executable, "-X", "importtime", "-m", "autofix", *line.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {row.rpartition("|")[2].strip() for row in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "libcst", "rich", "autofix.engine", "autofix.run.sandbox"}


def test_every_command_and_flag_is_documented():
    manual = (Path(__file__).parents[2] / "docs" / "cli.md").read_text()
    commands = get_command(app).commands
    flags = {flag for command in commands.values() for each in command.params for flag in each.opts if "--" in flag}
    assert flags <= set(re.findall(r"--[a-z-]+", manual))
    assert commands.keys() <= set(re.findall(r"autofix ([a-z]+)", manual))
