import json
import shutil
import subprocess
from pathlib import Path

HERE = Path(__file__).parent


def test_the_documented_set_up_repairs_an_unsaved_buffer(script, repaired, environment):
    configuration = Path(environment["XDG_CONFIG_HOME"], "nvim")
    (configuration / "lsp").mkdir(parents=True)
    shutil.copy(HERE.parents[1] / "editors/neovim/autofix.lua", configuration / "lsp")
    (configuration / "init.lua").write_text('vim.lsp.enable("autofix")\n')
    script.write_text(script.read_text().replace("weights", "größe"), encoding="utf-8")

    steps = f"lua vim.schedule(function() local ok, why = pcall(dofile, {json.dumps(str(HERE / 'neovim.lua'))})"
    steps += " if not ok then io.stderr:write(why) end vim.cmd(ok and 'quitall' or 'cquit') end)"
    done = subprocess.run(
        ["nvim", "--headless", script.name, "-c", steps],
        cwd=script.parent,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=300,
    )

    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == {"code": "hoisted", "marked": ["torch.softmax(trust, dim=0)"]}
    assert script.read_text(encoding="utf-8") == "# not saved yet\n" + repaired.replace("weights", "größe")
