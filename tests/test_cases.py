"""Every program in corpus/cases gets the right repair, and its tempting repairs are seen through."""

import subprocess

import pytest

from tests.cases import PYTHON, answered, cases_in, same_figures

OUTCOMES = {"repair": ("proposed", "undecided"), "explain": ("explained",), "healthy": ("healthy",)}
# Every other case has one meaning, which the runs must show.
ASKING = {
    "accumulator-sum-epidemic",
    "attached-advantage-corridor",
    "attached-fake-ring",
    "carried-hidden-chars",
    "helper-step-autoencoder",
    "non-scalar-weighted",
    "old-log-probs-drones",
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
    "silent-leak-into-critic",
    "three-faults-river",
    "wild-cache-by-equal-values-lens",
    "wild-carried-features-second-path-sluice",
    "wild-two-steps-one-optimizer-kiln",
}


def skip_unless_runnable(case):
    needs = list(case.spec.get("needs", []))
    sources = b"".join(path.read_bytes() for path in (case.folder / "program").rglob("*.py"))
    needs += [name for name in ("tqdm", "tomllib", "numpy") if name.encode() in sources]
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
        report = next((each for each in answered(session) if is_right(each, case, bench)), None)
        assert report, "no answer is a right repair"
    blamed = {f"{bench.name(each.culprit.file)}:{each.culprit.line}" for each in report.findings}
    assert len(blamed) <= 2 * len(blamed & set(case.spec.get("culprit", [])))
    if case.spec.get("needs") or case.folder.name.startswith("setup-"):  # slow, and their diffs bring nothing new
        return

    grades = {session.verify(bench.changes(diff)).grade for diff in case.diffs("right")}
    assert "refused" not in grades
    assert grades & {"exact", "sound"} or not grades
    for diff in case.diffs("wrong"):
        verdict = session.verify(bench.changes(diff))
        # What is wrong for this program's author may be another reading, which the verdict must then name.
        names_its_reading = any(each.startswith("it takes this reading") for each in verdict.evidence)
        assert verdict.grade in ("refused", "unchecked") or (verdict.grade == "sound" and names_its_reading), diff.name


def is_right(report, case, bench):
    printed = bench.output_after(report.changes)
    return any(same_figures(printed, bench.output_after(bench.changes(diff))) for diff in case.diffs("right"))
