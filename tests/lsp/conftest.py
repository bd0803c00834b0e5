import os

import pytest

from tests.lsp.editor import SHARING_SERVER, Editor


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("editor")
    for name in ("workspace", "temporary"):
        (folder / name).mkdir()
    return folder


@pytest.fixture(scope="module")
def environment(home):
    inherited = {key: value for key, value in os.environ.items() if key not in ("VIRTUAL_ENV", "CONDA_PREFIX")}
    return inherited | {"XDG_STATE_HOME": str(home / "state"), "TMPDIR": str(home / "temporary")}


@pytest.fixture(scope="module")
def shared_editor(home, environment):
    """One server for a whole file of tests, which also shows that none of them takes it down."""
    editor = Editor(home / "workspace", environment, command=SHARING_SERVER)
    yield editor
    editor.close()


@pytest.fixture
def project(home, tmp_path):
    folder = home / "workspace" / f"{tmp_path.name} é"
    folder.mkdir()
    return folder


@pytest.fixture
def editor(shared_editor, project):
    shared_editor.settings, shared_editor.answer = {"cwd": project.name}, None
    for record in (shared_editor.messages, shared_editor.questions, shared_editor.progress):
        record.clear()
    return shared_editor
