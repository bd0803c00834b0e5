"""Each kind of fault in other shapes than its case. corpus/README.md describes the files."""

import pytest

from tests.cases import SHAPES, answered, same_figures


@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: shape.path.stem)
def test_shape(shape, bench):
    session = bench.write(shape.broken)
    report = session.propose()
    told = "\n".join(
        str(part)
        for each in report.findings
        for part in (each.kind, each.message, each.detail, *each.refused, *(repair.title for repair in each.repairs))
    )

    assert report.outcome == shape.outcome, told or report
    if shape.kinds:
        right = bench.output_of(shape.right)
        repairs = (each for each in answered(session) if same_figures(bench.output_after(each.changes), right))
        assert shape.kinds in ([finding.kind for finding in each.findings] for each in repairs), told
