from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autofix.model.lines import LineMap, rebase
from autofix.model.report import Span

FILE = Path("/project/train.py")
BEFORE = b"""\
small = codes / 8
for step in range(9):
    out = model(small, state)
    loss = out.sum()
    loss.backward()
"""
AFTER = b"""\
for step in range(9):
    small = codes / 8
    out = model(small.detach(), state)
    loss = out.sum()
    optimizer.zero_grad()
    loss.backward()
"""
TEXTS = st.lists(st.sampled_from(["a", "b(", ")", " ", "\t", "\n", "\r", "\r\n", "\u00e9"]), max_size=30).map(
    lambda pieces: "".join(pieces).encode()
)


def text_back(before, after, text):
    line, found = next((n, s) for n, s in enumerate(after.decode("utf-8-sig").splitlines(), 1) if text in s)
    column = found.index(text) + 1
    span = LineMap(before, after).span_back(Span(FILE, line, column, line, column + len(text)))
    return before.decode("utf-8-sig").splitlines()[span.line - 1][span.column - 1 : span.end_column - 1]


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
def test_lines_follow_moves_and_edits(line_end):
    lines = LineMap(BEFORE.replace(b"\n", line_end), AFTER.replace(b"\n", line_end))
    assert [lines.forward(line) for line in range(1, 6)] == [2, 1, 3, 4, 6]
    assert [lines.back(line) for line in range(1, 7)] == [2, 1, 3, 4, 5, 5]


def test_a_line_both_moved_and_edited_is_found():
    assert LineMap(BEFORE, AFTER.replace(b"codes / 8", b"codes.clone() / 8")).back(2) == 1


def test_equal_lines_keep_their_order_when_indented():
    lines = LineMap(b"step()\nstep()\n", b"with no_grad():\n    step()\n    step()\n")
    assert (lines.back(2), lines.back(3)) == (1, 2)


@pytest.mark.parametrize(
    ("later", "earlier"),
    [
        ("codes / 8", "codes / 8"),
        ("state", "state"),
        ("small.detach()", "small"),
        ("model(small.detach(), state)", "model(small, state)"),
        ("loss.backward()", "loss.backward()"),
    ],
)
def test_a_span_covers_the_same_expression(later, earlier):
    assert text_back(BEFORE, AFTER, later) == earlier


def test_columns_count_characters_and_skip_the_byte_order_mark():
    before, after = "\ufeff\u00e9t\u00e9 = f(x) + y\n", "\ufeff\u00e9t\u00e9 = f(x.clone()) + y\n"
    assert text_back(before.encode(), after.encode(), "y") == "y"


def test_a_span_over_several_lines_keeps_both_ends():
    lines = LineMap(b"y = f(a,\n      b)\n", b"for _ in z:\n    y = f(a,\n          b)\n")
    assert lines.span_back(Span(FILE, 2, 9, 3, 13)) == Span(FILE, 1, 5, 2, 9)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(TEXTS, TEXTS, st.tuples(*[st.integers(1, 9)] * 4))
def test_any_span_lands_inside_the_earlier_text(before, after, numbers):
    span = LineMap(before, after).span_back(Span(FILE, *numbers))
    lines = before.decode().splitlines() or [""]
    assert 1 <= span.column <= len(lines[span.line - 1]) + 1
    assert 1 <= span.end_column <= len(lines[span.end_line - 1]) + 1
    assert (1, 1) <= (span.line, span.column) <= (span.end_line, span.end_column)


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("xabcd", "xabCd", "abCd"),
        ("Abcd", "ABcd", "aBcd"),
        ("Abcd", "Abcdx", "abcdx"),
        ("bcd", "cdb", "acdb"),
        ("aBcd", "aBxcd", "abxcd"),
        ("aBcd", "aXcd", None),
        ("axybcd", "axzybcd", None),
        ("acd", "XYd", None),
    ],
)
def test_rebase_replays_only_the_later_edit(before, after, expected):
    def source(letters):
        return letters and "".join(f"{letter}\r\n" for letter in letters).encode()

    assert rebase(source("abcd"), source(before), source(after)) == source(expected)


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(TEXTS, TEXTS)
def test_rebase_with_one_edit_missing_is_the_other(one, other):
    assert rebase(one, one, other) == other
    assert rebase(one, other, other) == one
