import base64
import hashlib
import json
import math
import re
from dataclasses import replace
from html.parser import HTMLParser
from itertools import pairwise
from typing import get_args
from xml.etree.ElementTree import TreeBuilder

import pytest

from autofix.fronts.report.html import report_html
from autofix.kinds.advice import ADVICE
from autofix.model.overview import Link, Loss, Mark, Module, Optimizer, Overview, State
from autofix.model.report import (
    FileChange,
    Finding,
    Outcome,
    Question,
    Refusal,
    Related,
    Repair,
    Report,
    Span,
    Upstream,
)

HEALTHY = Report("healthy", "overlay")
NOTHING = Overview()


class Parser(HTMLParser):
    """Fails on a tag that is left open."""

    def __init__(self):
        super().__init__()
        self.tree = TreeBuilder()

    def handle_starttag(self, tag, attributes):
        self.tree.start(tag, dict(attributes))
        if tag in ("meta", "br", "wbr"):
            self.tree.end(tag)

    def handle_endtag(self, tag):
        assert self.tree.end(tag).tag == tag

    def handle_data(self, data):
        self.tree.data(data)


@pytest.fixture
def page(tmp_path):
    def parsed(report=HEALTHY, overview=NOTHING, command=("train.py",)):
        parser = Parser()
        parser.feed(report_html(report, overview, command, tmp_path).encode().decode())
        return parser.tree.close()

    return parsed


@pytest.fixture
def gan(tmp_path):
    span = Span(tmp_path / "gan.py", 3, 1, 3, 5)
    return Overview(
        (Loss(span, "d_loss.backward()", 9), Loss(span, "g_loss.backward()", 9)),
        (Optimizer("opt_d", "Adam", span, 9), Optimizer("opt_g", "SGD", None, 9)),
        (Module("critic", span, 1200, "trained", ((1, 0.5), (2, 0.2))), Module("maker", None, 1, "trained")),
        (Link(0, 0, 0), Link(1, 1, 1), Link(0, 1, None)),
    )


def text(element):
    return " ".join("".join(element.itertext()).split())


def having(element, name):
    return [each for each in element.iter() if name in each.get("class", "").split()]


def texts(elements):
    return [text(element) for element in elements]


def with_finding(report, **changes):
    return replace(report, findings=(replace(report.findings[0], **changes),))


def links(page):
    """What each row of the diagram shows on both sides of its module."""
    return [
        tuple(
            "x" if having(gap, "dead-end") else text(gap) + "-" * len(having(gap, "loose"))
            for gap in having(row, "gap-L") + having(row, "gap-O")
        )
        for row in page.findall(".//tbody/tr")
    ]


def sized(*sizes, marks=()):
    return Overview(modules=(Module("net", None, 1, "trained", tuple(enumerate(sizes, 1))),), marks=marks)


def ticks(page, axis):
    return {text(label): float(label.get(axis)) for label in having(page, axis)}


def points(line):
    return [tuple(map(float, point.split(","))) for point in line.get("points").split()]


def test_the_page_needs_nothing_else_and_its_policy_admits_its_style(page, report, gan):
    shown = page(report, replace(gan, marks=(Mark(0, (0,), update=2),)))
    digest = base64.b64encode(hashlib.sha256(shown.find(".//style").text.encode()).digest()).decode()
    policy = shown.find(".//meta[@http-equiv='Content-Security-Policy']").get("content")
    assert policy.startswith(f"default-src 'none'; style-src 'sha256-{digest}';")
    assert not {"script", "link", "img"} & {each.tag for each in shown.iter()}
    assert not {"style", "src"} & {name for each in shown.iter() for name in each.attrib}
    assert {each.get("href") for each in shown.iter("a")} == {"#" + shown.find(".//article").get("id")}


def test_each_outcome_has_its_own_words(page):
    outcomes = get_args(Outcome)
    assert len({text(page(Report(outcome, "overlay")).find(".//h1")) for outcome in outcomes}) == len(outcomes)


def test_the_run_is_described(page):
    report = replace(HEALTHY, notes=("It ran `9` steps.",), checked=("one", "two"), script_error="a\n  b\n")
    shown = page(report, command=("train.py", "a b"))
    assert text(shown.find(".//*[@id='command']")) == "train.py 'a b'"
    assert "It ran 9 steps." in texts(shown.iter("p"))
    assert texts(shown.findall(".//*[@id='checked']//li")) == ["one", "two"]
    assert shown.find(".//*[@id='error']/pre").text == "a\n  b\n"


