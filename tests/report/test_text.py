import io
from dataclasses import replace

import pytest
from rich.cells import cell_len

from autofix.fronts.report.page import Page
from autofix.fronts.report.text import show_report, show_verdict
from autofix.kinds.advice import ADVICE
from autofix.model.report import FileChange, Finding, Refusal, Repair, Report, Span, Upstream, Verdict
from autofix.run.sandbox import LIMITS

HOSTILE = "\x1b]0;title\x07\x9b2J\u202e[red]"


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in ("NO_COLOR", "FORCE_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TERM", "xterm")


def shown(subject, root, show=show_report, encoding="utf-8"):
    stream = io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)
    show(Page(stream), subject, root)
    return stream.buffer.getvalue().decode(encoding)


def snippet(root, source, *place):
    file = root / "a.py"
    finding = Finding("hoisted", "cause", "", Span(file, *place), "here")
    text = shown(Report("explained", "overlay", (finding,), sources={file: source.encode()}), root)
    return [line for line in text.splitlines() if "│" in line]


def test_the_whole_report(report, tmp_path):
    expected = f"""\
hoisted: `small` is computed once, but `codes` changes at every step
The first backward freed the graph of `small`, and step 2 needs it again.

  my codes,v2.py
  1 │ small = codes / 8
    │         ^^^^^^^^^ computed once, before the loop
  3 │     decoded = torch.matmul(small, decoder)
    │                            ----- used again at step 2
  5 │     error.backward()
    │     ---------------- fails at step 2; freed it at step 1

Repair 1 of 2 (sound, the default): move line 1 into the loop
  my codes,v2.py
  1 │ -small = codes / 8
  2 │  for step in range(STEPS):
    │ +    small = codes / 8
  3 │      decoded = torch.matmul(small, decoder)

  ✓ ran to the end
  Assumes that `small` follows.

Repair 2 of 2 (sound): retain the graph
  my codes,v2.py
  4 │      error = (decoded - target).abs().sum()
  5 │ -    error.backward()
    │ +    error.backward(retain_graph=True)

  ✓ ran 30 steps
  `small` keeps its first value.
  Choose it with `--pick 2`.

  ✗ Refused (detach `small`): `codes` would get no gradient.

Sandbox: overlay. {LIMITS["overlay"]}
"""
    assert shown(report, tmp_path) == expected


def test_several_findings_are_numbered_for_pick(report, tmp_path):
    text = shown(replace(report, findings=(report.findings[0], replace(report.findings[0], picked=1))), tmp_path)
    for part in ("[1/2] hoisted", "--pick 1:2", "[2/2] hoisted", "Repair 2 of 2 (sound, picked)", "--pick 2:1"):
        assert part in text


def test_the_mark_stays_under_its_expression_after_tabs_and_wide_characters(tmp_path):
    assert snippet(tmp_path, "\t损失\t= 权重 * x\n", 1, 7, 1, 9) == [
        "  1 │     损失    = 权重 * x",
        "    │               ^^^^ here",
    ]


def test_a_long_line_is_cut_around_the_mark(tmp_path):
    code, mark = snippet(tmp_path, "a + " * 500 + "culprit" + " + b" * 500, 1, 2001, 1, 2008)
    assert code.index("culprit") == mark.index("^^^^^^^ here")
    assert code.count("…") == 2
    assert cell_len(code) <= 160


def test_a_long_expression_shows_its_first_lines_and_its_last(tmp_path):
    assert snippet(tmp_path, "y = f(\r\n  a,\r\n  b,\r\n  c,\r\n  d,\r\n) + 1\r\n", 1, 5, 6, 2) == [
        "  1 │ y = f(",
        "    │     ^^",
        "  2 │   a,",
        "    │   ^^",
        "  3 │   b,",
        "    │   ^^",
        "  6 │ ) + 1",
        "    │ ^ here",
    ]


def test_a_place_without_its_source_is_still_named(report, tmp_path):
    assert "my codes,v2.py:3: used again at step 2" in shown(replace(report, sources={}), tmp_path)


def test_control_codes_stay_text_wherever_they_come_from(tmp_path):
    file, source = tmp_path / HOSTILE, HOSTILE.encode()
    repair = Repair(HOSTILE, "exact", HOSTILE, (HOSTILE,), (FileChange(file, source, source * 2),), HOSTILE)
    finding = Finding("hoisted", HOSTILE, HOSTILE, Span(file, 1, 1, 1, 3), HOSTILE, (), (repair,))
    finding = replace(finding, refused=(Refusal(HOSTILE, HOSTILE),))
    text = shown(Report("explained", "overlay", (finding,), (), (HOSTILE,), HOSTILE, {file: source}), tmp_path)
    assert text.replace("\n", "").isprintable()
    assert text.count(r"\x1b]0;title\x07\x9b2J\u202e[red]") == 17


def test_without_a_repair_it_says_what_to_do_and_a_package_s_patch_stays_text(report, tmp_path):
    package = tmp_path / "site-packages" / "gates"
    patch = Repair("copy it", "exact", "", (), (FileChange(package / "a.py", b"old\n", f"{HOSTILE}\n".encode()),))
    finding = replace(report.findings[0], repairs=(), upstream=Upstream(package, (patch,)))
    text = shown(replace(report, findings=(finding,)), tmp_path)
    assert f"What to do: {ADVICE['hoisted']}" in text
    assert "upstream (exact): copy it\n--- a/gates/a.py\n+++ b/gates/a.py\n@@ -1,1 +1,1 @@\n-old\n+\\x1b" in text


def test_a_timeout_is_never_called_healthy(tmp_path):
    assert "not known to be healthy" in shown(Report("not-reproduced", "landlock"), tmp_path)


def test_a_verdict_gives_its_grade_and_reason(report, tmp_path):
    verdict = Verdict("refused", "overlay", (), "", "`codes` gets no gradient.", report.findings, report.sources)
    text = shown(verdict, tmp_path, show_verdict)
    assert "^^^^^^^^^ computed once" in text
    assert "refused: The patch is not a repair.\n  ✗ `codes` gets no gradient." in text


def test_an_ascii_stream_gets_ascii_marks(report, tmp_path):
    assert "  1 | small = codes / 8" in shown(report, tmp_path, encoding="ascii")


@pytest.mark.parametrize(
    ("variables", "coloured"), [([], False), (["FORCE_COLOR"], True), (["FORCE_COLOR", "NO_COLOR"], False)]
)
def test_colour_follows_the_environment(report, tmp_path, monkeypatch, variables, coloured):
    for name in variables:
        monkeypatch.setenv(name, "1")
    assert ("\x1b[" in shown(report, tmp_path)) == coloured
