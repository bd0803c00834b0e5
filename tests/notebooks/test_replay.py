from autofix.fronts.magic.history import Execution
from autofix.fronts.magic.replay import Replay
from autofix.notebook.script import Step

AUTOGRAD = "RuntimeError: Trying to backward through the graph a second time"


def replay(*cells, offered=None):
    """A cell is its source, or the fields of an `Execution` from the source on."""
    fields = [(cell, "ran") if isinstance(cell, str) else cell for cell in cells]
    return Replay([Execution(count, *each) for count, each in enumerate(fields, 1)], offered or {})


def test_only_the_last_version_of_an_edited_cell_runs():
    cells = replay(
        ("net = A()", "ran", "", None, "id"), "opt = O(net)", ("net = B(2)", "ran", "", None, "id"), "opt = O(net)"
    )
    assert cells.once_each() == [Step(3), Step(4)]


def test_an_old_version_stays_if_a_cell_in_between_used_it():
    cells = replay(("net = A()", "ran", "", None, "id"), "opt = O(net)", ("net = B(2)", "ran", "", None, "id"))
    assert cells.once_each() == [Step(1, outdated=True), Step(2), Step(3)]


def test_similar_cells_with_their_own_ids_both_run():
    cells = replay(("fit(a, b, c, d, 1)", "ran", "", None, "one"), ("fit(a, b, c, d, 2)", "ran", "", None, "two"))
    assert cells.once_each() == [Step(1), Step(2)]


def test_an_earlier_failed_cell_runs_up_to_the_statement_that_failed():
    cells = replay(("a = 1\nfor b in a:\n    c = 2", "failed", "TypeError", 3), ("x", "unknown"), "done = 1")
    assert cells.once_each() == [Step(1, stop=2), Step(2, may_fail=True), Step(3)]


def test_looking_around_after_the_failure_does_not_hide_it():
    cells = replay("a = 1", ("train()", "failed", AUTOGRAD, 1), "print(a)", ("pritn(b)", "failed", "NameError", 1))
    assert cells.once_each() == [Step(1), Step(2)]


def test_an_offered_cell_replaces_the_one_that_it_repairs():
    cells = replay(("train()", "failed", AUTOGRAD, 1), "quite = different", offered={"quite = different": 1})
    assert (cells.failure, cells.once_each()) == (None, [Step(2)])


def test_a_cell_whose_magic_the_kernel_lacked_is_not_run():
    missing = Execution(1, "%%memit\ntrain()").failed("UsageError: Cell magic `%%memit` not found.", None)
    assert Replay([missing, Execution(2, "done = 1", "ran")], {}).once_each() == [Step(1, stop=1), Step(2)]


def test_an_old_version_stays_if_the_body_of_an_unknown_magic_used_it():
    cells = replay(("net = A()", "ran", "", None, "id"), "%%mine\nfit(net)", ("net = B(2)", "ran", "", None, "id"))
    assert cells.once_each() == [Step(1, outdated=True), Step(2), Step(3)]
