"""The layer for macOS. Its profile and its trial are tested anywhere, and what it confines on a Mac."""

import shutil
import socket
import subprocess
import sys

import pytest

from autofix.guest.isolation.run import SETUP_FAILED, Run, entry_point
from autofix.guest.isolation.seatbelt import profile
from autofix.model.job import Access
from autofix.run.sandbox import ConsentNeeded, Exit, _layers, best_layer, blame, weakness
from tests.sandbox.support import run, sandbox_for, snapshot, succeeds, write

on_a_mac = pytest.mark.skipif(sys.platform != "darwin", reason="needs macOS")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="plays a Mac whose sandbox fails")
ODD = 'a "b\\ é")) (allow default) ;\n'


def described(folder="/run", **fields):
    return Run(str(folder), "seatbelt", ["train.py"], "/project", **fields)


def test_no_path_gets_into_the_profiles_text():
    text, parameters = profile(described(f"/{ODD}", writable=[f"/out/{ODD}"]))
    assert text == profile(described(writable=["/out"]))[0]
    assert parameters == {"FOLDER_0": f"/{ODD}", "FOLDER_1": f"/out/{ODD}"}
    for name in parameters:
        assert text.index("(deny file-write*)") < text.index(f'(allow file-write* (subpath (param "{name}")))')
    assert all(line.count("(") == line.count(")") for line in text.splitlines())


@pytest.mark.parametrize("opening", [None, "network", "among_ranks"])
def test_the_network_is_closed_unless_it_is_asked_for(opening):
    text, _ = profile(described(**{opening: True} if opening else {}))
    assert ("(deny network-outbound)" in text) == (opening is None)


def test_only_a_network_that_was_not_asked_for_needs_consent():
    accesses = (Access(), Access(network=True, among_ranks=True), Access(among_ranks=True))
    assert [bool(weakness("seatbelt", access)) for access in accesses] == [False, False, True]


def test_a_refusal_names_both_ways_out():
    told = blame(Exit(1, False, "", "PermissionError: [Errno 1] Operation not permitted"), "seatbelt", Access())
    assert "--allow-network" in told and "--writable" in told


@pytest.fixture
def false_mac(monkeypatch):
    monkeypatch.setattr(_layers, "_obstacle", _layers._obstacle.__wrapped__)
    monkeypatch.setattr(_layers, "sys", type("System", (), {"platform": "darwin", "executable": sys.executable}))


@on_linux
@pytest.mark.parametrize(
    ("body", "obstacle"),
    [
        (None, "no sandbox profiles"),
        ('*error = "unbound\\nvariable"; return -1;', "unbound variable"),
        ("return 0;", "a trial write reached the real file"),
        ("__builtin_trap();", "no reason given"),
    ],
)
def test_a_sandbox_that_fails_its_trial_leads_to_the_question(false_mac, body, obstacle, tmp_path, monkeypatch):
    if body:
        if not shutil.which("cc"):
            pytest.skip("needs a C compiler")
        source = f"int sandbox_init_with_parameters(char *text, long flags, char **words, char **error) {{ {body} }}"
        subprocess.run(["cc", "-shared", "-xc", "-", "-o", tmp_path / "system.so"], input=source.encode(), check=True)
        monkeypatch.setenv("LD_PRELOAD", str(tmp_path / "system.so"))
    assert obstacle in _layers._obstacle("seatbelt")
    with pytest.raises(ConsentNeeded):
        _layers.choose_layer(Access())
    assert _layers.choose_layer(Access(weak_consent=True)) == "redirect"


@on_linux
def test_a_run_that_cannot_be_confined_does_not_start(tmp_path):
    described(tmp_path).write()
    command = entry_point(sys.executable, "seatbelt:start", str(tmp_path), sys.executable, "-c", "print('ran')")
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "") and done.stderr.startswith(SETUP_FAILED)


@on_a_mac
def test_a_mac_passes_the_trial():
    assert best_layer() == "seatbelt", _layers._obstacle("seatbelt")


@on_a_mac
def test_another_program_writes_only_where_it_may(tmp_path):
    project, writable = tmp_path / "project", tmp_path / ODD
    script = """
        import subprocess, sys
        for path in ("old.txt", sys.argv[1] + "/new.txt"):
            print(subprocess.run(["/bin/sh", "-c", 'echo new > "$0"', path]).returncode == 0)
    """
    write(project, {"train.py": script, "old.txt": "real"})
    writable.mkdir()
    before = snapshot(project)
    with sandbox_for(project, "train.py", str(writable), layer="seatbelt", writable=(writable,)) as sandbox:
        assert succeeds(run(sandbox)).split() == ["False", "True"]
    assert snapshot(project) == before and (writable / "new.txt").read_text() == "new\n"


@on_a_mac
@pytest.mark.parametrize("network", [False, True])
def test_a_server_outside_the_run_is_reached_only_with_leave(tmp_path, network):
    with socket.create_server(("127.0.0.1", 0)) as server:
        write(tmp_path, {"train.py": f"import socket; print(socket.socket().connect_ex({server.getsockname()}) == 0)"})
        with sandbox_for(tmp_path, "train.py", layer="seatbelt", network=network) as sandbox:
            assert succeeds(run(sandbox)) == f"{network}\n"
