"""`explain` on the errors that torch raises, as people paste and save them."""

import codecs
import re
import runpy
import subprocess
import textwrap
import traceback

import pytest

from autofix.fronts.explaining import explained
from autofix.guest.tracer.errors import MISUSES, SYMPTOMS
from autofix.kinds import page_text
from autofix.kinds.matching import match
from autofix.model.job import InputError
from autofix.repair.misuse import REASONS
from tests.cases import PYTHON

X = "import torch\nx = torch.rand(3, requires_grad=True)\n"


def example(kind):
    return re.search(r"```python\n(.*?)```", page_text(kind), re.DOTALL)[1]


def raised(project, text):
    """What Python prints."""
    script = project / "src" / "my train.py"
    script.parent.mkdir(exist_ok=True)
    script.write_text(text)
    with pytest.raises(Exception) as caught:
        runpy.run_path(str(script))
    frames = caught.tb
    while frames.tb_frame.f_code.co_filename != str(script):
        frames = frames.tb_next
    return "".join(traceback.format_exception(caught.type, caught.value, frames))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "kind",
    [
        *("inplace-flag", "early-step", "inplace-view", "inplace-leaf", "hoisted", "accumulator", "non-leaf"),
        *("cut-graph", "needs-detach", "non-scalar", "unused-input", "none-grad", "inference-tensor", "attached-copy"),
    ],
)
def test_an_error_leads_to_its_kind_and_its_script(project, kind):
    explanation = explained(raised(project, example(kind)), project)
    assert kind in explanation.kinds
    assert "missing-zero-grad" not in explanation.kinds
    assert explanation.command == ("src/my train.py",)


def test_errors_that_no_page_shows(project):
    def kinds(line):
        return explained(raised(project, X + line), project).kinds

    assert kinds("torch.autograd.grad(x.sum(), torch.ones(1))") == ("cut-graph",)
    assert kinds("torch.add(x, 1, out=torch.ones(3))") == ("inplace-method",)
    assert kinds("torch.distributions.Normal(x * torch.nan, 1)") == ("masked-nan", "nan-gradient")
    assert explained(raised(project, X + "x.resize_(4)"), project).advice == REASONS["resize"][1]
    for other in ("x @ torch.ones(4)", "raise KeyError('finance')", "raise ValueError('names cannot be empty')"):
        with pytest.raises(InputError, match="no error of autograd's"):
            kinds(other)
    assert "nan-gradient" in explained("loss is nan", project).kinds
    assert all(match(words).kinds for words, _ in (*SYMPTOMS, *MISUSES))


def hard_wrapped(text, width):
    return "\n".join(line[at : at + width] for line in text.splitlines() for at in range(0, len(line), width))


def test_every_form_of_a_log_gives_the_same(project):
    error = raised(project, example("hoisted"))
    clean = explained(error, project)
    earlier = raised(project, example("non-scalar"))
    ranked = textwrap.indent("\n".join(textwrap.fill(line, 44) for line in error.splitlines()[-1:]), "[rank1]: ")
    forms = {
        "PowerShell": codecs.BOM_UTF16_LE
        + f"python : {hard_wrapped(error, 41)}".replace("\n", "\r\n").encode("utf-16-le"),
        "UTF-16 without a mark": error.encode("utf-16-le"),
        "colours": re.sub(r"(graph|my train\.py|File)", "\x1b[1;35m\\1\x1b[0m", error).encode(),
        "ranks": (textwrap.indent(error.rpartition("RuntimeError")[0], "[rank1]: ") + ranked).encode(),
        "quoted": textwrap.indent(hard_wrapped(error, 37), "> ").encode(),
        "long": earlier.encode() + b"step 1: loss 0.5 \xe9\r" * 500_000 + error.encode() + b"cleaning up\n" * 1000,
        "two errors": (earlier + error).encode(),
        "another machine": error.replace(str(project), "C:\\Users\\me\\work").replace("src/", "src\\").encode(),
    }
    for name, content in forms.items():
        (project / "log").write_bytes(content)
        found = explained("log", project)
        assert (found.kinds, found.command) == (clean.kinds, ("src/my train.py",)), name
        assert ("launcher" in found.remark) == (name == "ranks")


def test_the_command_takes_an_error_in_any_way(project, autofix):
    (project / "pkg").mkdir()
    (project / "pkg" / "fit.py").write_text(X + "x.numpy()")
    error = subprocess.run([PYTHON, "-m", "pkg.fit"], capture_output=True, text=True).stderr
    (project / "error.txt").write_text(error)
    piped = autofix("explain", input=error).stdout
    assert "needs-detach" in piped
    assert "autofix propose -m pkg.fit\n" in piped
    assert autofix("explain", "error.txt").stdout == autofix("explain", error).stdout == piped
    # As a shell passes it on when the quotes are forgotten.
    unquoted = re.sub(r"['()]", "", error.splitlines()[-1]).split()
    assert "needs-detach" in autofix("explain", *unquoted, "--", "-1").stdout
    for words, message in (
        (["missing", "detach"], "Did you mean missing-detach?"),
        (["nan"], "masked-nan, nan-gradient"),
        (["gone.log"], "no file gone.log"),
        (["pkg/fit.py"], "autofix propose pkg/fit.py"),
        (["-"], "no error of autograd's in the input"),
    ):
        done = autofix("explain", *words)
        assert (done.returncode, message in done.stderr) == (2, True), done.stderr
