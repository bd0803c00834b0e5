"""Cells to script and back. The scripts run in a plain interpreter that has no IPython."""

import subprocess
import sys

import pytest

from autofix.files.notebook import Notebook
from autofix.model.report import Span
from autofix.notebook.report import GUEST, InCells
from autofix.notebook.script import Script, Step
from tests.notebooks.support import saved, sources_in


@pytest.fixture
def script(tmp_path):
    return lambda *cells, steps=None: Script(Notebook(tmp_path / "nb.ipynb", saved(*cells)), steps)


def run(script):
    for path, source in script.sources.items():
        path.write_bytes(source)
    command = [sys.executable, "-S", "-u", GUEST, script.path, "nb.ipynb"]
    return subprocess.run(command, cwd=script.path.parent, capture_output=True, text=True, timeout=60)


PRINTS = {
    "skipped": (["%matplotlib inline\n%load_ext autoreload\n%pip install no\n!pip -q install no\nprint(1)"], "1"),
    "time": (["%time a = 1\nb = %time a + 1\n%timeit -n 5 -r1 print(a, b)"], "1 2"),
    "cell magics": (["\n%%time\na = 1", "%%capture out\na += 1", "%%html\n<b>", "print(a, repr(out.stdout))"], "2 ''"),
    "profilers": (["%%memit -r 1 a = 1\nb = a", "%lprun -f f -T out/a.txt c = b\n%debug\n%debug print(c)"], "1"),
    "option values": (["%%prun -s cumulative\nn = 1", "%timeit -n $n -q print(n)\n%prun -s 'a b' print(2)"], "1\n2"),
    "unknown": (["%%mine --fast name\n%time a = 1\n!true", "b = %mine -x 3 abs(a)\n%mine %time print(b)"], "1"),
    "numbers": (["%timeit -n1 2 * [print(1)]\n%timeit -r 3 (print(2))"], "1\n2"),
    "stacked": (["%%mine\n\n%%time\n  print(1)"], "1"),
    "not Python": (["a = 1", "%%mine\nrun the tests", "%%mine\nkey: b", "%mine a=2\n%mine b\nprint(a)"], "1"),
    "not this Python": (["%%cython\nprint(1)", "%%python\nprint(2)", "%sql print(3)\nprint(4)"], "4"),
    "exported": (
        [
            "get_ipython().run_cell_magic('memit', 'a = 1', 'b = a')",
            "get_ipython().run_cell_magic('mine', \"it's\", 'c = b')\nget_ipython().run_cell_magic('sql', '', 'no()')",
            "get_ipython().run_line_magic('timeit', '-n 1 print(c)')",
        ],
        "1",
    ),
    "own magic": (["get_ipython().register_magic_function(print, 'cell', 'own')", "%%own\nprint(1)"], "1"),
    "cd": (["!mkdir 'a b'\n%cd a b\nimport os\nprint(os.path.basename(os.getcwd()))"], "a b"),
    "automagic": (["mkdir data", "cd data", "pip install no", "here = %pwd\nprint(here[-4:])"], "data"),
    "env": (["n = 3\n%env A=$n\n%env B two words\n!echo $A $B"], "3 two words"),
    "writefile": (["%%writefile a.txt\none", "%%writefile -a a.txt\n%two", "!cat a.txt"], "one\n%two"),
    "module": (["%%writefile m.py\nvalue = 4", "import m\n%run m.py\nprint(m.value, value)"], "4 4"),
    "assigned": (["def f(n):\n    out = !echo {n + 1}; echo b\n    return out\nprint(f(1), f(2).s)"], "['2', 'b'] 3 b"),
    "continued": (["!echo a \\\n  b\nif True:\n    %pip install no\n    !echo c"], "a b\nc"),
    "help": (["len?\n??len\nlen??\nprint('why?')  # really?"], "why?"),
    "display": (["from IPython.display import clear_output\nclear_output()\ndisplay(1)\nprint(2)"], "2"),
    "get_ipython": (["get_ipython().run_line_magic('env', 'A=1')\nget_ipython().system('echo $A')"], "1"),
    "operators": (["a = (7\n% 4\n%2\n!= 0)\nb = 7 \\\n%4\nprint(a, b)"], "True 3"),
    "strings": (['s = """\n%time x\n!ls \'\n"""  # it\'s\n%time print(s.split())'], "['%time', 'x', '!ls', \"'\"]"),
    "future": (["a = 1", "from __future__ import (\n  annotations)\ndef f(x: Missing): pass\nprint(a)"], "1"),
    "indented": (["  a = 1\n  if a:\n    print(a)"], "1"),
    "await": (["import asyncio\nawait asyncio.sleep(0)\nprint(__name__)"], "__main__"),
    "bash": (["%%bash\npip install no\necho $((1 + 2))"], "3"),
}


@pytest.mark.parametrize(("cells", "printed"), PRINTS.values(), ids=PRINTS)
def test_ipython_syntax_runs_without_ipython(script, cells, printed):
    done = run(script(*cells))
    assert (done.stdout.strip(), done.stderr) == (printed, "")


@pytest.mark.parametrize("cells", [cells for cells, _ in PRINTS.values()], ids=PRINTS)
def test_a_line_added_to_each_cell_leaves_its_magics_as_they_were(script, cells):
    before = script(*cells)
    edited = before.sources[before.path].replace(b"pass  # autofix-cell", b"added\npass  # autofix-cell") + b"added\n"
    after = sources_in(before.notebook_for({before.path: edited.replace(b"added\n", b"", 1)}))
    assert after != cells
    assert [cell.removesuffix("added").rstrip() for cell in after] == cells


