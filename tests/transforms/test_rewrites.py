"""Every rewrite gives the right code, however the file is saved, and leaves every other byte alone."""

import ast
import codecs
import re
import subprocess
from pathlib import Path

import autofix_transforms
import pytest
from autofix_transforms.analysis.source import Declined, Source
from hypothesis import given, settings
from hypothesis import strategies as st

from autofix.files.diff import unified_diff
from autofix.model.report import FileChange
from tests.transforms import rewrites
from tests.transforms.rewrites import DECLINED, REWRITES

HELPERS = {"__init__", "edits", "statements", "draws", "own_functions"}
HEAD, TAIL = "größe = 'é'  ;  k0=( 1 )  # früh\n", 'ende = "ü"   # spät\n'


def test_every_rewrite_has_an_example():
    modules = {path.stem for path in Path(autofix_transforms.__file__).parent.glob("*.py")} - HELPERS
    assert (
        modules
        == set(re.findall(r"from autofix_transforms\.(\w+) import", Path(rewrites.__file__).read_text())) - HELPERS
    )


@pytest.mark.parametrize("name", REWRITES)
def test_rewrite(name):
    assert REWRITES[name].run(REWRITES[name].before.encode()).decode() == REWRITES[name].after


@pytest.mark.parametrize("name", DECLINED)
def test_declines(name):
    result = DECLINED[name].run(DECLINED[name].before.encode())
    assert isinstance(result, Declined)
    assert DECLINED[name].after.strip() in result.reason


@st.composite
def savers(draw):
    """A way to save text as people do, and the lines that it adds around the code."""
    encoding = draw(st.sampled_from(["utf-8", "utf-8-sig", "latin-1"]))
    ending, indent = draw(st.sampled_from(["\n", "\r\n"])), draw(st.sampled_from(["    ", "  ", "\t"]))
    final, tail = draw(st.booleans()), draw(st.sampled_from(["", TAIL]))
    head = ("# coding: latin-1\n\n" if encoding == "latin-1" else "") + draw(st.sampled_from(["", HEAD]))

    def save(text):
        text = re.sub(r"(?m)^(?:    )+", lambda found: indent * (len(found[0]) // 4), text)
        # The imports that a rewrite adds go first, so those examples get no code ahead of them.
        whole = (head.replace(HEAD, "") if "nn\n" in text else head) + text + tail
        return (whole if final else whole.rstrip("\n")).replace("\n", ending).encode(encoding)

    return save


@pytest.mark.parametrize("name", REWRITES)
@settings(max_examples=12, derandomize=True, deadline=None, database=None)
@given(save=savers())
def test_any_way_of_saving_is_kept_and_git_takes_the_diff(name, save, tmp_path_factory):
    example = REWRITES[name]
    before, after = save(example.before), example.run(save(example.before))
    if "    " in example.before or "    " not in example.after:
        assert after == save(example.after)
    else:  # the file shows no indentation to follow
        assert tree(after) == tree(save(example.after))
    assert after.startswith(codecs.BOM_UTF8) == before.startswith(codecs.BOM_UTF8)

    folder = tmp_path_factory.mktemp("apply")
    path = folder / "mein täst.py"
    path.write_bytes(before)
    subprocess.run(
        ["git", "apply"], input=unified_diff([FileChange(path, before, after)], folder), cwd=folder, check=True
    )
    assert path.read_bytes() == after


def tree(data):
    return ast.dump(ast.parse(data))


@pytest.mark.parametrize("name", [name for name in REWRITES if name != "move-keeps-a-string"])
@settings(max_examples=8, derandomize=True, deadline=None, database=None)
@given(joins=st.lists(st.booleans(), min_size=8, max_size=8))
def test_shared_lines_give_the_same_program_or_are_declined(name, joins):
    example = REWRITES[name]
    packed = pack(example.before, joins)
    assert tree(packed) == tree(example.before)
    result = example.run(packed.encode())
    if not isinstance(result, Declined) and "no-grad" not in name:
        assert tree(result) == tree(example.after)
    elif not isinstance(result, Declined):  # it may have to take in the whole line
        assert "no_grad" in tree(result)


def pack(text, joins):
    """Join some lines by semicolons, and put some one-statement blocks on their header's line."""
    lines = text.splitlines()
    for place, join in reversed(list(enumerate(joins[: len(lines) - 1]))):
        glue = " " if lines[place].endswith(":") else "; "
        joined = [*lines[:place], lines[place] + glue + lines[place + 1].lstrip(), *lines[place + 2 :]]
        try:
            if join and tree("\n".join(joined)) == tree(text):
                lines = joined
        except SyntaxError:
            continue
    return "\n".join(lines) + "\n"


def test_comments_travel_with_a_moved_statement():
    before = b"n = 1\n# scale it\na = w.exp()  # positive\n\nfor x in xs:\n    # use it\n    f(a)\n"
    after = b"n = 1\n\nfor x in xs:\n    # scale it\n    a = w.exp()  # positive\n    # use it\n    f(a)\n"
    assert rewrites.example(rewrites.moving(["w.exp()"], "f(a)"), "", "").run(before) == after


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"x = " + b" + ".join([b"1"] * 9000) + b"\n", "nested"),
        (b"x = 1\n" * 200_000, "larger than"),
        (b"def (:\n", "cannot be parsed"),
    ],
    ids=["deep", "large", "malformed"],
)
def test_a_source_beyond_the_limits_is_declined(data, reason):
    assert reason in Source.parse(data).reason
