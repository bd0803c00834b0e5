"""A run that lacks room, or whose facts are lost, gives an error and no result."""

import sys

import pytest

from autofix.model.job import InputError
from tests.sandbox.support import HOISTED, autofix_command, require, run, sandbox_for, write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the small disk is a mount")

SMALL_DISK = """
    import os
    from autofix.guest.isolation import linux, namespaces
    namespaces.unshare(linux.CLONE_NEWNS)
    linux.mount(None, "/", flags=linux.MS_REC | linux.MS_PRIVATE)
    os.mkdir("small")
    linux.mount("tmpfs", "small", "tmpfs", options="size=%s")
    os.environ["TMPDIR"] = os.path.abspath("small")
"""
# The disk is full only while the tracer writes, and the script hides every error.
HIDES_IT = """
import contextlib, os, torch
with contextlib.suppress(OSError), open("filler", "wb") as file:
    file.write(bytes(8_000_000))
with contextlib.suppress(Exception):
    torch.ones(1, requires_grad=True).sum().backward()
os.remove("filler")
"""
ONLY_WHEN_REPAIRED = HOISTED % "range(8)" + "    torch.save(torch.zeros(250_000), f'{step}.pt')\n"


@pytest.mark.parametrize(
    ("size", "script"), [("16k", ""), ("4m", HIDES_IT), ("4m", ONLY_WHEN_REPAIRED)], ids=["at once", "hidden", "late"]
)
def test_a_full_temporary_folder_is_named(tmp_path, size, script):
    require("overlay")
    write(tmp_path, {"train.py": script})
    done = autofix_command(tmp_path, "propose", "train.py", prelude=SMALL_DISK % size)
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    assert f"{tmp_path / 'small'} is full" in done.stderr


def test_facts_that_are_lost_for_another_reason(tmp_path):
    script = """
        import resource, torch
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
        torch.ones(1, requires_grad=True).sum().backward()
    """
    write(tmp_path, {"train.py": script})
    with sandbox_for(tmp_path, "train.py") as sandbox, pytest.raises(InputError, match="File too large"):
        run(sandbox)
