"""Where a script can mean two things, nothing is written until the user says which."""

import json
import os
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
    reader, writer = os.pipe()
    os.close(reader)  # a reader that has left changes nothing
    done = autofix(*second[1:], stdout=writer)
    os.close(writer)
    assert (done.returncode, "Error" in done.stderr) == (0, False)
    assert "loss.sum().backward()" in script.read_text()


def test_a_question_has_no_default(terminal, script):
    screen = terminal("apply", script.name)
    screen.answer("Which answer", "")
    assert (screen.finish(), script.read_text()) == (3, MANY_LOSSES)


def test_a_terminal_asks_one_question_after_another_and_repeats_nothing(terminal, script):
    source = MANY_LOSSES + MANY_LOSSES.replace("loss", "error")
    script.write_text(source)
    shell = terminal("apply", script.name)
    shell.answer("Which answer:", "2")
    shell.answer("Which answer for finding 2", "1")
    shell.answer("Write it?", "y")
    assert shell.finish() == 0
    assert script.read_text() == source.replace("loss.back", "loss.sum().back").replace("error.b", "error.mean().b")
    parts = ("non-scalar: ", "Question: ", "Answer 1", "Sandbox: ", "To be written")
    assert [shell.screen.count(part) for part in parts] == [2, 2, 2, 1, 1]
