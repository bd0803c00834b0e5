"""A run on a system without forks: its files, its output and its end."""

import importlib.machinery
import importlib.util
import ntpath
import os
import shutil
import socket
import sys
import venv
from contextlib import suppress
from pathlib import Path

import pytest

from autofix.guest.isolation import windows_paths
from autofix.model.job import Access, InputError, Job
from autofix.run.sandbox import Sandbox, job_for
from tests.sandbox.support import PATIENCE, PYTHON, run, sandbox_for, snapshot, succeeds, write

on_windows = pytest.mark.skipif(os.name != "nt", reason="needs Windows")
LAYER = None if sys.platform == "darwin" else "redirect"


@pytest.fixture
def project(tmp_path):
    folder = tmp_path.resolve() / "my project é"
    write(folder, {"train.py": "", "old.txt": "real", "lib/pack/a.txt": "real", "lib/pack/b.txt": "real"})
    return folder


def output_of(project, script, layer=LAYER):
    """Also asserts that the project stays as it was."""
    before = snapshot(project)
    with sandbox_for(project, "train.py", layer=layer) as sandbox:
        exit = run(sandbox, {project / "train.py": script})
    assert snapshot(project) == before
    return succeeds(exit)


def test_any_character_can_be_printed(project):
    assert output_of(project, "print('✓ λ 😀 café')") == "✓ λ 😀 café\n"


def test_a_run_reads_back_its_writes_under_every_name(project):
    script = """
        import os, shutil
        from pathlib import Path

        top = Path.cwd()
        Path(os.path.splitdrive(top)[1], "rooted.txt").write_text("rooted")
        with open("old.txt", "a") as file, open(os.devnull, "w") as nowhere:
            file.write("+more")
            nowhere.write("lost")
        os.makedirs("out/deep")
        shutil.copy2("old.txt", "out/deep")
        os.chdir("out")
        assert Path("deep/old.txt").resolve(strict=True) == top / "out/deep/old.txt"
        assert os.path.abspath("deep") == str(top / "out/deep") and shutil.disk_usage("deep").total
        print(Path("deep/old.txt").read_text(), Path("../rooted.txt").read_text(), os.path.isdir("deep"))
    """
    assert output_of(project, script) == "real+more rooted True\n"


@on_windows
def test_windows_spellings_of_a_path_lead_to_one_file(project):
    script = r"""
        import ctypes, os
        from pathlib import Path

        top = os.getcwd()
        Path("\\\\?\\" + top + "\\old.txt").write_text("verbatim")
        short = ctypes.create_unicode_buffer(500)
        assert ctypes.windll.kernel32.GetShortPathNameW(top, short, 500)
        for name in ("OLD.TXT", top[:2] + "old.txt", top.lower() + "/old.txt", short.value + "\\old.txt"):
            print(Path(name).read_text())
        deep = Path("d" * (240 - len(top)))
        deep.mkdir()
        (deep / "x").write_text("long")
        print((deep / "x").read_text(), os.listdir(deep))
        try:
            os.rename(deep / "x", "old.txt")
        except FileExistsError:
            print("kept")
    """
    assert output_of(project, script) == "verbatim\n" * 4 + "long ['x']\nkept\n"


def test_a_folder_that_was_read_untouched_shows_later_changes(project):
    script = """
        import os, shutil, subprocess, sys

        def show():
            print(os.path.isdir("lib/pack") and {name: open(f"lib/pack/{name}").read() for name in "a.txt b.txt".split()
                if os.path.exists(f"lib/pack/{name}")})

        show()
        subprocess.run([sys.executable, "-c", "import os; os.remove('lib/pack/b.txt')"], check=True)
        show()
        with open("lib/pack/a.txt", "w") as file:
            file.write("new")
        show()
        shutil.rmtree("lib")
        show()
    """
    seen = [{"a.txt": "real", "b.txt": "real"}, {"a.txt": "real"}, {"a.txt": "new"}, False]
    assert output_of(project, script).splitlines() == list(map(str, seen))


@pytest.mark.skipif(os.name == "nt", reason="making a symlink needs a privilege")
def test_a_link_in_an_untouched_folder_leads_to_the_runs_version(project):
    (project / "lib/pack/link.txt").symlink_to(project / "old.txt")
    (project / "lib/pack/up").symlink_to(project)
    script = """
        for text in ("one", "two"):
            print(open("lib/pack/link.txt").read(), open("lib/pack/up/old.txt").read())
            with open("old.txt", "w") as file:
                file.write(text)
    """
    assert output_of(project, script) == "real real\none one\n"


