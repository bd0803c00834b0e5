"""What each layer promises, for root and for another user."""

import os
import py_compile
import shutil
import socket
import subprocess
import sys

import pytest

from autofix.model.job import Access
from autofix.run.sandbox import blame
from tests.sandbox.support import LAYERS, hosting, plain_python, succeeds

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the test host uses Linux calls")

SETUPS = [
    *((layer, as_nobody, False) for layer in LAYERS for as_nobody in (False, True)),
    ("overlay", False, True),
    ("overlay", True, True),
]


def label(setup):
    return "-".join(word for word, on in zip((setup[0], "nobody", "mounted"), setup, strict=True) if on)


@pytest.fixture(scope="module", params=SETUPS, ids=label)
def host(request):
    with hosting(*request.param) as host:
        yield host


def test_python_reads_back_what_it_saves_overwrites_renames_and_deletes(host):
    script = """
        import glob, os, shutil, tempfile
        from pathlib import Path

        Path("new.txt").write_text("new")
        with open("old.txt", "a") as file:
            file.write("+more")
            assert file.name == "old.txt"
        assert Path("link.txt").read_text() == "real+more"
        os.remove("doomed.txt")
        os.rename("moved.txt", "runs/a/moved.txt")
        Path("data/set.txt").write_text("changed")
        Path("data/extra.txt").touch()
        shutil.rmtree("runs/a")
        os.makedirs("runs/a/deep")
        shutil.copy2("new.txt", "runs/a/deep")
        with tempfile.NamedTemporaryFile("w", delete=False) as file:
            file.write("atomic")
        os.replace(file.name, "cache/x.txt")
        os.chmod("new.txt", 0o600)
        print(sorted(glob.glob("**/*.txt", recursive=True)))
        print([Path(name).read_text() for name in ("new.txt", "data/set.txt", "cache/x.txt")])
    """
    assert succeeds(host.run(script)).splitlines() == [
        "['cache/x.txt', 'data/extra.txt', 'data/set.txt', 'link.txt', 'new.txt', 'old.txt', 'runs/a/deep/new.txt']",
        "['new', 'changed', 'atomic']",
    ]


RANDOM_OPERATIONS = """
import os, random, shutil
from pathlib import Path

random.seed(%d)
NAMES = "old.txt link.txt new runs runs/a runs/a/log.txt runs/new cache cache/x.txt new/new new/log.txt".split()

def append(name):
    with open(name, "a") as file:
        file.write("+")

ONE = [append, os.remove, os.rmdir, os.mkdir, os.makedirs, shutil.rmtree, os.path.isdir, os.path.lexists, os.readlink]
ONE += [lambda name: Path(name).write_text(name), lambda name: Path(name).read_text()]
ONE += [lambda name: sorted(os.listdir(name))]
TWO = [os.replace, os.rename, shutil.copyfile, os.symlink]
for step in range(120):
    operation = random.choice(ONE + TWO)
    names = random.sample(NAMES, 1 + (operation in TWO))
    try:
        print(step, operation.__name__, names, operation(*names))
    except OSError:
        print(step, operation.__name__, names, "fails")
print(sorted((top, sorted(folders), sorted(files)) for top, folders, files in os.walk(".")))
"""


@pytest.mark.parametrize("seed", range(3))
def test_random_file_operations_end_as_on_a_real_disk(host, seed, tmp_path):
    if host.mounted:
        pytest.skip("the folders beside a mount cannot be removed")
    copy = shutil.copytree(host.project, tmp_path / "copy", symlinks=True)
    script = RANDOM_OPERATIONS % seed
    assert succeeds(host.run(script)).splitlines() == plain_python(copy, "-c", script).stdout.splitlines()


def test_each_run_starts_from_the_real_disk(host):
    script = "print(open('old.txt').read()); open('old.txt', 'w').write('lost')"
    assert [succeeds(host.run(script)) for _ in range(2)] == ["real\n", "real\n"]


def test_a_folder_that_exists_can_be_renamed_and_entered(host):
    script = """
        import os
        os.rename("runs/a", "runs/b")
        os.mkdir("runs/b/out")
        os.chdir("runs/b/out")
        print(os.getcwd(), open("../log.txt").read(), os.listdir("../.."))
    """
    assert succeeds(host.run(script)) == f"{host.project}/runs/b/out real ['b']\n"


def test_native_savers_read_back_what_they_wrote(host):
    script = """
        import os, pathlib, sqlite3, torch
        torch.save(torch.ones(2), "model.pt")
        torch.save(torch.zeros(1), f=pathlib.Path("cache/best.tmp"))
        os.replace("cache/best.tmp", "best.pt")
        print(torch.load("model.pt"), torch.load("best.pt"))
        with sqlite3.connect("runs/log.db") as database:
            database.execute("create table loss as select 7")
        print(sqlite3.connect("runs/log.db").execute("select * from loss").fetchall())
    """
    assert succeeds(host.run(script)) == "tensor([1., 1.]) tensor([0.])\n[(7,)]\n"


