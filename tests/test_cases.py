"""Every program in corpus/cases gets the right repair, and its tempting repairs are seen through."""

import subprocess

import pytest

from tests.cases import PYTHON, cases_in, same_figures

OUTCOMES = {"repair": "proposed", "explain": "explained", "healthy": "healthy"}
# Nothing in the program says that this guess is wrong, which is why autofix only explains it.
UNDECIDABLE = {"unclear-intent-hebbian/guess-temporary"}


def skip_unless_runnable(case):
    needs = list(case.spec.get("needs", []))
    sources = b"".join(path.read_bytes() for path in (case.folder / "program").rglob("*.py"))
    needs += [name for name in ("tqdm", "tomllib", "numpy") if name.encode() in sources]
    needs += ["torch._dynamo"] if b"torch.compile" in sources else []
    # Before torch 2, DistributedDataParallel itself overwrites BatchNorm's buffers between two forward passes.
    needs += ["torch._dynamo"] if case.folder.name == "setup-ddp-siamese" else []
    probe = "import importlib.util as u, sys; sys.exit(not all(map(u.find_spec, sys.argv[1:])))"
    if needs and subprocess.run([PYTHON, "-c", probe, *needs], capture_output=True, check=False).returncode:
        pytest.skip(f"needs {', '.join(needs)}")


@pytest.mark.parametrize("case", cases_in("cases"), ids=lambda case: case.folder.name)
def test_case(case, bench):
    skip_unless_runnable(case)
    session = bench.load(case)
    report = session.propose()

    assert report.outcome == OUTCOMES[case.spec["expect"]], (report.findings, report.script_error)
    blamed = {f"{bench.name(each.culprit.file)}:{each.culprit.line}" for each in report.findings}
    assert len(blamed) <= 2 * len(blamed & set(case.spec.get("culprit", [])))
    if case.spec["expect"] == "repair":
        printed = bench.output_after(report.changes)
        assert any(same_figures(printed, bench.output_after(bench.changes(diff))) for diff in case.diffs("right"))
    if case.folder.name.startswith("setup-"):  # slow, and their wrong diffs bring nothing new
        return

    if case.diffs("right"):
        assert any(session.verify(bench.changes(diff)).grade in ("exact", "sound") for diff in case.diffs("right"))
    for diff in case.diffs("wrong"):
        expected = "sound" if f"{case.folder.name}/{diff.stem}" in UNDECIDABLE else "refused"
        assert session.verify(bench.changes(diff)).grade == expected, diff.name
