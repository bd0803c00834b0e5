"""The commands and the language server from end to end, on a file with Windows's line ends and an awkward name."""

import json
import os
import subprocess
import sys

import pytest

from tests.cli.programs import HEALTHY, IN_PLACE
from tests.lsp import editor as editors

pytestmark = pytest.mark.skipif(sys.platform == "linux", reason="tests/cli and tests/lsp cover this system")

PATIENCE = 1200
BROKEN, REPAIRED = (f"{text}print('✓ café')\n".replace("\n", "\r\n").encode() for text in (IN_PLACE, HEALTHY))
WEAK = "--allow-weak-sandbox"


@pytest.fixture
def script(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    script = tmp_path.resolve() / "my project é" / "train.py"
    script.parent.mkdir()
    script.write_bytes(BROKEN)
    monkeypatch.chdir(script.parent)
    return script


def autofix(*arguments, status):
    command = [sys.executable, "-m", "autofix", *arguments]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=PATIENCE)
    assert done.returncode == status, (done.stdout + done.stderr).decode(errors="replace")
    return done


@pytest.mark.skipif(os.name != "nt", reason="needs Windows")
def test_nothing_runs_without_consent(script):
    assert WEAK.encode() in autofix("propose", "train.py", status=2).stderr


def test_apply_and_undo(script):
    autofix("apply", "--yes", WEAK, "train.py", status=0)
    assert script.read_bytes() == REPAIRED
    autofix("undo", status=0)
    assert script.read_bytes() == BROKEN
    assert list(script.parent.iterdir()) == [script]


def test_a_proposed_diff_keeps_the_files_bytes(script):
    diff = autofix("propose", WEAK, "train.py", status=1).stdout
    assert b"\n-    scale *= 2\r\n+    scale = scale * 2\r\n" in diff
    assert script.read_bytes() == BROKEN


def test_check(script):
    report = json.loads(autofix("check", "--format", "json", WEAK, "train.py", status=1).stdout)
    assert "inplace-operator" in json.dumps(report)
    script.write_bytes(REPAIRED)
    autofix("check", WEAK, "train.py", status=0)


def test_a_script_of_the_systems_shell(script):
    name, text = ("go.bat", "python train.py\r\necho done\r\n") if os.name == "nt" else ("go.sh", "python train.py\n")
    script.with_name(name).write_bytes(text.encode())
    autofix("apply", "--yes", WEAK, "--python", sys.executable, name, status=0)
    assert script.read_bytes() == REPAIRED


def test_run_names_the_culprit_and_passes_the_status_on(script):
    told = autofix("run", "train.py", status=1).stderr
    assert b"inplace-operator" in told and b"`scale *= 2`" in told and b"\r\r" not in told, told.decode(
        errors="replace"
    )
    script.write_text("import sys; print(sys.argv[1:]); sys.exit(7)")
    assert autofix("run", "train.py", "a b", '"', status=7).stdout.strip() == b"""['a b', '"']"""


def test_a_quick_fix_in_the_editor(script, monkeypatch):
    monkeypatch.setattr(editors, "PATIENCE", PATIENCE)
    editor = editors.Editor(script.parent, dict(os.environ))
    try:
        editor.answer = "Run anyway"
        uri = editor.open(script)
        assert editor.diagnose(uri) == "proposed", (editor.messages, editor.questions)
        [diagnostic] = editor.diagnostics(uri)
        assert editor.text_at(uri, diagnostic.range) == "scale *= 2"
        editor.apply(editor.actions(uri, only=["quickfix"])[0])
        assert editor.texts[uri].encode() == REPAIRED
    finally:
        editor.close()