def test_a_finding_shows_its_places_and_repairs(page, report):
    finding = page(report).find(".//article")
    assert texts(having(finding, "kind")) == ["hoisted"]
    assert texts(finding.findall("h3/code")) == ["small", "codes"]
    assert text(having(finding, "culprit")[0]) == "my codes,v2.py:1 computed once, before the loop 1small = codes / 8"
    assert texts(finding.iter("mark")) == ["codes / 8", "error.backward()", "error.backward()", "small"]
    assert texts(finding.iter("h4")) == [
        "Repair 1: move line 1 into the loop sound picked",
        "Repair 2: retain the graph sound",
    ]
    assert [line.text for line in finding.iter("del")] == ["small = codes / 8", "    error.backward()"]
    assert [line.text for line in finding.iter("ins")] == [
        "    small = codes / 8",
        "    error.backward(retain_graph=True)",
    ]


def test_an_open_question_picks_no_answer(page, report):
    finding = page(with_finding(report, question=Question("Which?", "They part.", ("a third",)), picked=None))
    assert texts(having(finding, "question")) == ["Question: Which? They part."]
    assert texts(finding.iter("h4")) == [
        "Answer 1: move line 1 into the loop sound",
        "Answer 2: retain the graph sound",
    ]
    assert "write yourself: a third" in text(finding)


def test_without_a_repair_there_is_advice_and_the_upstream_patch(page, report, tmp_path):
    upstream = Upstream(tmp_path / "codec", report.findings[0].repairs[:1])
    shown = page(with_finding(report, repairs=(), upstream=upstream))
    assert "What to do: " + ADVICE["hoisted"].replace("`", "") in texts(shown.iter("p"))
    assert texts(shown.iter("h4")) == ["Patch to send upstream: move line 1 into the loop sound"]


def test_a_long_span_keeps_its_ends(page, report):
    file = report.findings[0].culprit.file
    source = "y = f(\n" + "".join(f"    a{n},\n" for n in range(20)) + ") + 1\n"
    long = with_finding(replace(report, sources={file: source.encode()}), culprit=Span(file, 1, 5, 22, 2))
    (culprit,) = having(page(long), "culprit")
    assert texts(culprit.iter("mark")) == ["f(", "a0,", "a1,", "a2,", "a3,", ")"]
    assert len(having(culprit, "gap")) == 1


def test_a_place_without_source_is_still_named(page, report):
    (culprit,) = having(page(replace(report, sources={})), "culprit")
    assert text(culprit) == "my codes,v2.py:1 computed once, before the loop"


def test_a_notebook_is_shown_by_cell(page, tmp_path):
    cells = [{"cell_type": "markdown", "source": "#"}, {"cell_type": "code", "source": ["a = 1\n", "b += a"]}]
    file, data = tmp_path / "n.ipynb", json.dumps({"nbformat": 4, "metadata": {}, "cells": cells}).encode()
    repair = Repair("copy", "exact", "", (), (FileChange(file, data, data.replace(b"+=", b"= b +")),))
    finding = Finding("inplace-operator", "cause", "", Span(file, 2, 3, 2, 5, cell=2), "here", repairs=(repair,))
    shown = page(Report("proposed", "overlay", (finding,), sources={file: data}))
    assert texts(having(shown, "place")) == ["n.ipynb, cell 2, line 2", "n.ipynb, cell 2"]
    assert texts([*shown.iter("mark"), *shown.iter("ins")]) == ["+=", "b = b + a"]


def test_the_users_text_stays_text(page, tmp_path):
    def filled(words):
        file, source = tmp_path / words, f"x = {words}".encode(errors="replace")
        span = Span(file, 1, 5, 1, 7)
        repair = Repair(words, "sound", words, (words,), (FileChange(file, source, source * 2),), words)
        finding = Finding(
            *("hoisted", f"`{words}`", words, span, words, (Related("used", span, words),), (repair,)),
            refused=(Refusal(words, words),),
            question=Question(words, words, (words,)),
            upstream=Upstream(file, (repair,), words),
        )
        report = Report("undecided", "overlay", (finding, finding), (), (words,), words, {file: source}, (words,))
        nodes = (Loss(span, words, 1),), (Optimizer(words, words * 2, span, 1),)
        return page(report, Overview(*nodes, (Module(words, span, 1, "trained", ((1, 1.0),)),)), (words,))

    def structure(shown):
        return [(each.tag, *each.attrib) for each in shown.iter() if each.tag != "wbr"]

    shown = filled("\"'><b id=x>&amp;{{ 1 }}\x1b\u202e\udc80")
    assert structure(shown) == structure(filled("plain"))
    spelled = "\"'><b id=x>&amp;{{ 1 }}\\x1b\\u202e\\udc80"
    assert text(shown.find(".//h3")) == text(having(shown, "module")[0].find("code")) == spelled
    assert not re.search("[\x1b\u202e]", "".join(shown.itertext()))


def test_a_row_follows_one_gradient_to_its_end(page, gan):
    shown = page(overview=gan)
    assert links(shown) == [("L1", "O1"), ("L2-", "x"), ("L2", "O2")]
    assert [(text(each.find("code")), each.get("rowspan")) for each in having(shown, "module")] == [
        ("critic", "2"),
        ("maker", "1"),
    ]
    assert texts(having(shown, "optimizer")) == ["O1 opt_d Adam · 9 updates · gan.py:3", "O2 opt_g SGD · 9 updates"]
    assert [(lane.get("y1"), lane.get("y2")) for lane in having(shown, "lane")] == [("50%", "100%"), ("0%", "50%")]