def test_what_is_not_honoured_is_said(script):
    notes = script("a = 1\n%sql select\n%timeit a", "%%cython\nx", "!apt-get -y install no").notes
    assert notes == [
        "Line 2 of cell 2: `%sql` was skipped, because autofix does not know it.",
        "Line 3 of cell 2: the statement of `%timeit` ran once.",
        "Line 1 of cell 3: the cell was skipped, because autofix cannot run the body of `%%cython` as the "
        "notebook's Python.",
        "Line 1 of cell 4: `!apt-get` was skipped, because autofix installs nothing.",
    ]


@pytest.mark.parametrize(
    ("cell", "note"),
    [
        ("%%mine\nf()", "the body of `%%mine` ran as plain Python"),
        ("%mine f()", "the statement of `%mine` ran as plain Python"),
        ("%%mine\nf(", "the cell was skipped"),
        ("%%time\n%%mine\nsome words", "the cell was skipped"),
        ("get_ipython().run_cell_magic('mine', '', 'f()')", "the body of `%%mine` ran"),
        ("get_ipython().run_cell_magic('sql', '', 'select 1')", "the cell was skipped"),
        ("get_ipython().run_cell_magic('mine', '', text)", "computed text"),
        ("get_ipython().magic('mine words')", "`%mine` was skipped"),
    ],
)
def test_an_unknown_magic_is_named_whether_it_ran_or_not(script, cell, note):
    (said,) = script(cell).notes
    assert note in said


def test_a_syntax_error_comes_only_when_its_cell_is_reached(script):
    done = run(script("print(1)", "%%time\na = 1\nb = (", "print(2))"))
    assert done.stdout == "1\n"
    assert 'File "nb.ipynb, cell 3", line 3' in done.stderr


def test_a_traceback_names_cells_and_not_the_runner(script):
    failing = script("def f():\n    1 / 0", "a = 1\n%time f()")
    lines = InCells(failing).output(run(failing).stderr).splitlines()
    assert [line.strip() for line in lines if "^" not in line and "~" not in line][1:] == [
        "nb.ipynb, cell 3, line 2, in <module>",
        "f()",
        "nb.ipynb, cell 2, line 2, in f",
        "1 / 0",
        "ZeroDivisionError: division by zero",
    ]


def test_steps_may_repeat_stop_early_and_fail(script):
    cells = "a = 0\nnever", "a += 1\n1 / 0", 'a += 10\ns = """\nb"""', "print(a, repr(s))"
    steps = [Step(2, stop=2), Step(3, may_fail=True), Step(4), Step(4), Step(5)]
    assert run(script(*cells, steps=steps)).stdout == "21 '\\nb'\n"


@pytest.mark.parametrize(
    ("cell", "old", "new", "expected"),
    [
        ("%time a += f(1)  # why", "a += f", "a = a + f", "%time a = a + f(1)  # why"),
        ("a = %time f(b)", "f(b)", "f(b.detach())", "a = %time f(b.detach())"),
        ("%time %lprun -f f a += f(1)", "a += f", "a = a + f", "%time %lprun -f f a = a + f(1)"),
        ("%mine -q a += f(1)", "a += f", "a = a + f", "%mine -q a = a + f(1)"),
        ("%%mine -q\na += f(1)", "a += f", "a = a + f", "%%mine -q\na = a + f(1)"),
        ("a = 1\r\nb = 2\r\n", "b = 2", "c = 3\nb = 2", "a = 1\r\nc = 3\r\nb = 2\r\n"),
        ("%%capture out\n  a = 1\n  \n  b = 2", "b = 2", "b = 3", "%%capture out\n  a = 1\n  \n  b = 3"),
    ],
)
def test_an_edit_keeps_the_form_of_the_cell(script, cell, old, new, expected):
    before = script(cell)
    edited = {before.path: before.sources[before.path].replace(old.encode(), new.encode())}
    after = before.notebook_for(edited)
    assert sources_in(after) == [expected]
    assert before.edited(after).runs_as(edited)


def test_an_edit_to_one_of_two_runs_of_a_cell_is_not_what_the_notebook_would_run(script):
    before = script("a = 1", "b = 2", steps=[Step(2), Step(3), Step(2)])
    edited = {before.path: before.sources[before.path].replace(b"a = 1", b"a = 5", 1)}
    assert not before.edited(before.notebook_for(edited)).runs_as(edited)


def test_positions_and_line_numbers_are_the_cells(script):
    cells = script("a = 1\nb = 2", "%%time\n c = %time f(a)")
    a, b, c = (line_of(cells, code) for code in (b"a = 1", b"b = 2", b"c = f(a)"))
    assert cells.span(Span(cells.path, c, 5, c, 9)) == Span(cells.notebook.path, 2, 12, 2, 16, cell=3)
    named = cells.name_lines([(cells.path, line) for line in (c, a, b)])
    assert named == "lines 1 and 2 of cell 2 and line 2 of cell 3"
    assert InCells(cells).text(f"made at {cells.path.name}:{c}") == "made at nb.ipynb, cell 3, line 2"


def test_a_line_of_another_file_is_not_taken_for_a_cells(script, tmp_path):
    cells = script("a = 1\nb = 2", "%%writefile model.py\nc = 3")
    assert cells.name_lines([(tmp_path / "other.py", 3)]) == "line 3"
    assert cells.name_lines([(tmp_path / "model.py", 2)]) == "line 2 of cell 3"


def line_of(script, code):
    return script.sources[script.path].partition(code)[0].count(b"\n") + 1
