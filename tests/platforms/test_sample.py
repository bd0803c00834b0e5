"""Ten cases of the corpus, each of another kind, for the systems on which every run has to import torch."""

import sys

import pytest

from autofix.model.job import Access
from tests.cases import CORPUS, Bench, Case

pytestmark = pytest.mark.skipif(sys.platform == "linux", reason="the whole corpus runs here")

SAMPLE = {
    "hoisted": "hoisted-chain-pose",
    "inplace-leaf": "manual-step-spiral",
    "inplace-operator": "setup-crlf-physics",
    "inplace-flag": "dropout-flag-churn",
    "carried-state": "carried-cat-cell",
    "shared-graph": "shared-graph-multitask",
    "early-step": "step-reorder-denoiser",
    "cut-graph": "cut-graph-quantiles",
    "non-leaf": "non-leaf-pendulum",
    "missing-zero-grad": "silent-no-zero-grad-birdsong",
}


@pytest.mark.parametrize("kind", SAMPLE)
def test_the_repaired_program_learns_what_the_right_one_does(kind, tmp_path, request):
    case = Case(CORPUS / "cases" / SAMPLE[kind])
    bench = Bench(tmp_path, access=Access(weak_consent=True))
    request.addfinalizer(bench.close)
    report = bench.load(case).propose()

    assert report.outcome == "proposed", (report.findings, report.script_error, report.notes)
    [finding] = report.findings
    assert finding.kind == kind
    assert f"{bench.name(finding.culprit.file)}:{finding.culprit.line}" in case.spec["culprit"]
    assert bench.is_right(report.changes, case)
