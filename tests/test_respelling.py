"""How a program is written may cost it its repair, but never makes the repair wrong."""

import os

import pytest

from tests.cases import SHAPES, same_figures
from tests.respelling import RESPELLINGS

REPAIRED = [shape for shape in SHAPES if shape.right != shape.broken and shape.kinds]
# Every third shape is respelled, and the respellings take turns, unless all are asked for.
PAIRS = [
    pytest.param(shape, respell, id=f"{shape.path.stem}-{respell.__name__}")
    for number, shape in enumerate(REPAIRED)
    for turn, respell in enumerate(RESPELLINGS)
    if os.environ.get("AUTOFIX_ALL_SPELLINGS") or number % (3 * len(RESPELLINGS)) == 3 * turn
]


@pytest.mark.parametrize(("shape", "respell"), PAIRS)
def test_a_respelled_program_gets_no_wrong_repair(shape, respell, bench):
    session = bench.write(respell(shape.broken))
    right = bench.output_of(shape.right)
    assert same_figures(bench.output_of(respell(shape.right)), right), "the respelling changes the program"

    report = session.propose()
    assert report.findings, report
    if report.outcome == "proposed":
        assert same_figures(bench.output_after(report.changes), right), report.changes[0].after.decode()
