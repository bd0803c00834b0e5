"""Distributed jobs over gloo, with the launcher outside autofix and inside it."""

import select
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.sandbox.support import require
from tests.traces.support import AUTOFIX, autofix, copy_of, proposal, run, summary

TRACE = ["trace", "-o", "job.trace"]
FILES = ["job.rank0.trace", "job.rank1.trace"]


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")
    return copy_of("setups/torchrun", tmp_path / "project")


@pytest.fixture
def port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return str(probe.getsockname()[1])


@pytest.fixture
def torchrun(port):
    return ["-m", "torch.distributed.run", "--nproc_per_node=2", "--master_addr=127.0.0.1", f"--master_port={port}"]


@pytest.mark.parametrize("launcher", ["outside", "inside"])
def test_each_rank_gets_a_file_and_the_job_one_finding(project, torchrun, launcher):
    command = (
        [sys.executable, *torchrun, "-m", "autofix", *TRACE] if launcher == "outside" else [*AUTOFIX, *TRACE, *torchrun]
    )
    done = run([*command, "train.py"], project)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("inplace-operator") == 1
    assert sorted(path.name for path in project.iterdir()) == [*FILES, "train.py"]
    # Only a second run shows the writer, so its rendezvous has worked.
    for name in ("job.trace", *FILES):
        assert summary(proposal(project, name)) == ("inplace-operator", "train.py:14", "unchecked")


def test_a_rank_that_hangs_joins_the_runs_of_the_one_that_fails(project, port):
    """There is no launcher, so rank 0 holds the store."""
    script = project / "train.py"
    only_rank_one = "strain = strain.add_(loads) if dist.get_rank() else strain + loads"
    hanging = "    try:\n        loss.backward()\n    except RuntimeError:\n        __import__('time').sleep(1000)\n"
    script.write_text(
        script.read_text().replace("strain += loads", only_rank_one).replace("    loss.backward()\n", hanging)
    )

    def rank(number):
        place = {"RANK": number, "WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}
        return autofix(project, *TRACE, "train.py", **place)

    with ThreadPoolExecutor() as pool:
        ranks = list(pool.map(rank, "01"))
    assert [each.returncode for each in ranks] == [0, 0], [each.stderr for each in ranks]
    assert summary(proposal(project, "job.trace")) == ("inplace-method", "train.py:14", "unchecked")
    bystander = autofix(project, "propose", "--trace", FILES[0])
    assert bystander.returncode == 2
    assert "rank 1 did" in bystander.stderr


@pytest.mark.parametrize("layer", ["overlay", "landlock"])
def test_under_a_launcher_only_torch_gets_the_network(project, port, layer):
    require(layer)
    (project / "pyproject.toml").write_text('[tool.autofix]\nwritable = ["."]\n')
    with socket.create_server(("127.0.0.1", 0)) as logger:
        post = f"import socket; assert socket.socket().connect_ex({logger.getsockname()})"
        (project / "train.py").write_text(
            "import os, socket, subprocess, sys, torch.distributed as dist\n"
            "dist.init_process_group('gloo')\n"
            "assert os.environ['WANDB_MODE'] == 'disabled'\n"
            "with socket.create_server(('127.0.0.1', 0)) as own:\n"
            "    socket.create_connection(own.getsockname())\n"
            f"{post}\n"
            f"subprocess.run([sys.executable, '-I', '-c', {post!r}], check=True)\n"
            "import torch; torch.ones(1, requires_grad=True).sum().backward()\n"
        )
        place = {"RANK": "0", "WORLD_SIZE": "1", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}
        done = autofix(project, *TRACE, "--sandbox", layer, "train.py", **place)
        assert not select.select([logger], [], [], 0)[0]
    assert done.returncode == 0, done.stderr
    assert f"{project / 'pyproject.toml'} opened the sandbox" in " ".join(done.stderr.split())


def test_ranks_without_a_rendezvous_are_told_what_to_export(project):
    done = autofix(project, *TRACE, "train.py", SLURM_PROCID="1", SLURM_STEP_NUM_TASKS="4", MASTER_ADDR="")
    assert done.returncode == 2
    assert "MASTER_ADDR" in done.stderr
