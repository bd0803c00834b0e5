from pathlib import Path

import pytest

from autofix.fronts.gate import gated
from autofix.fronts.picks import with_picks
from autofix.model.job import InputError
from autofix.model.report import FileChange, Finding, Repair, Report, Span

CHANGES = (FileChange(Path("/a.py"), b"old", b"new"),)


def finding(*grades):
    repairs = tuple(Repair("title", grade, "", (), CHANGES) for grade in grades)
    return Finding("hoisted", "", "", Span(Path("/a.py"), 1, 1, 1, 2), "", repairs=repairs)


@pytest.mark.parametrize(
    ("outcome", "grades", "unsafe", "require", "expected"),
    [
        ("proposed", [["exact"], ["sound"]], False, "sound", "proposed"),
        ("proposed", [["exact"], ["sound"]], False, "exact", "explained"),
        ("proposed", [["exact", "sound"]], False, "exact", "proposed"),
        ("proposed", [["unchecked"]], False, "sound", "explained"),
        ("explained", [["exact"], ["unchecked"]], False, "sound", "explained"),
        ("explained", [["exact"], ["unchecked"]], True, "sound", "proposed"),
        ("explained", [["unchecked"]], True, "exact", "explained"),
        ("explained", [["unchecked"], []], True, "sound", "explained"),
        ("explained", [["exact"]], True, "sound", "explained"),
    ],
)
def test_what_may_be_written(outcome, grades, unsafe, require, expected):
    report = Report(outcome, "overlay", tuple(finding(*each) for each in grades), CHANGES)
    assert gated(report, unsafe, require).outcome == expected


def resolve_picks(typed, findings):
    return with_picks(typed, lambda _: Report("proposed", "overlay", tuple(findings)))[1]


def test_a_bare_pick_means_the_finding_that_has_alternatives():
    assert resolve_picks(["2"], [finding("exact"), finding("exact", "sound")]) == {1: 1}


def test_picks_count_from_one():
    assert resolve_picks(["1:2", "2:1"], [finding("exact", "sound")] * 2) == {0: 1, 1: 0}


@pytest.mark.parametrize(("pick", "message"), [("2", "--pick 1:2"), ("3:1", "no finding 3"), ("1:3", "has 2 repairs")])
def test_a_pick_that_names_no_repair_is_refused(pick, message):
    with pytest.raises(InputError, match=message):
        resolve_picks([pick], [finding("exact", "sound")] * 2)
