"""Where a script can mean two things, nothing is written until the user says which."""

import json
import shlex

import pytest

from tests.cli.test_commands import MANY_LOSSES


@pytest.fixture
def script(project):
    (project / "my train.py").write_text(MANY_LOSSES)
    return project / "my train.py"


def test_yes_is_no_answer_and_the_report_gives_the_command_for_each(autofix, script):
    done = autofix("apply", "--yes", "--format", "json", script.name)
    report = json.loads(done.stdout)
    (finding,) = report["findings"]
    assert (done.returncode, report["outcome"], finding["picked"], report["diff"]) == (3, "undecided", None, "")
    assert script.read_text() == MANY_LOSSES
    assert finding["question"].endswith("?")
    assert "differs" in finding["difference"]
    assert all(repair["choice"] and repair["diff"] for repair in finding["repairs"])

    _, second = (shlex.split(note.partition(": ")[2]) for note in report["notes"] if "--pick" in note)
    assert autofix(*second[1:]).returncode == 0
    assert "loss.sum().backward()" in script.read_text()


@pytest.mark.parametrize(("reply", "code"), [("2", 0), ("", 3)])
def test_a_terminal_asks_and_has_no_default(terminal, script, reply, code):
    screen = terminal("apply", script.name)
    screen.answer("Which answer", reply)
    if reply:
        screen.answer("Write it?", "y")
    assert screen.finish() == code
    assert script.read_text() == MANY_LOSSES.replace(
        "loss.backward", "loss.sum().backward" if reply else "loss.backward"
    )
