import json
from pathlib import Path

import pytest

from autofix.files.notebook import Notebook
from autofix.model.job import InputError
from tests.notebooks.support import document, saved

PATH = Path("/project/nb.ipynb")


def jupyter(content):
    return json.dumps(content, indent=1, ensure_ascii=False, sort_keys=True) + "\n"


STYLES = {
    "jupyter": jupyter,
    "colab": lambda content: json.dumps(content, indent=2, ensure_ascii=False),
    "crlf": lambda content: jupyter(content).replace("\n", "\r\n"),
    "bom": lambda content: "\ufeff" + jupyter(content),
    "minified": lambda content: json.dumps(content, separators=(",", ":"), ensure_ascii=False),
    "escaped": lambda content: json.dumps(content, indent=1),
    "one line": json.dumps,
    "javascript floats": lambda content: jupyter(content).replace("1e-07", "1e-7"),
}


@pytest.mark.parametrize("as_list", [True, False])
@pytest.mark.parametrize("style", STYLES.values(), ids=STYLES)
def test_an_edit_gives_the_bytes_that_the_same_program_would_have_saved(style, as_list):
    old = ["a = 'é😀'\nb = 2\nc = 3", "one = 1", "kept = 1\n", "gone = 1"]
    new = ["a = 'é😀'\nb = 'ü\\n'\nc = 3", "one = 1\ntwo = 2", "kept = 1\n", ""]
    before, after = (style(document(*each, as_list=as_list)).encode() for each in (old, new))
    assert Notebook(PATH, before).with_sources(dict(enumerate(new, 2))) == after


def test_lines_that_stay_keep_an_unusual_spelling():
    before = saved("a = 1 < 2\nb = 2").replace(b"<", rb"\u003c")
    assert Notebook(PATH, before).with_sources({2: "a = 1 < 2\nb = 3"}) == before.replace(b"b = 2", b"b = 3")


def test_a_position_in_a_cell_is_found_in_the_file():
    data = saved("a = 1", 'first\nprint("é", target)')
    position = Notebook(PATH, data).stored_position
    (line, start), (end_line, end) = position(3, 2, 12), position(3, 2, 18, is_end=True)
    assert line == end_line
    assert data.decode().splitlines()[line - 1][start - 1 : end - 1] == "target"


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        (b"", "not JSON"),
        (b"\xff\xfe{}", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b"[]", "no list of cells"),
        (b'{"worksheets": []}', "format 3"),
        (b'{"cells": [1]}', "cell 1 has no type"),
        (b'{"cells": [{"cell_type": "code", "source": [1]}]}', "cell 1 is not text"),
        (b'{"cells": [], "metadata": {"kernelspec": {"language": "R"}}}', "for R, and autofix runs only Python"),
        (b'{"cells": [], "metadata": {"language_info": {"name": "julia"}}}', "for julia"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_notebook_is_refused_with_the_reason(data, complaint):
    with pytest.raises(InputError, match=complaint):
        Notebook(PATH, data)
