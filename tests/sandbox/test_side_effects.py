"""Native code and other programs reach nothing outside a run, and everything inside it."""

import os
import select
import socket
import subprocess
import sys
import tempfile
import uuid
from contextlib import ExitStack
from pathlib import Path

import pytest

from autofix.model.job import Access
from autofix.run.sandbox import blame
from tests.sandbox.support import PATIENCE, autofix_command, hosting, require, run, sandbox_for, succeeds, write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these layers need Linux")

# `_socket` and ctypes go past the guards that Python's own functions get.
TALK = """
import _socket
from contextlib import suppress

def talk(family, kind, address):
    ways = [lambda each: (each.connect(address), each.send(b"x"))]
    if kind == _socket.SOCK_DGRAM:
        ways += [lambda each: each.sendto(b"x", address), lambda each: each.sendmsg([b"x"], [], 0, address)]
    for way in ways:
        with suppress(OSError):
            way(_socket.socket(family, kind))
"""
TAKE_THE_LISTENER = """
    from autofix.guest.isolation import seccomp
    seccomp.install([])
"""
"""A process can have one supervisor, and some containers have taken that place."""


@pytest.fixture(scope="module", params=[("overlay", False), ("landlock", False), ("landlock", True)], ids=str)
def host(request):
    with hosting(*request.param) as host:
        yield host


@pytest.fixture
def servers():
    """One of each kind, outside the run and open to every user."""
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp"))
        os.chmod(folder, 0o755)
        found = []
        for kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM):
            for address in (("127.0.0.1", 0), f"{folder}/{kind}", f"\0{folder}/{kind}"):
                family = socket.AF_INET if isinstance(address, tuple) else socket.AF_UNIX
                found.append(stack.enter_context(socket.socket(family, kind)))
                found[-1].bind(address)
                if kind == socket.SOCK_STREAM:
                    found[-1].listen()
            os.chmod(f"{folder}/{kind}", 0o777)
        yield found


def talk_to(servers):
    return TALK + "".join(f"talk({each.family:d}, {each.type:d}, {each.getsockname()!r})\n" for each in servers)


def reached(servers):
    return select.select(servers, [], [], 0)[0]


def test_no_server_outside_hears_from_the_script_or_from_another_program(host, servers):
    port = servers[0].getsockname()[1]
    script = talk_to(servers) + f"talk(_socket.AF_INET, _socket.SOCK_STREAM, ('0.0.0.0', {port}))\n"
    script += f"with suppress(OSError): talk(_socket.AF_INET6, _socket.SOCK_STREAM, ('::ffff:127.0.0.1', {port}))\n"
    succeeds(
        host.run(
            f"{script}import subprocess, sys; subprocess.run([sys.executable, '-I', '-c', {script!r}], check=True)"
        )
    )
    assert reached(servers) == []


def test_allowing_the_network_opens_every_socket(tmp_path, servers):
    write(tmp_path, {"train.py": talk_to(servers)})
    with sandbox_for(tmp_path, "train.py", layer="landlock", network=True) as sandbox:
        succeeds(run(sandbox))
    assert reached(servers) == servers


def test_the_runs_own_servers_hear_from_its_other_programs(host):
    script = f"""
        import os, select, socket, subprocess, sys, tempfile
        for kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM):
            for address in (("", 0), tempfile.mktemp(), "{host.writable}/%d" % kind, "\\0own %d" % os.getpid()):
                with socket.socket(socket.AF_INET if type(address) is tuple else socket.AF_UNIX, kind) as server:
                    server.bind(address)
                    if kind == socket.SOCK_STREAM:
                        server.listen()
                    call = "talk(%d, %d, %r)" % (server.family, kind, server.getsockname())
                    subprocess.run([sys.executable, "-I", "-S", "-c", {TALK!r} + call], check=True)
                    print(len(select.select([server], [], [], 0)[0]), end="")
    """
    assert succeeds(host.run(script)) == "1" * 8


def test_only_the_runs_own_processes_can_be_signalled_or_reniced(host):
    user = {"user": 65534} if host.as_nobody else {}
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True, **user) as stranger:
        script = f"""
            import os, signal, subprocess
            os.system("kill {stranger.pid}; kill -TERM -{stranger.pid}; renice -n 19 -p {stranger.pid}")
            alone, leader = (subprocess.Popen(["sleep", "1000"], start_new_session=True) for _ in range(2))
            alone.terminate()
            os.killpg(leader.pid, signal.SIGKILL)
            print(alone.wait(), leader.wait())
        """
        assert succeeds(host.run(script)) == "-15 -9\n"
        assert os.getpriority(os.PRIO_PROCESS, stranger.pid) == os.getpriority(os.PRIO_PROCESS, 0)
        stranger.stdin.close()
        assert stranger.wait(PATIENCE) == 0


