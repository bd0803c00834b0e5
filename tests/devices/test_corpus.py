"""The corpus, with the device as the default one: what a repaired program learns there is what the right one does."""

import os

import pytest

from tests.cases import SHAPES, answered, cases_in, require_right_repair

IS_WHOLE = "AUTOFIX_ALL_ON_DEVICE" in os.environ
CPU_ONLY = {
    *("gradients-set-by-hand", "numpy-function-in-the-loss", "joint-actions"),  # they hand a tensor to NumPy as it is
    *("scaler-built-in-the-loop", "input-grad-none"),  # they name the CPU
    "ddp-unused",  # the stand-in has no collectives
}
SHARE = [shape for shape in SHAPES[:: 1 if IS_WHOLE else 5] if shape.path.stem not in CPU_ONLY]
CASES = [
    case
    for case in cases_in("cases")[:: 1 if IS_WHOLE else 12]
    if not (case.spec.get("needs") or case.folder.name.startswith("setup-") or case.folder.name in CPU_ONLY)
]


def repairs(report):
    """Without the move to the host that NumPy needs."""
    return [
        (each.kind, [[change.after.replace(b".cpu()", b"") for change in one.changes] for one in each.repairs])
        for each in report.findings
    ]


@pytest.mark.parametrize("shape", SHARE, ids=lambda shape: shape.path.stem)
def test_shape(shape, on_device):
    require_right_repair(shape, on_device)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.folder.name)
def test_case(case, bench, request):
    on_cpu = bench.load(case).propose()
    on_device = request.getfixturevalue("on_device")
    session = on_device.load(case)
    report = session.propose()
    assert (report.outcome, repairs(report)) == (on_cpu.outcome, repairs(on_cpu)), report.script_error
    if case.spec["expect"] == "repair":
        assert any(on_device.is_right(answer.changes, case) for answer in answered(session))
