"""Every program in corpus/cases gets the right repair, and its tempting repairs are seen through."""

import os
import subprocess

import pytest

from tests.cases import PYTHON, answered, cases_in

OUTCOMES = {"repair": ("proposed", "undecided"), "explain": ("explained", "undecided"), "healthy": ("healthy",)}
# Every other case has one meaning, which the runs must show.
ASKING = {
    "accumulator-sum-epidemic",
    "attached-advantage-corridor",
    "attached-fake-ring",
    "carried-hidden-chars",
    "helper-step-autoencoder",
    "non-scalar-weighted",
    "old-log-probs-drones",
    "one-fake-many-steps",
    "overwrite-and-attached-survey",
    "own-backward-lightning",
    "respelled-clear-method",
    "respelled-draw-in-helper",
    "respelled-full-buffer",
    "respelled-named-factor",
    "respelled-named-target",
    "respelled-replay-helper",
    "retained-state-spiking",
    "running-average-bandit",
    "sam-unreset-sum",
    "setup-late-pricing",
    "setup-lightning-language",
    "silent-cut-term",
    "silent-leak-into-critic",
    "silent-leaked-gradient",
    "silent-nan-singular",
    "silent-no-path",
    "silent-unstepped-layer",
    "three-faults-river",
    "wild-cache-by-equal-values-lens",
    "wild-carried-features-second-path-sluice",
}
# Right patches that match none of autofix's readings, so that `verify` neither confirms nor refuses them.
UNCONFIRMED = {
    "attached-fake-ring/detach-and-new-noise",
    "critic-step-sac/fresh-forward-new-sample",
    "joint-actions/fresh-joint-action",
    "non-scalar-weighted/weighted-mean",
    "sharpness-second-pass/second-forward",
    "silent-inner-loop-copy/first-order",
    "silent-inner-loop-copy/functional-inner-loop",
    "skip-flag-superres/raw-skip",
    "thread-hoisted-scale/scale-only-the-start",
    "thread-vae-gan-steps/fresh-forward-new-samples",
    "thread-vae-gan-steps/steps-last-with-inputs",
    "wild-carried-features-second-path-sluice/move-after-step",
}


def skip_unless_runnable(case):
    needs = list(case.spec.get("needs", []))
    sources = b"".join(path.read_bytes() for path in (case.folder / "program").rglob("*.py"))
    needs += [name for name in ("tqdm", "tomllib", "numpy") if name.encode() in sources]
    needs += ["torch.amp.grad_scaler"] if b"torch.amp.GradScaler" in sources else []
    needs += ["torch._dynamo"] if b"torch.compile" in sources else []
    # Before torch 2, DistributedDataParallel itself overwrites BatchNorm's buffers between two forward passes.
    # And `zero_grad` leaves zeros, on which Adam moves the kiln's idle head.
    needs += ["torch._dynamo"] if case.folder.name in ("setup-ddp-siamese", "wild-two-steps-one-optimizer-kiln") else []
    probe = "import importlib.util as u, sys; sys.exit(not all(map(u.find_spec, sys.argv[1:])))"
    if needs and subprocess.run([PYTHON, "-c", probe, *needs], capture_output=True, check=False).returncode:
        pytest.skip(f"needs {', '.join(needs)}")


@pytest.mark.parametrize("case", cases_in("cases"), ids=lambda case: case.folder.name)
def test_case(case, bench):
    skip_unless_runnable(case)
    session = bench.load(case)
    report = session.propose()

    assert report.outcome in OUTCOMES[case.spec["expect"]], (report.findings, report.script_error)
    assert (report.outcome == "undecided") == (case.folder.name in ASKING)
    if case.spec["expect"] == "repair":
        report = next((answer for answer in answered(session) if bench.is_right(answer.changes, case)), None)
        assert report, "no answer is a right repair"
    blamed = {f"{bench.name(finding.culprit.file)}:{finding.culprit.line}" for finding in report.findings}
    assert blamed <= set(case.spec.get("culprit", []))
    if case.spec.get("needs") or case.folder.name.startswith("setup-"):  # slow, and their diffs bring nothing new
        return

    for diff in case.diffs("right"):
        verdict = session.verify(bench.changes(diff))
        is_known = f"{case.folder.name}/{diff.stem}" in UNCONFIRMED
        # An old torch cannot hold random draws still, which checking a fresh forward pass may need.
        passing = ("exact", "sound", *(["unchecked"] if "AUTOFIX_TEST_PYTHON" in os.environ else []))
        assert verdict.grade in (("unchecked",) if is_known else passing), (diff.name, verdict.reason)
    for diff in case.diffs("wrong"):
        verdict = session.verify(bench.changes(diff))
        # What is wrong for this program's author may be another reading, which the verdict must then name.
        names_its_reading = any(line.startswith("it takes this reading") for line in verdict.evidence)
        assert verdict.grade in ("refused", "unchecked") or (verdict.grade == "sound" and names_its_reading), diff.name
