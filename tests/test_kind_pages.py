"""The pages of `autofix explain`: each example does what its page says, and the manual has the same text."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from autofix.kinds import page_path, page_text
from autofix.model.report import KINDS
from benchmarks.planted.programs import ENTRY
from benchmarks.planted.runner import Runner
from benchmarks.planted.trial import open_tool

DOCS = Path(__file__).parents[1] / "docs" / "kinds"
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


def autofix(*arguments):
    return subprocess.run([sys.executable, "-m", "autofix", *arguments], capture_output=True, text=True)


def test_there_is_one_page_for_each_kind():
    assert {page.stem for page in page_path("unknown").parent.glob("*.md")} == set(KINDS)
    assert all(page_text(kind).startswith(f"# {kind}\n\n") for kind in KINDS)


def test_the_manual_is_up_to_date(tmp_path):
    subprocess.run([sys.executable, "-m", "autofix.kinds", tmp_path], check=True)
    fresh, kept = ({page.name: page.read_text() for page in folder.iterdir()} for folder in (tmp_path, DOCS))
    assert kept == fresh, "run: python -m autofix.kinds docs/kinds"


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


def test_explain_prints_the_page():
    done = autofix("explain", "hoisted")
    assert (done.returncode, done.stdout) == (0, page_text("hoisted"))


def test_explain_alone_lists_the_kinds():
    done = autofix("explain")
    assert done.returncode == 0
    assert tuple(line.split()[0] for line in done.stdout.split("\n\n")[0].splitlines()) == KINDS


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
    done = autofix("explain", typed)
    assert (done.returncode, done.stdout) == (2, "")
    assert hint in " ".join(done.stderr.split())
    assert "\x1b" not in done.stderr
