"""The fixture is what `autofix apply` of commit 5d59859 wrote for a notebook and its module.

Only the folder's name is changed, to /project. Do not write it again with a later autofix.
"""

import json
import subprocess
import sys
from base64 import b64decode
from pathlib import Path

import pytest

ENTRY = (Path(__file__).parent / "version-1" / "journal.json").read_text()


def version(which):
    return {Path(file["path"]).name: b64decode(file[which]) for file in json.loads(ENTRY)["files"]}


def edited(files):
    return {
        "nb.ipynb": files["nb.ipynb"].replace(b"range(6)", b"range(60)"),
        "model.py": files["model.py"].replace(b"sigmoid", b"tanh"),
    }


BEFORE, AFTER = version("before"), version("after")
HALF = {**BEFORE, "model.py": AFTER["model.py"]}


@pytest.mark.parametrize(
    ("suffix", "files", "expected", "said"),
    [
        ("applied", AFTER, BEFORE, "Took back"),
        ("applied", edited(AFTER), edited(BEFORE), "Took back"),
        ("applying", HALF, BEFORE, "rolled back"),
        ("undoing", HALF, BEFORE, "rolled back"),
    ],
    ids=["applied", "edited since", "killed applying", "killed undoing"],
)
def test_a_journal_of_version_1_opens(tmp_path, tmp_path_factory, monkeypatch, suffix, files, expected, said):
    state = tmp_path_factory.mktemp("state") / "autofix"
    monkeypatch.setenv("XDG_STATE_HOME", str(state.parent))
    (state / "journal").mkdir(parents=True)
    (state / "journal" / f"00000001.{suffix}").write_text(ENTRY.replace("/project", tmp_path.resolve().as_posix()))
    for name, contents in files.items():
        (tmp_path / name).write_bytes(contents)
    done = subprocess.run([sys.executable, "-m", "autofix", "undo"], cwd=tmp_path, capture_output=True, text=True)
    assert said in done.stdout + done.stderr
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == expected != files
