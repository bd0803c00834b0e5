from pathlib import Path

import pytest

from autofix.model.wording import namer_for

SCRIPT, MODEL, INSTALLED = map(Path, ("/job/train.py", "/job/nets/model.py", "/env/site-packages/gates/__init__.py"))


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ([(SCRIPT, 9), (SCRIPT, 3)], "lines 3 and 9"),
        ([(MODEL, 12)], "line 12 of nets/model.py"),
        ([(SCRIPT, 3), (MODEL, 3), (MODEL, 4)], "line 3 of train.py and lines 3 and 4 of nets/model.py"),
        ([(INSTALLED, 16)], "line 16 of gates/__init__.py"),
    ],
)
def test_a_line_outside_the_script_comes_with_its_file(lines, words):
    assert namer_for(SCRIPT, Path("/job"))(lines) == words
