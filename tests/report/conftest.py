import pytest

from autofix.model.report import FileChange, Finding, Refusal, Related, Repair, Report, Span

SOURCE = b"""\
small = codes / 8
for step in range(STEPS):
    decoded = torch.matmul(small, decoder)
    error = (decoded - target).abs().sum()
    error.backward()"""
MOVED = SOURCE.replace(b"small = codes / 8\n", b"").replace(b"    decoded =", b"    small = codes / 8\n    decoded =")
RETAINED = SOURCE.replace(b"backward()", b"backward(retain_graph=True)")


@pytest.fixture
def report(tmp_path):
    """One finding with two repairs, in a file whose name needs escaping."""
    file = tmp_path / "my codes,v2.py"
    moved, retained = ((FileChange(file, SOURCE, after),) for after in (MOVED, RETAINED))
    finding = Finding(
        "hoisted",
        "`small` is computed once, but `codes` changes at every step",
        "The first backward freed the graph of `small`, and step 2 needs it again.",
        Span(file, 1, 9, 1, 18),
        "computed once, before the loop",
        (
            Related("fails", Span(file, 5, 5, 5, 21), "fails at step 2"),
            Related("freed", Span(file, 5, 5, 5, 21), "freed it at step 1"),
            Related("used", Span(file, 3, 28, 3, 33), "used again at step 2"),
        ),
        (
            Repair("move line 1 into the loop", "sound", "`small` follows", ("ran to the end",), moved),
            Repair("retain the graph", "sound", "", ("ran 30 steps",), retained, "`small` keeps its first value."),
        ),
        (Refusal("detach `small`", "`codes` would get no gradient."),),
    )
    return Report("proposed", "overlay", (finding,), moved, sources={file: SOURCE})
