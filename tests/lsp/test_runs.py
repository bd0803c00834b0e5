"""Real scripts, run through the server."""

import codecs
import fcntl
import subprocess
import sys
from pathlib import Path

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.uris import to_fs_path

from tests.cli.test_commands import MANY_LOSSES
from tests.lsp.editor import PATIENCE, Editor

BROKEN = """\
import torch

w = torch.ones(3, requires_grad=True)
optimizer = torch.optim.SGD([w], lr=0.1)
for step in range(4):
    y = w.exp()
    mood = "é😀"; y += 1
    optimizer.zero_grad()
    y.sum().backward()
    optimizer.step()
"""
REPAIRED = BROKEN.replace("y += 1", "y = y + 1")
HANGS = "import pathlib, time\npathlib.Path('signs/started').touch()\ntime.sleep(3600)\n"


def write(path, text):
    path.write_text(text, encoding="utf-8")
    return path


def hanging_script(project, setting=""):
    (project / "signs").mkdir()
    write(project / "pyproject.toml", f'[tool.autofix]\nwritable = ["signs"]\n{setting}')
    return write(project / "hangs.py", HANGS)


def test_an_unsaved_buffer_is_run_and_repaired_and_the_file_is_not(editor, project):
    script, saved = project / "train.py", codecs.BOM_UTF8 + b"print('saved')\r\n"
    script.write_bytes(saved)
    arguments = "import sys; assert sys.argv[1:] == ['--name', 'a b']\n"
    uri = editor.open(script, (arguments + BROKEN).replace("\n", "\r\n"))
    editor.settings |= {"args": ["--name", "a b"], "python": sys.executable}

    [lens] = editor.lenses(uri)
    assert (lens.title, lens.command) == ("Run and diagnose", "autofix.diagnose")
    assert editor.diagnose(*lens.arguments) == "proposed"

    [diagnostic] = editor.diagnostics(uri)
    assert (diagnostic.source, diagnostic.code) == ("autofix", "inplace-operator")
    assert editor.text_at(uri, diagnostic.range) == "y += 1"
    related = {editor.text_at(uri, each.location.range) for each in diagnostic.related_information}
    assert related >= {"w.exp()", "y += 1", "y.sum().backward()"}
    assert "inplace-operator" in Path(to_fs_path(diagnostic.code_description.href)).read_text(encoding="utf-8")
    kinds = [each.value["kind"] for each in editor.progress]
    assert (kinds[0], set(kinds[1:-1]), kinds[-1]) == ("begin", {"report"}, "end")

    [fix] = editor.actions(uri, diagnostic.range)
    assert fix.is_preferred and fix.title.endswith("(exact)") and list(fix.diagnostics) == [diagnostic]
    editor.apply(fix)
    assert editor.texts[uri] == (arguments + REPAIRED).replace("\n", "\r\n")
    assert editor.diagnostics(uri) == []
    assert script.read_bytes() == saved


def test_each_answer_is_an_action_and_none_is_preferred(editor, project):
    uri = editor.open(project / "train.py", MANY_LOSSES)
    assert editor.diagnose(uri) == "undecided"
    assert editor.actions(uri, only=["source.fixAll"]) == []
    mean, total = editor.actions(uri)
    assert not mean.is_preferred and not total.is_preferred
    editor.apply(total)
    assert editor.texts[uri] == MANY_LOSSES.replace("loss.backward", "loss.sum().backward")


def test_faults_in_two_files_are_repaired_together_with_either_answer(editor, project):
    layer = write(project / "layer.py", "def layer(w):\n    y = w.exp()\n    y += 1\n    return y\n")
    source = BROKEN.replace('    y = w.exp()\n    mood = "é😀"; y += 1\n', "    y = layer(w)\n")
    script = write(project / "train.py", "from layer import layer\n" + source.replace("y.sum()", "y"))
    uri = editor.open(script)
    assert editor.diagnose(uri) == "undecided"
    assert [each.code for each in editor.diagnostics(uri)] == ["non-scalar"]

    together, other, *alone = editor.actions(uri)
    assert not any(each.is_preferred for each in (together, other, *alone))
    assert [len(each.edit.document_changes) for each in (together, other, *alone)] == [2, 2, 1, 1]
    editor.apply(other)
    assert "y.sum().backward()" in editor.texts[uri] and "y = y + 1" in editor.texts[layer.as_uri()]
    assert editor.diagnostics(uri) == editor.diagnostics(layer.as_uri()) == []


def test_a_terminal_run_shows_up_and_a_healthy_one_clears_it(editor, project):
    def propose():
        command = [sys.executable, "-m", "autofix", "propose", "train.py"]
        return subprocess.run(command, cwd=project, env=editor.environment, capture_output=True, timeout=PATIENCE)

    uri = editor.open(write(project / "train.py", BROKEN))
    assert propose().returncode == 1
    editor.wait_for(lambda: editor.diagnostics(uri))
    editor.apply(*editor.actions(uri))
    assert editor.texts[uri] == REPAIRED

    editor.change(uri, BROKEN)
    assert editor.diagnostics(uri)
    write(project / "train.py", REPAIRED)
    assert propose().returncode == 0
    editor.wait_for(lambda: not editor.diagnostics(uri))
    assert editor.progress == []


