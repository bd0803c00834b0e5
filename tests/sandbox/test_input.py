"""Every run reads the same standard input, and input that no run reads stays where it is."""

import os
import pty
import socket
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import replace

import pytest

from autofix.model.job import Access, InputError
from autofix.run.sandbox import _input, blame, replayable
from tests.sandbox.support import HOISTED, autofix_command, eventually, run, sandbox_for, succeeds, write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a pipe cannot be looked at")

COUNT = "import sys; lines = list(sys.stdin); print(len(lines), lines[-1:], sys.stdin.seekable())"
# Each run of a child imports torch anew, and an optimizer would double that cost.
OVERWRITES = "import torch\ny = torch.ones(2, requires_grad=True).exp()\ny += 1\ny.sum().backward()\n"


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    project = tmp_path_factory.mktemp("project")
    write(project, {"train.py": ""})
    with sandbox_for(project, "train.py") as sandbox:
        yield sandbox, project / "train.py"


@pytest.fixture
def reading(shared):
    """Gives the one sandbox another input, which saves an import of torch for each test."""
    sandbox, script = shared

    def attach(stream):
        sandbox._job = replace(sandbox._job, input=replayable(stream.fileno()))
        return lambda source: run(sandbox, {script: source})

    return attach


@pytest.fixture(params=["pipe", "socket"])
def channel(request):
    ends = os.pipe() if request.param == "pipe" else [each.detach() for each in socket.socketpair()]
    with open(ends[0], "rb", 0) as reader, open(ends[1], "wb", 0) as writer:
        yield reader, writer


def test_each_run_gets_all_of_a_long_pipe_however_little_the_last_one_read(reading):
    with subprocess.Popen(["seq", "200000"], stdout=subprocess.PIPE) as numbers:
        run_with = reading(numbers.stdout)
        printed = [succeeds(run_with(source)) for source in ("print(input())", COUNT, COUNT)]
    assert printed == ["1\n", *["200000 ['200000\\n'] False\n"] * 2]


def test_a_file_is_read_from_where_it_stood_and_can_be_sought(reading, tmp_path):
    write(tmp_path, {"data": "skipped\na\nb\n"})
    with open(tmp_path / "data", "rb", 0) as file:
        file.readline()
        run_with = reading(file)
        assert [succeeds(run_with(COUNT)) for _ in range(2)] == ["2 ['b\\n'] True\n"] * 2
        assert file.read() == b"a\nb\n"


def test_input_is_not_awaited_and_not_taken_until_a_run_reads_it(reading, channel):
    reader, writer = channel
    run_with = reading(reader)
    assert succeeds(run_with("print('done')")) == "done\n"
    writer.write(b"for someone else\n")
    succeeds(run_with(""))
    writer.write(b"first\n")
    assert reader.readline() == b"for someone else\n"
    assert [succeeds(run_with("print(input())")) for _ in range(2)] == ["first\n"] * 2


def test_a_run_that_is_stopped_beside_a_silent_pipe_says_so(reading, shared, channel):
    reading(channel[0])
    sandbox, script = shared
    process = sandbox.start({script: b"input()"}, {})
    eventually(lambda: sandbox._job.input.is_awaited)
    assert "< /dev/null" in blame(process.stop(), sandbox.layer, Access())


def test_endless_input_is_an_error_only_for_a_script_that_reads_past_the_limit(reading):
    with subprocess.Popen(["cat", "/dev/zero"], stdout=subprocess.PIPE) as endless:
        run_with = reading(endless.stdout)
        assert succeeds(run_with("import sys; print(len(sys.stdin.read(9)))")) == "9\n"
        with pytest.raises(InputError, match=f"{_input.MOST_BYTES >> 20} MiB.*< FILE"):
            run_with("import os\nwhile os.read(0, 1 << 20): pass")


def test_a_terminal_is_not_read():
    with ExitStack() as stack:
        near, far = (stack.enter_context(open(each, "rb")) for each in pty.openpty())
        assert replayable(near.fileno()) is replayable(far.fileno()) is None


def test_what_the_script_reads_is_no_answer_to_our_question(tmp_path):
    write(tmp_path, {"train.py": HOISTED % "sys.stdin"})
    done = autofix_command(tmp_path, "apply", "train.py", input="y\n" * 8)
    assert done.returncode == 1, done.stderr
    assert "8 updates" in done.stderr


def test_the_fault_of_a_shells_child_is_repaired_on_a_piped_answer(tmp_path):
    launch = "import os, sys; os.system(f'PYTHONPATH=. {sys.executable} train.py')"
    write(tmp_path, {"launch.py": launch, "train.py": OVERWRITES})
    done = autofix_command(tmp_path, "apply", "launch.py", input="y\n")
    assert done.returncode == 0, done.stderr
    assert "\ny = y + 1\n" in (tmp_path / "train.py").read_text()
