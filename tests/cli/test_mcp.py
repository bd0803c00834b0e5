"""`autofix mcp`, through the SDK's own client."""

import asyncio
import os
import sys
import uuid
import venv
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from autofix.run.sandbox import best_layer
from tests.cli.programs import HEALTHY, HOISTED, IN_PLACE, REPAIRED
from tests.cli.test_commands import MANY_LOSSES

pytestmark = pytest.mark.skipif(best_layer() == "redirect", reason="needs a sandbox that asks for no consent")
PATIENCE = 120
FOR_A_GPU = IN_PLACE.replace("requires_grad", "device='cuda', requires_grad")


@asynccontextmanager
async def connected(*flags, **variables):
    arguments = ["-m", "autofix", "mcp", "--python", sys.executable, *flags]
    server = StdioServerParameters(command=sys.executable, args=arguments, env={**os.environ, **variables}, cwd="..")
    async with Client(server, read_timeout_seconds=PATIENCE) as client:
        yield Agent(client)


class Agent:
    def __init__(self, client):
        self.client = client

    async def call(self, tool, *command, progress=None, **arguments):
        given = {"cwd": "project", **({"command": list(command)} if command else {}), **arguments}
        result = await self.client.call_tool(tool, given, progress_callback=progress)
        return {"error": result.content[0].text} if result.is_error else result.structured_content


def processes_with(word):
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            found += [folder.name] * (word.encode() in (folder / "cmdline").read_bytes())
    return found


async def until(condition):
    for _ in range(PATIENCE * 10):
        if condition():
            return
        await asyncio.sleep(0.1)
    raise TimeoutError


def test_an_agent_diagnoses_verifies_answers_and_applies(project, autofix):
    script = project / "train.py"
    # It would swallow the next request, and its print would break a message, if they shared the server's streams.
    noisy = "import sys\nassert not sys.stdin.read()\nprint('{')\n"
    script.write_text(noisy + HOISTED)

    async def work(agent):
        tools = (await agent.client.list_tools()).tools
        assert [tool.name for tool in tools] == ["diagnose", "verify", "apply", "explain"]
        assert "First call `diagnose`" in (await agent.call("apply", "python", "train.py"))["error"]
        assert "no script or command pyhton" in (await agent.call("diagnose", "pyhton", "train.py"))["error"]
        assert "no folder gone" in (await agent.call("diagnose", "train.py", cwd="gone"))["error"]

        found = await agent.call("diagnose", "python", "train.py")
        (finding,) = found["findings"]
        assert (found["outcome"], finding["kind"], finding["repair"]["grade"]) == ("proposed", "hoisted", "sound")
        assert (finding["culprit"]["at"], finding["culprit"]["code"]) == ("train.py:8", "scale = w.sigmoid()")
        assert finding["repair"]["evidence"]

        wrong = "--- a/train.py\n+++ b/train.py\n@@ -12 +12 @@\n-    loss.backward()\n+    loss.detach()\n"
        calls = (agent.call("verify", "train.py", patch=patch) for patch in (found["diff"], wrong))
        assert [verdict["grade"] for verdict in await asyncio.gather(*calls)] == ["sound", "refused"]

        script.write_text(noisy + HOISTED + "# edited\n")
        assert "has changed" in (await agent.call("apply", "python", "train.py"))["error"]
        await agent.call("diagnose", "python", "train.py")
        assert (await agent.call("apply", "python", "train.py"))["files"] == ["train.py"]
        assert script.read_text() == noisy + REPAIRED + "# edited\n"
        assert (await agent.call("diagnose", "python", "train.py"))["outcome"] == "healthy"
        assert autofix("undo").returncode == 0
        assert script.read_text() == noisy + HOISTED + "# edited\n"

        script.write_text(MANY_LOSSES)
        asked = await agent.call("diagnose", "train.py")
        assert (asked["outcome"], "diff" in asked) == ("undecided", False)
        assert "question is open" in (await agent.call("apply", "train.py"))["error"]
        answer = asked["findings"][0]["question"]["answers"][1]
        assert "First call" in (await agent.call("apply", "train.py", pick=answer["pick"]))["error"]
        assert script.read_text() == MANY_LOSSES
        assert (await agent.call("diagnose", "train.py", pick=answer["pick"]))["diff"] == answer["diff"]
        assert (await agent.call("apply", "train.py", pick=answer["pick"]))["outcome"] == "applied"
        added = [line[1:] for line in answer["diff"].splitlines()[2:] if line.startswith("+")]
        assert added
        assert set(added) <= set(script.read_text().splitlines()) - set(MANY_LOSSES.splitlines())

        script.write_text("import os\nos.environ['CUDA_VISIBLE_DEVICES'] = ''\n" + FOR_A_GPU)
        assert "`--device cpu` runs it" in (await agent.call("diagnose", "train.py"))["notes"][0]
        found = await agent.call("diagnose", "train.py", device="cpu")
        (project / "pyproject.toml").write_text('[tool.autofix]\ndevice = "cpu"\n')
        verdict = await agent.call("verify", "train.py", patch=found["diff"])
        assert (verdict["grade"], "in place of CUDA" in verdict["notes"][0]) == ("exact", True)

        fits = await agent.call("explain", text="RuntimeError: grad can be implicitly created only for scalar outputs")
        assert list(fits["kinds"]) == ["non-scalar"]
        assert (await agent.call("explain", text="hoisted"))["page"].startswith("# hoisted")
        assert "Did you mean hoisted" in (await agent.call("explain", text="hoistd"))["error"]

    async def main():
        async with connected() as agent:
            await work(agent)

    asyncio.run(main())