@pytest.mark.parametrize("layer", ["redirect", "landlock", "seatbelt"])
def test_a_shared_library_that_the_run_writes_can_be_loaded(project, layer):
    origin = importlib.util.find_spec("_decimal").origin
    if not origin.endswith(tuple(importlib.machinery.EXTENSION_SUFFIXES)) or Path(sys.executable) != PYTHON:
        pytest.skip("needs an extension module of this interpreter to copy")
    script = f"""
        import ctypes, os, shutil, sys
        os.mkdir("built")
        copy = os.path.abspath(shutil.copy({origin!r}, "built"))
        sys.path.insert(0, os.path.abspath("built"))
        import _decimal
        print(_decimal.Decimal(1) / 4, _decimal.__file__ == copy, bool(ctypes.CDLL(copy).PyInit__decimal))
    """
    assert output_of(project, script, layer) == "0.25 True True\n"


@pytest.mark.parametrize("ending", ["os._exit(0)", "time.sleep(1000)"])
def test_a_grandchild_whose_parent_is_gone_ends_with_the_run(project, ending):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(PATIENCE)
        write(
            project,
            {
                "train.py": f"""
                    import os, subprocess, sys, time
                    subprocess.run([sys.executable, "parent.py"], check=True)
                    {ending}
                """,
                "parent.py": """
                    import subprocess, sys
                    subprocess.Popen([sys.executable, "rank.py"], stdout=subprocess.PIPE).stdout.readline()
                """,
                "rank.py": f"""
                    import socket, time
                    line = socket.create_connection({server.getsockname()})
                    print(line.recv(1))
                    time.sleep(1000)
                """,
            },
        )
        with sandbox_for(project, "train.py", layer=LAYER, network=True) as sandbox:
            process = sandbox.start({}, {})
            with server.accept()[0] as line:
                line.settimeout(PATIENCE)
                line.sendall(b"x")
                exit = process.wait(PATIENCE) if "exit" in ending else process.stop()
                assert (exit.stopped, exit.status) == ((False, 0) if "exit" in ending else (True, -9))
                with suppress(ConnectionError):  # how Windows tells that the other end was killed
                    assert line.recv(1) == b""


@pytest.mark.skipif(sys.platform == "linux", reason="tests/sandbox covers workers that are forked")
def test_a_data_loaders_worker_starts_from_the_runs_sources(project):
    script = """
        import torch

        def doubled(batch):
            return 2 * torch.tensor(batch)

        if __name__ == "__main__":
            torch.save(list(torch.utils.data.DataLoader(range(4), 2, num_workers=1, collate_fn=doubled)), "old.txt")
            print(torch.load("old.txt"))
    """
    assert output_of(project, script) == "[tensor([0, 2]), tensor([4, 6])]\n"


@on_windows
def test_the_python_of_a_virtual_environment_runs_the_script(project, tmp_path):
    venv.create(tmp_path / "venv")
    write(
        tmp_path,
        {
            "venv/Lib/site-packages/torch/__init__.py": "",
            "venv/Lib/site-packages/torch/version.py": "__version__ = '2'",
        },
    )
    script = "import sys; open('old.txt', 'w').close(); print(sys.prefix != sys.base_prefix); sys.exit(7)"
    job = Job(("train.py",), project, tmp_path / "venv/Scripts/python.exe")
    with Sandbox(job, Access(weak_consent=True)) as sandbox:
        exit = run(sandbox, {project / "train.py": script})
    assert (exit.status, exit.stdout, (project / "old.txt").read_text()) == (7, "True\n", "real"), exit.stderr


def test_torch_is_not_imported_for_its_version(project, monkeypatch):
    write(project, {"site/torch/__init__.py": "raise SystemExit", "site/torch/version.py": "__version__ = '9.1+x'"})
    monkeypatch.setenv("PYTHONPATH", str(project / "site"))
    with sandbox_for(project, "train.py", layer=LAYER) as sandbox:
        assert sandbox.interpreter().torch_version == "9.1+x"


@on_windows
def test_backslashes_in_a_whole_command_are_kept(project):
    job = job_for([r'python .\train.py --data "C:\my data\a"'], project, PYTHON)
    assert job == Job((r".\train.py", "--data", r"C:\my data\a"), project, PYTHON)


@on_windows
@pytest.mark.parametrize(
    ("words", "told"),
    [
        (["python train.py && dir"], "in a .bat or .ps1 file"),
        (["go.bat", "a&b"], "as syntax"),
        (["go.sh"], "needs bash"),
    ],
)
def test_a_command_that_windows_cannot_run_as_typed_is_refused(project, words, told):
    if "bash" in told and shutil.which("bash"):
        pytest.skip("bash is installed")
    write(project, {"go.bat": "", "go.sh": ""})
    with pytest.raises(InputError, match=told):
        job_for(words, project, PYTHON)


@pytest.mark.parametrize("path", [r"C:\data\a.pt", r"\\server\share\data\a.pt", "C:\\"])
def test_a_drive_or_a_share_has_a_folder_of_its_own_in_the_mirror(path):
    drive, rest = ntpath.splitdrive(path)
    inside = windows_paths.folder_for(drive) + rest
    assert ":" not in inside and not inside.startswith("\\")
    assert windows_paths.unmirrored(inside.rstrip("\\")) == path
    assert windows_paths.plain(windows_paths.verbatim(path)) == path
