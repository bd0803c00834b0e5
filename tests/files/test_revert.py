import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autofix.files.merge import Conflict
from autofix.files.revert import reverted
from autofix.model.report import FileChange
from tests.notebooks.support import HOISTED, LOOP, REPAIRED_LOOP, SETUP, document

BEFORE = "if a:\n    b()\nw = f(t)\nfor i in r:\n    use(w)\n    h += 1\nend()\n"
AFTER = "if a:\n    b()\nfor i in r:\n    w = f(t)\n    use(w)\n    h = h + 1\nend()\n"


def undone(now, before=BEFORE, after=AFTER):
    return reverted(FileChange(Path("train.py"), before.encode(), after.encode()), now.encode()).decode()


def replacing(old, new):
    return lambda text: text.replace(old, new)


UNRELATED = {
    "above": lambda text: "import os\n" + text,
    "below": lambda text: text + "more()\n",
    "the line between": replacing("in r:", "in range(9):"),
    "the line beside": replacing("use(w)", "use(w, 2)"),
    "a line deleted": replacing("end()\n", ""),
    "added where the repair removed": replacing("for i", "print(1)\nfor i"),
    "the block above carried on": replacing("    b()\n", "    b()\n    c()\n"),
    "line ends": replacing("\n", "\r\n"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "no final newline": str.rstrip,
    "unfinished": lambda text: text + "more(",
}
TOUCHING = {
    "changed": (replacing("h + 1", "h + 2"), "line 6 touches"),
    "commented": (replacing("f(t)", "f(t)  # mine"), "line 4 touches"),
    "indented": (replacing("    ", "\t"), "touches"),
    "emptied": (lambda text: "", "touches"),
    "put back among others": (replacing("for i", "x = 1\nw = f(t)\nfor i"), "touches"),
    "copied": (lambda text: text + text, "a copy"),
}


@pytest.mark.parametrize("edit", UNRELATED.values(), ids=UNRELATED)
def test_an_unrelated_edit_stays(edit):
    assert undone(edit(AFTER)) == edit(BEFORE)


@pytest.mark.parametrize(("edit", "cause"), TOUCHING.values(), ids=TOUCHING)
def test_an_edit_of_the_repair_is_refused(edit, cause):
    with pytest.raises(Conflict, match=cause):
        undone(edit(AFTER))


def test_what_was_taken_back_by_hand_is_not_done_twice():
    assert undone(AFTER.replace("h = h + 1", "h += 1").replace("for i", "w = f(t)\nfor i") + "x\n") == BEFORE + "x\n"


def test_a_final_newline_added_to_the_repairs_line_stays():
    assert undone("h = h + 1\n", "h += 1", "h = h + 1") == "h += 1\n"


def test_code_that_leans_on_the_repair_is_not_broken():
    after = "with no_grad():\n    w -= g\n"
    with pytest.raises(Conflict, match="valid Python"):
        undone(after + "    b -= g\n", "w -= g\n", after)


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.sampled_from(["repair", "user"]), st.integers(0, 2), st.integers(0, 2)), max_size=6))
def test_edits_of_separate_lines_always_part(places):
    def text(*authors):
        return "".join(
            f"kept{index}\n"
            + "".join(f"v{index}_{by in authors}_{line}\n" for line in range(new if by in authors else old))
            for index, (by, old, new) in enumerate(places)
        )

    assert undone(text("repair", "user"), text(), text("repair")) == text("user")


def cells(sources, ids):
    content = document(*sources)
    for number, cell in enumerate(content["cells"] if ids else []):
        cell["id"] = f"c{number}"
    return content


def undone_cells(now, ids):
    before, after = (json.dumps(cells(each, ids), indent=1).encode() for each in (BROKEN, REPAIRED))
    return reverted(FileChange(Path("nb.ipynb"), before, after), now)


def edited_source(number, old, new):
    def edit(content):
        cell = content["cells"][number - 1]
        cell["source"] = "".join(cell["source"]).replace(old, new).splitlines(keepends=True)

    return edit


BROKEN, REPAIRED = (SETUP, HOISTED, LOOP), (SETUP, HOISTED.partition("\n")[0], REPAIRED_LOOP)
CELL_EDITS = {
    "run again": lambda content: [cell.update(execution_count=9, outputs=[]) for cell in content["cells"][1:]],
    "new ids": lambda content: [cell.update(id=f"new{n}") for n, cell in enumerate(content["cells"])],
    "a new cell": lambda content: content["cells"].insert(1, {"cell_type": "code", "source": ["import os"]}),
    "a cell deleted": lambda content: content["cells"].pop(1),
    "moved": lambda content: content["cells"].reverse(),
    "the same cell": edited_source(4, "range(6)", "range(60)"),
    "the line above the removed one": edited_source(3, "Größe", "Maß"),
    "a new last line": edited_source(4, "optimizer.step()", "optimizer.step()\nprint(loss)"),
}


@pytest.mark.parametrize("ids", [True, False])
@pytest.mark.parametrize("edit", CELL_EDITS.values(), ids=CELL_EDITS)
def test_a_notebook_keeps_its_edits_and_the_layout_it_was_saved_in(edit, ids):
    def saved_again(sources):
        edit(content := cells(sources, ids))
        return json.dumps(content, indent=2, sort_keys=True, ensure_ascii=False).encode()

    assert undone_cells(saved_again(REPAIRED), ids) == saved_again(BROKEN)


@pytest.mark.parametrize("ids", [True, False])
@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (edited_source(4, "dim=0", "dim=-1"), "in cell 4, an edit near line 2"),
        (lambda content: content["cells"].pop(2), "cell 3, which the repair changed, is deleted"),
        (lambda content: content.pop("cells"), "not a notebook"),
    ],
)
def test_a_notebook_whose_repair_is_edited_is_refused(edit, cause, ids):
    edit(content := cells(REPAIRED, ids))
    with pytest.raises(Conflict, match=cause):
        undone_cells(json.dumps(content).encode(), ids)