def test_a_hang_and_a_crash_at_once_leave_the_server_answering(editor, project, home):
    hangs = editor.open(hanging_script(project, 'device = "cpu"'))
    crashes = editor.open(
        write(project / "crashes.py", "import os\nprint('[x](command:quit)', flush=True)\nos.abort()")
    )
    hanging, crashing = editor.start(hangs), editor.start(crashes)
    assert editor.finish(crashing)["outcome"] == "other-failure"
    assert "command:quit" in editor.messages[-1] and "](" not in editor.messages[-1]

    editor.wait_for((project / "signs/started").exists)
    [stop] = editor.lenses(hangs)
    editor.finish(editor.start(*stop.arguments, command=stop.command))
    assert editor.finish(hanging)["outcome"] == "cancelled"
    editor.wait_for(lambda: not list((home / "temporary").glob("autofix-*")))


def test_scripts_that_may_use_the_gpu_take_turns_and_leave_no_process(editor, project):
    hangs = editor.open(hanging_script(project))
    editor.change(hangs, "import fcntl\nfcntl.flock(held := open('signs/device', 'w'), fcntl.LOCK_EX)\n" + HANGS)
    takes = "import fcntl\nfcntl.flock(held := open('signs/device', 'w'), fcntl.LOCK_EX | fcntl.LOCK_NB)\n"
    waits = editor.open(write(project / "waits.py", takes + REPAIRED))
    hanging = editor.start(hangs)
    editor.wait_for((project / "signs/started").exists)
    waiting = editor.start(waits)
    editor.wait_for(lambda: any("Waiting" in each.value.get("message", "") for each in editor.progress))
    editor.finish(editor.start(hangs, command="autofix.cancel"))
    assert [editor.finish(each)["outcome"] for each in (hanging, waiting)] == ["cancelled", "healthy"]
    with open(project / "signs/device") as device:
        fcntl.flock(device, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_a_run_is_cancelled_by_the_next_by_its_progress_bar_and_by_its_request(editor, project):
    def bars(kind):
        return [each.token for each in editor.progress if each.value["kind"] == kind]

    uri = editor.open(hanging_script(project))
    first = editor.start(uri)
    editor.wait_for(lambda: bars("begin"))
    second = editor.start(uri)
    assert editor.finish(first)["outcome"] == "cancelled"
    [token] = editor.wait_for(lambda: bars("begin")[1:])
    editor.client.window_work_done_progress_cancel(types.WorkDoneProgressCancelParams(token))
    assert editor.finish(second)["outcome"] == "cancelled"

    third = editor.start(uri, request="third")
    editor.wait_for(lambda: bars("begin")[2:])
    editor.client.cancel_request(types.CancelParams("third"))
    with pytest.raises(JsonRpcException) as raised:
        editor.finish(third)
    assert raised.value.code == types.LSPErrorCodes.RequestCancelled
    editor.wait_for(lambda: bars("end") == bars("begin"))


def test_leaving_the_editor_ends_a_run(project, environment, tmp_path):
    editor = Editor(project, environment | {"TMPDIR": str(tmp_path)})
    editor.start(editor.open(hanging_script(project)))
    editor.wait_for((project / "signs/started").exists)
    assert list(tmp_path.glob("autofix-*"))
    editor.close()
    assert not list(tmp_path.glob("autofix-*"))


def test_the_script_runs_only_when_asked_and_in_the_weak_sandbox_only_with_consent(editor, project):
    (project / "signs").mkdir()
    write(project / "pyproject.toml", '[tool.autofix]\nsandbox = "redirect"\nwritable = ["signs"]\n')
    source = "# coding: latin-1\nassert ord('é') == 233\nopen('signs/runs', 'a').write('x')\n"
    uri = editor.open(project / "never saved.py", "")
    editor.change(uri, source)
    editor.client.text_document_did_save(types.DidSaveTextDocumentParams(types.TextDocumentIdentifier(uri)))
    assert editor.actions(uri) == editor.questions == []

    assert editor.diagnose(uri) == "cancelled"
    assert "native code" in editor.questions[0]
    editor.answer = "Run anyway"
    assert editor.diagnose(uri) == "not-reproduced"
    assert (project / "signs/runs").read_text() == "x"


@pytest.mark.parametrize(
    ("settings", "table", "text", "expected"),
    [
        ({"args": "--fast"}, "", "", "autofix.args must be a list"),
        ({"python": 3}, "", "", "autofix.python must be a path"),
        ({"python": "no/python"}, "", "", "the setting autofix.python"),
        ({"cwd": "nowhere"}, "", "", "There is no folder"),
        ({}, 'python = "absent/python"', "", "absent"),
        ({}, "timeuot = 3", "", "Did you mean `timeout`?"),
        ({}, "", "# coding: nonsense", "unknown encoding"),
        ({}, "", "# coding: ascii\n'é'", "does not fit its encoding"),
    ],
)
def test_bad_input_is_named(editor, project, settings, table, text, expected):
    write(project / "pyproject.toml", f"[tool.autofix]\n{table}")
    editor.settings |= settings
    uri = editor.open(write(project / "train.py", ""), text)
    assert editor.diagnose(uri) == "error"
    editor.change(uri, "")
    assert expected in editor.messages[-1]


@pytest.mark.parametrize("arguments", [(), (3,), ("untitled:Untitled-1",), ("file://[",), ("file:///a.ipynb",)])
def test_the_command_needs_a_file(editor, arguments):
    with pytest.raises(JsonRpcException) as raised:
        editor.finish(editor.start(*arguments))
    assert raised.value.code == types.ErrorCodes.InvalidParams
