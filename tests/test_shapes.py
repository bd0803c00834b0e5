"""Each kind of fault in other shapes than its case. corpus/README.md describes the files."""

import pytest

from tests.cases import SHAPES, answered, same_figures


@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: shape.path.stem)
def test_shape(shape, bench):
    session = bench.write(shape.broken)
    report = session.propose()
    told = "\n".join(
        str(part)
        for finding in report.findings
        for part in (
            finding.kind,
            finding.message,
            finding.detail,
            *finding.refused,
            *(repair.title for repair in finding.repairs),
        )
    )

    assert report.outcome == shape.outcome, told or report
    if shape.kinds:
        right = bench.output_of(shape.right)
        repairs = (answer for answer in answered(session) if same_figures(bench.output_after(answer.changes), right))
        assert shape.kinds in ([finding.kind for finding in answer.findings] for answer in repairs), told