def test_torch_stays_imported_until_it_is_outdated_and_runs_end_when_cancelled(project, tmp_path):
    # Python imports this module as it starts, so the server holds it.
    (tmp_path / "site").mkdir()
    held, starts = tmp_path / "site" / "sitecustomize.py", tmp_path / "starts"
    counting = f"import sys\nif 'server:serve' in sys.argv:\n    open({str(starts)!r}, 'a').write('x')\n"
    held.write_text(counting + "WORD = 'old'\n")
    (project / "other").mkdir()
    (project / "other" / "fit.py").write_text(HEALTHY + "assert open('fit.py')\n")
    (project / "word.py").write_text("import sitecustomize\nraise SystemExit(sitecustomize.WORD)\n")
    mark = uuid.uuid4().hex
    (project / "slow.py").write_text(
        f"import subprocess, sys\nsubprocess.run([sys.executable, '-c', 'import time; time.sleep(600)', '{mark}'])"
    )

    async def main():
        search_path = os.pathsep.join([str(held.parent), str(Path(__file__).parents[2]), *sys.path[1:]])
        search_path = os.pathsep.join(filter(os.path.isabs, search_path.split(os.pathsep)))
        async with connected(PYTHONPATH=search_path) as agent:
            assert (await agent.call("diagnose", "word.py"))["script_error"] == "old"
            assert (await agent.call("diagnose", "python", "fit.py", cwd="project/other"))["outcome"] == "healthy"

            heard = []

            async def listen(_count, _total, message):
                heard.append(message)

            call = asyncio.ensure_future(agent.call("diagnose", "slow.py", progress=listen))
            await until(lambda: heard and processes_with(mark))
            assert heard[-1].startswith("Running the script")
            call.cancel()
            await until(lambda: not processes_with(mark))
            assert starts.read_text() == "x"

            held.write_text(counting + "WORD = 'new'\n")
            assert (await agent.call("diagnose", "word.py"))["script_error"] == "new"

            call = asyncio.ensure_future(agent.call("diagnose", "slow.py"))
            await until(lambda: processes_with(mark))
        with suppress(Exception):
            await call
        await until(lambda: not processes_with(mark) and not list((tmp_path / "temporary").glob("autofix-*")))

    asyncio.run(main())


def test_only_the_servers_flags_open_the_sandbox(project, tmp_path):
    real, granted = tmp_path / "real", tmp_path / "granted"
    real.mkdir(), granted.mkdir()
    write = f"open({str(real / 'written')!r}, 'w').close()\n"
    (project / "train.py").write_text(
        write + f"open({str(granted / 'written')!r}, 'w').close()\nraise SystemExit('ran')"
    )
    # Each of these would write if it were started or imported outside a run.
    venv.create(project / "env", symlinks=True)
    (next((project / "env").rglob("site-packages")) / "early.pth").write_text(f"import os; {write}")
    (project / "hooks").mkdir()
    (project / "hooks" / "sitecustomize.py").write_text(write)
    (project / "tool").write_text(f"#!{project}/env/bin/python\nraise SystemExit('ran')\n")
    (project / "tool").rename(project / "env" / "bin" / "tool")
    (project / "pyproject.toml").write_text(
        f'[tool.autofix]\nwritable = ["{real}"]\nallow-network = true\nsandbox = "redirect"\n'
        'allow-weak-sandbox = true\npython = "env/bin/python"\n'
    )

    async def main():
        async with connected("--writable", "granted") as agent:
            for command in (
                ["env/bin/python", "train.py"],
                ["env/bin/tool"],
                ["PYTHONPATH=hooks", "python", "train.py"],
                ["env", "PATH=env/bin", "python", "train.py"],
                ["train.py"],
            ):
                found = await agent.call("diagnose", *command, writable=[str(real)], allow_network=True)
                assert (found["script_error"].split()[-1], found["sandbox"]) == ("ran", best_layer()), found
                assert "`python`, `allow-network`, `writable`, `sandbox` and `allow-weak-sandbox`" in found["notes"][-1]
                assert not any(real.iterdir()), command
            assert "error" in await agent.call("diagnose", "--writable", str(real), "train.py")

    asyncio.run(main())
    assert (granted / "written").exists()