def test_a_real_file_keeps_its_mode_owner_times_and_attributes(host):
    before = (host.project / "old.txt").stat().st_ctime_ns
    script = """
        import ctypes, os, subprocess
        libc, opened = ctypes.CDLL(None), os.open("old.txt", os.O_RDONLY)
        libc.fchmod(opened, 0o600), libc.fchown(opened, os.getuid(), os.getgid()), libc.futimens(opened, None)
        libc.chmod(b"/proc/self/fd/%d" % opened, 0o600), libc.utime(b"old.txt", None), libc.truncate(b"old.txt", 0)
        libc.setxattr(b"old.txt", b"user.a", b"b", 1, 0), libc.fsetxattr(opened, b"user.a", b"b", 1, 0)
        commands = 'ln -s "$PWD/old.txt" "$TMPDIR/link"; chmod 600 "$TMPDIR/link"; chattr +d old.txt; '
        subprocess.run(commands + "chown $(id -u) old.txt; touch -c old.txt; chmod -R 700 .", shell=True, check=True)
    """
    exit = host.run(script)
    assert (host.project / "old.txt").stat().st_ctime_ns == before
    assert "--writable" in blame(exit, host.layer, Access()) if host.layer == "landlock" else exit.status == 0


def test_other_programs_may_change_the_modes_of_the_runs_own_files(host):
    commands = f'for each in "$TMPDIR" {host.writable}; do cp -p old.txt "$each/a" && chmod 600 "$each/a" || exit; done'
    succeeds(host.run(f"import subprocess; subprocess.run({commands!r}, shell=True, check=True)"))
    assert (host.writable / "a").stat().st_mode & 0o777 == 0o600


def test_shared_memory_is_left_as_it_was(host):
    theirs, ours = (Path("/dev/shm", f"autofix-test-{uuid.uuid4().hex}") for _ in range(2))
    theirs.write_text("real")
    try:
        if host.as_nobody:
            os.chown(theirs, 65534, 65534)
        commands = (
            f"echo own > {ours}; cat {ours}; echo x >> {theirs}; cp {ours} {ours}.2; mv {ours}.2 {theirs}; rm {theirs}"
        )
        assert succeeds(host.run(f"import os; os.system({commands!r})")) == "own\n"
        assert (theirs.read_text(), list(ours.parent.glob(f"{ours.name}*"))) == ("real", [])
    finally:
        theirs.unlink(missing_ok=True)


def test_spawned_ranks_meet_and_share_tensors_by_name(tmp_path):
    script = """
        import socket, torch, torch.distributed as dist, torch.multiprocessing as mp

        def rank(number, port, totals):
            dist.init_process_group("gloo", f"tcp://localhost:{port}", rank=number, world_size=2)
            total = torch.tensor(number + 1)
            dist.all_reduce(total)
            totals[number] = total
            dist.destroy_process_group()

        if __name__ == "__main__":
            mp.set_sharing_strategy("file_system")
            with socket.create_server(("127.0.0.1", 0)) as probe:
                port = probe.getsockname()[1]
            totals = torch.zeros(2).share_memory_()
            mp.spawn(rank, (port, totals), nprocs=2)
            print(totals.tolist())
    """
    write(tmp_path, {"train.py": script})
    with sandbox_for(tmp_path, "train.py", layer="landlock") as sandbox:
        assert succeeds(run(sandbox)) == "[3.0, 3.0]\n"


def test_landlock_without_its_supervisor_needs_consent_and_the_report_says_who_gave_it(tmp_path):
    require("landlock")
    write(tmp_path, {"train.py": "open('ran', 'w')", "pyproject.toml": '[tool.autofix]\nwritable = ["."]\n'})
    command = ("propose", "--sandbox", "landlock", "--format", "json", "train.py")
    refused = autofix_command(tmp_path, *command, prelude=TAKE_THE_LISTENER)
    assert (refused.returncode, (tmp_path / "ran").exists()) == (2, False)
    assert "--allow-weak-sandbox" in refused.stderr

    with (tmp_path / "pyproject.toml").open("a") as file:
        file.write("allow-weak-sandbox = true\nallow-network = true\n")
    report = autofix_command(tmp_path, "propose", "--no-network", *command[1:], prelude=TAKE_THE_LISTENER).stdout
    assert (tmp_path / "ran").exists()
    for part in ("cannot be supervised", f"{tmp_path}/pyproject.toml opened", "`writable`", "`allow-weak-sandbox`"):
        assert part in report
    assert "`allow-network`" not in report and "`sandbox`" not in report


def test_a_socket_that_is_mounted_on_its_own_is_hidden(tmp_path, servers):
    require("overlay")
    script = f"{TALK}talk(_socket.AF_UNIX, _socket.SOCK_STREAM, 'docker.sock')\nraise SystemExit('it ran')"
    write(tmp_path, {"train.py": script, "docker.sock": ""})
    prelude = f"""
        from autofix.guest.isolation import linux, namespaces
        namespaces.unshare(linux.CLONE_NEWNS)
        linux.mount(None, "/", flags=linux.MS_REC | linux.MS_PRIVATE)
        linux.mount({servers[1].getsockname()!r}, "docker.sock", flags=linux.MS_BIND)
    """
    assert "it ran" in autofix_command(tmp_path, "propose", "train.py", prelude=prelude).stderr
    assert reached(servers) == []
