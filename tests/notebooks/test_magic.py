"""`%autofix` in a real ipykernel."""

import json
import sys
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager

from tests.cli.test_commands import MANY_LOSSES
from tests.notebooks.support import HOISTED, LOOP, MODEL, REPAIRED_LOOP, SETUP, TRAIN_MODEL

PATIENCE = 180
SHARE_SERVERS = "--IPKernelApp.exec_lines=__import__('tests.servers').servers.share_servers()"
STATE = (
    "print(trust.tolist(), trust.grad, torch.get_rng_state().sum(), [n for n in dir() if n[0] != '_'], sys.last_value)"
)


@dataclass
class Result:
    status: str = ""
    count: int = 0
    printed: str = ""
    shown: dict = field(default_factory=dict)
    offered: list = field(default_factory=list)

    @property
    def text(self):
        return self.shown["text/plain"]


class Kernel:
    def __init__(self, folder):
        spec = folder / "kernels" / "ours" / "kernel.json"
        spec.parent.mkdir(parents=True)
        command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}", SHARE_SERVERS]
        places = {name: str(folder / name) for name in ("IPYTHONDIR", "XDG_STATE_HOME", "TMPDIR")}
        places["PYTHONPATH"] = str(Path(__file__).parents[2])
        (folder / "TMPDIR").mkdir()
        spec.write_text(json.dumps({"argv": command, "display_name": "", "language": "python", "env": places}))
        specs = KernelSpecManager(kernel_dirs=[str(folder / "kernels")])
        self.folder, self.manager = folder, KernelManager(kernel_name="ours", kernel_spec_manager=specs)
        self.manager.start_kernel(cwd=str(folder))
        self.client = self.manager.client()
        self.client.start_channels()
        self.client.wait_for_ready(PATIENCE)

    def run(self, code, cell_id=None, interrupt_at=None):
        result = Result()
        content = {"code": code, "silent": False, "store_history": True, "stop_on_error": False}
        request = self.client.session.msg("execute_request", content, metadata={"cellId": cell_id})
        self.client.shell_channel.send(request)
        while True:
            message = self.client.get_iopub_msg(timeout=PATIENCE)
            content = message["content"]
            if message["parent_header"].get("msg_id") != request["header"]["msg_id"]:
                continue
            result.printed += content.get("text", "")
            result.shown = content.get("data", result.shown)
            if interrupt_at and interrupt_at in result.shown.get("text/plain", ""):
                self.manager.interrupt_kernel()
                interrupt_at = None
            if content.get("execution_state") == "idle":
                break
        while (reply := self.client.get_shell_msg(timeout=PATIENCE))["msg_type"] != "execute_reply":
            pass
        result.status, result.count = reply["content"]["status"], reply["content"]["execution_count"]
        result.offered = [each["text"] for each in reply["content"].get("payload", [])]
        return result


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    kernel = Kernel(tmp_path_factory.mktemp("kernel"))
    yield kernel
    kernel.client.stop_channels()
    kernel.manager.shutdown_kernel(now=True)


@pytest.fixture
def kernel(started):
    """With no variables and no history. Starting a new one would import torch again."""
    started.run("%unload_ext autofix")
    started.run("%reset -f")
    return started


def test_a_question_offers_a_cell_only_once_it_is_answered(kernel):
    kernel.run("%load_ext autofix")
    kernel.run(MANY_LOSSES)
    asked = kernel.run("%autofix")
    assert asked.offered == []
    assert "%autofix --pick 1:2" in asked.text
    (cell,) = kernel.run("%autofix --pick 1:2").offered
    assert "loss.sum().backward()" in cell


def test_loaded_after_the_failure_it_offers_the_cells_and_changes_no_variable(kernel):
    kernel.run("import sys\n%cd .\n" + SETUP)
    assert kernel.run("rows = 8\nmisspelt").status == "error"
    hoisted = kernel.run(HOISTED + "  # </pre><script>$x$\nassert rows")
    assert kernel.run(LOOP).status == "error"
    before = kernel.run(STATE).printed
    kernel.run("%load_ext autofix")
    result = kernel.run("%autofix")
    assert result.text.startswith("hoisted: "), result.text
    assert f"line 2 of In[{hoisted.count}]" in result.text
    assert "&lt;/pre&gt;&lt;script&gt;" in result.shown["text/html"]
    assert "<script>" not in result.shown["text/html"]
    assert [cell.replace("  # </pre><script>$x$", "") for cell in result.offered] == [REPAIRED_LOOP]
    assert kernel.run(f"%autofix --offer {hoisted.count}").offered == [HOISTED.partition("\n")[0] + "\nassert rows"]
    assert before
    assert kernel.run(STATE).printed == before
    assert kernel.run(result.offered[0]).status == "ok"


def test_the_latest_version_of_an_edited_cell_is_the_one_repaired(kernel):
    kernel.run("%load_ext autofix")
    kernel.run(SETUP, "setup")
    kernel.run("def predict(x, trust):\n    return (x @ trust).exp().mul_(2)", "model")
    assert kernel.run(TRAIN_MODEL, "train").status == "error"
    kernel.run(MODEL, "model")
    assert kernel.run(TRAIN_MODEL, "train").status == "error"
    result = kernel.run("%autofix")
    assert result.offered == [MODEL.replace("hidden += 1", "hidden = hidden + 1")], result.text


def test_a_failure_that_needs_a_cell_to_run_twice(kernel):
    update = "loss = ((x @ weights - y) ** 2).mean()\noptimizer.zero_grad()\nloss.backward()\noptimizer.step()"
    for cell in ("%load_ext autofix", SETUP, HOISTED):
        kernel.run(cell)
    assert [kernel.run(update).status for _ in range(2)] == ["ok", "error"]
    result = kernel.run("%autofix")
    assert "it comes from running cells again" in result.text
    assert result.offered == ["weights = torch.softmax(trust, dim=0)\n" + update], result.text


def test_an_imported_file_is_written_only_when_asked(kernel):
    module = kernel.folder / "imported.py"
    module.write_text(MODEL)
    for cell in ("%load_ext autofix", SETUP, "from imported import predict", TRAIN_MODEL):
        kernel.run(cell)
    assert "%autofix --write" in kernel.run("%autofix").text
    assert module.read_text() == MODEL
    kernel.run("%autofix --write")
    assert "hidden = hidden + 1" in module.read_text()


def test_an_interrupt_ends_the_run_and_leaves_nothing_behind(kernel):
    kernel.run("%load_ext autofix")
    kernel.run("import time\nif not hasattr(get_ipython(), 'kernel'):\n    time.sleep(600)")
    result = kernel.run("%autofix", interrupt_at="Running")
    assert (result.status, result.text) == ("ok", "Interrupted. Nothing was changed.\n")
    assert not list((kernel.folder / "TMPDIR").glob("autofix-*"))


def test_bad_use_is_explained_and_unloading_removes_the_magic(kernel):
    kernel.run("%load_ext autofix")
    assert "no cell has run yet" in kernel.run("%autofix").text
    assert "--timeout: invalid seconds value" in kernel.run("%autofix --timeout soon").text
    assert "no repair for In[1]" in kernel.run("%autofix --offer 1").text
    assert "--allow-network" in kernel.run("%autofix --help").text
    kernel.run("%unload_ext autofix")
    assert kernel.run("%autofix").status == "error"
