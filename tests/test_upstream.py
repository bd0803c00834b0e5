"""A fault in an installed package is named there, and its patch is checked, shown and never written."""

import compileall
import json
import shutil
import subprocess
import sys

import pytest
from lsprotocol import types
from pygls.workspace import Workspace

from autofix.fronts.lsp.actions import code_actions
from autofix.fronts.lsp.diagnostics import Result, shown_findings
from autofix.fronts.lsp.documents import Documents
from autofix.fronts.report.github import report_github
from autofix.fronts.report.sarif import report_sarif
from tests.cases import CORPUS

LAYERS = """\
import torch


class Memory(torch.nn.Linear):
    def forward(self, x):
        optimizer, hidden = torch.optim.SGD(self.parameters(), lr=0.1), torch.zeros(4, 3)
        for _ in range(6):
            hidden = torch.tanh(super().forward(x + hidden))
            optimizer.zero_grad()
            (hidden - 1).square().mean().backward()
            optimizer.step()
        return super().forward(x)


class Gate(torch.nn.Linear):
    def forward(self, x):
        gate = super().forward(x).sigmoid()
        gate *= 2
        out = gate.exp()
        out -= 1
        return out


def squash(x):
    return x.tanh()


def halve_(x):
    x /= 2
    return None


def descend(loss):
    loss.backward()


def fit(compute_loss, optimizer):
    for _ in range(6):
        compute_loss().backward()
        optimizer.step()
        optimizer.zero_grad()
"""
SCRIPT = """\
import sys
sys.path.insert(0, {folder!r})
import layers, torch
torch.manual_seed(0)
model = {model}(3, 3)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for step in range(6):
    out = model(torch.randn(4, 3))
    {extra}
    optimizer.zero_grad()
    layers.descend(out.square().mean())
    optimizer.step()
"""


@pytest.fixture(scope="module")
def module(tmp_path_factory):
    """Outside the project and with bytecode, as pip leaves it."""
    file = tmp_path_factory.mktemp("environment").resolve() / "site-packages" / "layers.py"
    file.parent.mkdir()
    file.write_text(LAYERS)
    compileall.compile_file(file, quiet=1)
    return file


def proposed(bench, module, model, extra="pass"):
    report = bench.write(SCRIPT.format(folder=str(module.parent), model=model, extra=extra)).propose()
    assert (report.outcome, report.changes, module.read_text()) == ("explained", (), LAYERS)
    assert not any(finding.repairs or finding.question for finding in report.findings)
    return report


def text_at(span):
    return span.file.read_text().splitlines()[span.line - 1].strip()


def test_a_state_that_a_package_carries_gets_a_patch(bench, module):
    (finding,) = proposed(bench, module, "layers.Memory").findings
    assert (finding.kind, finding.culprit.file, finding.upstream.name) == ("carried-state", module, "layers")
    assert b".detach()" in finding.upstream.patches[0].changes[0].after


def test_each_fault_of_a_package_gets_a_patch_that_no_tool_offers_to_make(bench, module):
    report = proposed(bench, module, "layers.Gate")
    assert {text_at(finding.culprit) for finding in report.findings} == {"gate *= 2", "out -= 1"}
    assert all(finding.upstream.patches for finding in report.findings)

    results = json.loads(report_sarif(report, bench.folder))["runs"][0]["results"]
    assert [result["fixes"] for result in results] == [[], []]
    assert results[0]["properties"]["upstream"]["patches"][0]["diff"].startswith("--- a/layers.py")
    assert report_github(report, bench.folder).startswith("::error file=entry.py,line=8,")

    uri, result = (bench.folder / "entry.py").as_uri(), Result(report)
    documents = Documents(Workspace(bench.folder.as_uri()))
    shown, _ = shown_findings(result, documents)
    assert (shown.uri, shown.diagnostic.range.start.line) == (uri, 7)
    assert all(part in shown.diagnostic.message for part in ("`layers`", "What to do: ", "Patch to send upstream"))
    for target in (uri, module.as_uri()):
        request = types.TextDocumentIdentifier(target), shown.diagnostic.range, types.CodeActionContext([])
        assert not list(code_actions(result, types.CodeActionParams(*request), documents))


def test_a_script_that_hands_a_saved_tensor_to_a_writer_keeps_the_blame(bench, module):
    # Inside `exec`, both calls are out of reach of an edit.
    extra = "exec('out = layers.squash(out)')\n    exec('layers.halve_(out)')"
    (finding,) = proposed(bench, module, "torch.nn.Linear", extra).findings
    assert (finding.upstream, text_at(finding.culprit)) == (None, "exec('layers.halve_(out)')")
    installed = {(place.role, text_at(place.span)) for place in finding.related if place.span.file == module}
    assert installed == {("saved", "return x.tanh()"), ("changed", "x /= 2")}


def test_a_trainer_that_only_calls_backward_for_the_script_is_not_blamed(bench, module):
    extra = "layers.fit(lambda: (out.sum().backward(), out.sum())[1], optimizer)  # autofix: ignore"
    (finding,) = proposed(bench, module, "torch.nn.Linear", extra).findings
    assert (finding.upstream, finding.culprit.file.name) == (None, "entry.py")


def autofix(folder, *arguments):
    return subprocess.run([sys.executable, "-m", "autofix", *arguments], cwd=folder, capture_output=True, text=True)


def test_apply_leaves_the_package_alone_and_its_patch_mends_it(tmp_path):
    project = shutil.copytree(CORPUS / "cases" / "wild-installed-generic-write-meters" / "program", tmp_path / "copy")
    done = autofix(project, "apply", "--yes", "--unsafe", "--format", "json", "meters.py")
    report = json.loads(done.stdout)
    (finding,) = report["findings"]
    assert (done.returncode, report["diff"], finding["repairs"]) == (3, "", [])
    assert "clone" in finding["advice"]
    places = [finding["culprit"], *finding["related"]]
    lines = [f"{place['file'].rpartition('/')[2]}:{place['line']}" for place in places]
    assert lines[0] == "__init__.py:15"
    assert {"__init__.py:14", "slots.py:12", "meters.py:12"} <= set(lines)

    diff = finding["upstream"]["patches"][0]["diff"]
    subprocess.run(["git", "apply"], input=diff, text=True, cwd=project / "deps" / "site-packages", check=True)
    assert subprocess.run([sys.executable, "meters.py"], cwd=project, capture_output=True).returncode == 0


def test_a_trace_names_the_line_of_the_write_and_not_the_next(tmp_path):
    project = shutil.copytree(CORPUS / "cases" / "setup-installed-tagging" / "program", tmp_path / "copy")
    assert autofix(project, "trace", "-o", "job.trace", "train.py").returncode == 0
    (finding,) = json.loads(autofix(project, "propose", "--format", "json", "--trace", "job.trace").stdout)["findings"]
    assert [place["line"] for place in finding["related"] if "gatedpool" in place["file"]] == [16]