def test_a_python_subprocess_shares_the_runs_files_and_sources(host):
    script = """
        import os, subprocess, sys
        open("new.txt", "w").write("parent")
        subprocess.run([sys.executable, "child.py"], check=True, env={"PYTHONPATH": "elsewhere"})
        print(open("old.txt").read(), os.path.exists("doomed.txt"), os.path.exists("new.txt"))
    """
    child = "import helper, os; print(helper.VALUE); os.replace('new.txt', 'old.txt'); os.remove('doomed.txt')"
    assert succeeds(host.run(script, child=child, helper="VALUE = 2")) == "2\nparent False False\n"


def test_a_child_whose_shell_replaces_the_search_path_joins_the_run(host):
    script = "import os, sys; os.system(f'export PYTHONPATH=cache; {sys.executable} -O child.py')"
    child = """
        import encodings, helper, os, sys
        open("old.txt", "w").close()
        print(helper.VALUE, sys.path[1] == os.path.abspath("cache"), sys.pycache_prefix, "é".encode("cp1252"))
    """
    assert succeeds(host.run(script, child=child, helper="VALUE = 2")) == "2 True None b'\\xe9'\n"


def test_a_shells_writes_are_thrown_away_or_refused(host):
    if host.layer == "redirect":
        pytest.skip("this layer does not cover other programs")
    script = """
        import subprocess
        commands = "echo new > old.txt; rm doomed.txt; mv moved.txt there.txt; touch data/more && cat old.txt there.txt"
        subprocess.run(commands, shell=True, check=True)
    """
    exit = host.run(script)
    if host.layer == "overlay":
        assert succeeds(exit) == "new\nreal"
    else:
        assert "--writable" in blame(exit, host.layer, Access())


def test_writes_in_a_writable_folder_are_real(host):
    script = f"""
        import os, subprocess
        os.rename("moved.txt", "{host.writable}/moved.txt")
        subprocess.run("echo shell > {host.writable}/shell.txt", shell=True, check=True)
        left_open = open("{host.writable}/open.txt", "w")
        left_open.write("flushed")
    """
    succeeds(host.run(script))
    written = {path.name: path.read_text() for path in host.writable.glob("*.txt")}
    assert written == {"moved.txt": "real", "shell.txt": "shell\n", "open.txt": "flushed"}


def test_a_source_in_a_writable_folder_never_reaches_the_disk(host):
    (host.writable / "known.py").write_text("print('disk')")
    script = f"import sys; sys.path.append('{host.writable}'); import known, unknown"
    sources = {f"{host.writable}/{name}": f"print('{name}')" for name in ("known", "unknown")}
    assert succeeds(host.run(script, **sources)) == "known\nunknown\n"
    assert {path.name: path.read_text() for path in host.writable.glob("*.py")} == {"known.py": "print('disk')"}


def test_cached_bytecode_does_not_hide_a_candidate_of_the_same_size(host):
    os.utime(host.project / "helper.py")
    py_compile.compile(str(host.project / "helper.py"), doraise=True)
    assert succeeds(host.run("import helper; print(helper.VALUE)", helper="VALUE = 2\n")) == "2\n"


def test_what_the_user_may_not_write_stays_refused(host):
    if not host.as_nobody:
        pytest.skip("needs a folder of another user")
    exit = host.run("open('../intruder', 'w')")
    assert exit.stderr.splitlines()[-1].startswith(("PermissionError", "OSError: [Errno 30]"))


def test_loopback_and_data_loader_workers_work(host):
    script = """
        import socket, torch
        with socket.create_server(("127.0.0.1", 0)) as server:
            socket.create_connection(("localhost", server.getsockname()[1])).sendall(b"hello")
            print(server.accept()[0].recv(5))
        print(list(torch.utils.data.DataLoader(range(4), batch_size=2, num_workers=2)))
    """
    assert succeeds(host.run(script)) == "b'hello'\n[tensor([0, 1]), tensor([2, 3])]\n"


def test_a_server_outside_the_run_is_out_of_reach(host):
    with socket.create_server(("127.0.0.1", 0)) as server:
        # The last layer's guard goes by address, so it is told that ours is foreign.
        script = f"""
            import socket, sys
            if {host.layer == "redirect"}:
                sys.modules["_autofix_guest.network"].is_local = lambda host: False
            socket.socket().connect({server.getsockname()})
        """
        exit = host.run(script)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert "--allow-network" in blame(exit, host.layer, Access())
    assert "_guest" not in exit.stderr and "guest/isolation" not in exit.stderr


def test_the_namespace_has_only_loopback(host):
    if host.layer != "overlay":
        pytest.skip("only this layer has a network of its own")
    script = "print([line.split()[-1] for line in open('/proc/net/route').readlines()[1:]])"
    assert succeeds(host.run(script)) == "[]\n"


def test_the_script_keeps_the_users_identity(host):
    expected = "65534" if host.as_nobody else subprocess.check_output(["id", "-u"], text=True).strip()
    assert succeeds(host.run("import os; print(os.getuid())")).strip() == expected
