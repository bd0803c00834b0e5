"""The sandbox owns up to its errors, and only to those."""

import socket

import pytest

from autofix.guest.isolation.network import is_local
from autofix.model.job import Access
from autofix.run.sandbox import Exit, blame
from tests.sandbox.support import run, sandbox_for, succeeds, write

START = 'Traceback (most recent call last):\n  File "train.py", line 1, in <module>\n    main()\n'
OFFLINE = START + "socket.gaierror: [Errno -3] Temporary failure in name resolution\n"
CHAINED = "\nDuring handling of the above exception, another exception occurred:\n\n"


@pytest.mark.parametrize(
    ("stderr", "layer", "advice"),
    [
        (OFFLINE, "overlay", "--allow-network"),
        (OFFLINE + CHAINED + START + "RuntimeError: Dataset not found\n", "redirect", "--allow-network"),
        (OFFLINE + START + "subprocess.CalledProcessError: Command failed\n", "landlock", "--allow-network"),
        (START + "OSError: [Errno 30] Read-only file system: 'x'\n", "overlay", "--writable DIR"),
        (START + "OSError: [Errno 75] Value too large for defined data type: 'x'\n", "overlay", "--writable DIR"),
        (START + "OSError: [Errno 18] Invalid cross-device link: 'x' -> 'y'\n", "overlay", "--writable DIR"),
        (START + "PermissionError: [Errno 13] Permission denied: 'x'\n", "landlock", "--writable DIR"),
        (START + "OSError: [Errno 28] No space left on device\n", "overlay", "TMPDIR"),
        (START + "_tkinter.TclError: no display name and no $DISPLAY environment variable\n", "overlay", "display"),
    ],
)
def test_an_error_of_the_sandbox_names_its_remedy(stderr, layer, advice):
    assert advice in blame(Exit(1, False, "", stderr), layer, Access())


@pytest.mark.parametrize(
    ("stderr", "access"),
    [
        (START + "ZeroDivisionError: division by zero\n", Access()),
        (START + "PermissionError: [Errno 13] Permission denied: 'x'\n", Access()),
        (START + "EOFError: Ran out of input\n", Access()),
        (START + "    check('Network is unreachable')\nKeyError: 1\n", Access()),
        (OFFLINE + "using the cached copy\n" + START + "RuntimeError: Trying to backward a second time\n", Access()),
        (OFFLINE, Access(network=True)),
    ],
)
def test_the_scripts_own_error_is_left_to_it(stderr, access):
    assert blame(Exit(1, False, "", stderr), "overlay", access) is None


@pytest.fixture(scope="module")
def online(tmp_path_factory):
    project = tmp_path_factory.mktemp("project")
    write(project, {"train.py": ""})
    with sandbox_for(project, "train.py", network=True) as sandbox:
        yield sandbox, project / "train.py"


@pytest.mark.parametrize("source", ["input('go on? ')", "breakpoint()\nprint(1)", "import getpass; getpass.getpass()"])
def test_a_script_that_waits_for_input(online, source):
    sandbox, script = online
    assert "waits for input" in blame(run(sandbox, {script: source}), sandbox.layer, Access())


def test_allowing_the_network_reaches_a_server_outside_the_run(online):
    sandbox, script = online
    with socket.create_server(("127.0.0.1", 0)) as server:
        succeeds(run(sandbox, {script: f"import socket; socket.create_connection({server.getsockname()}).send(b'!')"}))
        with server.accept()[0] as connection:
            assert connection.recv(1) == b"!"


def test_the_guard_of_the_weaker_layers_lets_only_this_machine_through():
    assert all(map(is_local, [None, "", "localhost", b"127.0.0.1", "::1", "0.0.0.0", socket.gethostname()]))
    assert not any(map(is_local, ["example.invalid", "203.0.113.7", "2001:db8::1", "<broadcast>"]))
