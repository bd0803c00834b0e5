"""Each kind of fault in other shapes than its case. corpus/README.md describes the files."""

import pytest

from tests.cases import CORPUS, same_figures


def version(text, keep, drop):
    lines = (line for line in text.splitlines() if not line.endswith(drop))
    return "".join(line.removesuffix(keep).rstrip() + "\n" for line in lines)


@pytest.mark.parametrize("path", sorted((CORPUS / "shapes").glob("*.py")), ids=lambda path: path.stem)
def test_shape(path, bench):
    text = path.read_text()
    expected = text.splitlines()[0].removeprefix("# expect: ")
    report = bench.write(version(text, keep="#-", drop="#+")).propose()
    told = "\n".join(
        str(part)
        for each in report.findings
        for part in (each.kind, each.message, each.detail, *each.refused, *(repair.title for repair in each.repairs))
    )

    assert report.outcome == (expected if expected in ("healthy", "explained") else "proposed"), told or report
    if report.outcome == "proposed":
        (change,) = report.changes
        right = bench.output({change.path: version(text, keep="#+", drop="#-").encode()})
        assert same_figures(bench.output_after(report.changes), right), told
        assert [each.kind for each in report.findings] == expected.split(","), told
