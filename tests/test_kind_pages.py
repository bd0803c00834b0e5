"""The pages of `autofix explain`: each example does what its page says."""

import re

import pytest

from autofix.fronts.cli.explain import explain
from autofix.kinds import page_path, page_text
from autofix.kinds.advice import ADVICE
from autofix.model.job import InputError
from autofix.model.report import KINDS
from benchmarks.planted.programs import ENTRY
from benchmarks.planted.runner import Runner
from benchmarks.planted.trial import open_tool

WITH_EXAMPLE = [kind for kind in KINDS if kind != "unknown"]


@pytest.fixture(scope="module")
def runner():
    with Runner() as runner:
        yield runner


@pytest.fixture(scope="module")
def tool():
    with open_tool() as tool:
        yield tool


def examples(kind):
    """The broken, the repaired and the temptingly edited program, each with what the page says that it prints."""
    blocks = re.findall(r"^```(\w+)\n(.*?)^```$", page_text(kind), re.MULTILINE | re.DOTALL)
    assert [language for language, _ in blocks] == ["python", "text", "diff", "text", "diff", "text"]
    broken, failure, repair, repaired, tempting, tempted = (text for _, text in blocks)
    return (broken, failure), (patched(broken, repair), repaired), (patched(broken, tempting), tempted)


def patched(code, diff):
    old, new = ("".join(line[1:] + "\n" for line in diff.splitlines() if line[:1] != other) for other in "+-")
    assert code.count(old) == 1
    return code.replace(old, new)


def test_there_is_one_page_and_one_advice_for_each_kind():
    assert ADVICE.keys() == set(KINDS)
    assert {page.stem for page in page_path("unknown").parent.glob("*.md")} == set(KINDS)
    assert all(page_text(kind).startswith(f"# {kind}\n\n") for kind in KINDS)


@pytest.mark.parametrize("kind", WITH_EXAMPLE)
def test_each_example_prints_what_its_page_says(kind, runner):
    broken, repaired, tempted = examples(kind)
    for code, claim in (broken, repaired, tempted):
        result = runner.run({ENTRY: code})
        if "Error: " in claim:
            pattern = ".*".join(re.escape(part.strip()) for part in " ".join(claim.split()).split("..."))
            assert re.match(pattern, result.error)
        else:
            assert (result.error, result.output) == ("", claim)
    assert "Error: " not in repaired[1]
    assert repaired[1] not in (broken[1], tempted[1])


@pytest.mark.parametrize("kind", WITH_EXAMPLE)
def test_autofix_names_the_kind_of_each_example(kind, tool):
    (broken, _), *_ = examples(kind)
    report = tool.propose({ENTRY: broken})
    assert not isinstance(report, str), report
    assert [finding.kind for finding in report.findings] == [kind]


def test_explain_prints_the_page(capsys):
    explain(["hoisted"])
    assert capsys.readouterr().out == page_text("hoisted")


def test_explain_alone_lists_the_kinds(capsys, monkeypatch):
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    explain()
    assert tuple(line.split()[0] for line in capsys.readouterr().out.split("\n\n")[0].splitlines()) == KINDS


@pytest.mark.parametrize(
    ("typed", "hint"),
    [
        ("hoistd", "Did you mean hoisted?"),
        ("Early_Step", "Did you mean early-step?"),
        ("detach", "missing-detach, needs-detach"),
        ("../__init__", "lists them all"),
        ("", "lists them all"),
        ("\x1b[2J", "lists them all"),
    ],
)
def test_an_unknown_kind_is_refused_with_a_hint(typed, hint):
    with pytest.raises(InputError, match=re.escape(hint)) as raised:
        explain([typed])
    assert str(raised.value).isprintable()