def test_lanes_that_pass_each_other_stay_apart(page, gan):
    crossed = replace(gan, links=tuple(Link(module, loss, None) for module in (0, 1) for loss in (0, 1)))
    second_row = page(overview=crossed).findall(".//tbody/tr")[1]
    assert len({lane.get("x1") for lane in having(second_row, "lane")}) == 2


def test_what_has_no_link_is_still_drawn(page, gan):
    shown = page(overview=replace(gan, links=(Link(0, None, 0),)))
    assert links(shown) == [("x", "O1-"), ("", ""), ("x", ""), ("x", ""), ("", "x")]
    assert len(having(shown, "node")) == 6


def test_an_update_by_hand_is_no_dead_end(page, gan):
    overview = Overview(gan.losses[:1], (), (Module("w", None, 1, "by-hand"),), (Link(0, 0, None),))
    assert links(page(overview=overview)) == [("L1", "")]


def test_each_state_is_in_words_and_explains_a_missing_chart(page):
    states = get_args(State)
    shown = page(overview=Overview(modules=tuple(Module("net", None, 1, state) for state in states)))
    assert len(set(texts(having(shown.find(".//table"), "state")))) == len(states)
    assert len(set(texts(shown.findall(".//figure/p")))) == len(states)


def test_a_mark_flags_only_what_it_concerns(page, report, gan):
    shown = page(replace(report, findings=report.findings * 2), replace(gan, marks=(Mark(1, (1,), (0,), (1,)),)))
    flagged = [node for node in having(shown, "node") if node.find("a[@href='#finding-2']") is not None]
    assert [text(node.find("code")) for node in flagged] == ["d_loss.backward()", "maker", "opt_g"]
    assert texts(shown.find(".//table").iter("a")) == ["2"] * 3


def test_sizes_lie_on_the_labelled_log_scale(page):
    shown = page(overview=sized(100.0, 1.0, 0.1))
    xs, ys = ticks(shown, "x"), ticks(shown, "y")
    assert points(shown.find(".//polyline")) == [(xs["1"], ys["100"]), (xs["2"], ys["1"]), (xs["3"], ys["0.1"])]
    assert ys["1"] - ys["100"] == pytest.approx(2 * (ys["0.1"] - ys["1"]), abs=0.3)


def test_what_the_scale_cannot_hold_is_marked_and_breaks_the_line(page):
    shown = page(overview=sized(1.0, 2.0, 0.0, math.inf, math.nan, 3.0, 4.0, math.nan))
    assert [len(points(line)) for line in shown.iter("polyline")] == [2, 2]
    symbols = {text(band): band.find("path").get("d").count("M") for band in having(shown, "band")}
    assert symbols == {"NaN": 2, "infinite": 1, "zero": 1}
    assert "NaN at 2 updates, first at update 5." in texts(shown.iter("small"))


def test_marks_are_drawn_at_their_update_with_their_labels_apart(page):
    marks = Mark(0, (0,), update=3), Mark(1, update=3), Mark(2, (0,))
    shown = page(overview=sized(1.0, 2.0, 3.0, marks=marks))
    assert [float(line.get("d")[1:].split()[0]) for line in having(shown, "onset")] == [ticks(shown, "x")["3"]] * 2
    first, second = shown.findall(".//svg/a/circle")
    assert float(second.get("cx")) - float(first.get("cx")) >= 2 * float(first.get("r"))


@pytest.mark.parametrize(
    "sizes",
    [[1.0], [math.nan], [0.0] * 500, [5e-324, 1.7e308], [1.0] * 501, [math.nan, 2.0] * 250],
    ids=["one", "only NaN", "all zero", "extremes", "flat", "isolated"],
)
def test_any_series_is_drawn_inside_its_chart(page, sizes):
    shown = page(overview=sized(*sizes))
    drawn = [point for line in shown.iter("polyline") for point in points(line)]
    drawn += [(float(dot.get("cx")), float(dot.get("cy"))) for dot in having(shown, "dot")]
    assert len(set(drawn)) == sum(size > 0 for size in sizes)
    _, _, width, height = map(float, shown.find(".//figure/svg").get("viewbox").split())
    assert all(0 < x < width and 0 < y < height for x, y in drawn)
    assert all(right - left > 20 for left, right in pairwise(ticks(shown, "x").values()))


def test_long_names_stay_whole(page):
    names = [f"{'backbone.' * 8}{number}{'.attention' * 8}" for number in range(40)]
    shown = page(overview=Overview(modules=tuple(Module(name, None, 1, "frozen") for name in names)))
    assert texts(shown.findall(".//td/code")) == texts(shown.findall(".//figcaption/code")) == names
