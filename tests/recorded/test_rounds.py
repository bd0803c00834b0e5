"""Repairing one fault after another, and stopping at a question."""

import pytest

from autofix.engine.rounds import is_complete
from autofix.model.job import InputError
from tests.recorded.runs import NAMES, SCRIPT, Replayed


def added(replayed, chain):
    before = replayed.program.read(SCRIPT).decode().splitlines()
    return [line.strip() for line in chain[-1].attempt.program.read(SCRIPT).decode().splitlines() if line not in before]


def test_a_second_fault_is_found_behind_the_first_and_its_question_stays_open():
    first, second = Replayed("window-sum-beside-a-state").mend()
    assert first.attempt.judgement.passes
    assert (first.is_open, second.is_open, second.attempt) == (False, True, None)


@pytest.mark.parametrize(("pick", "line"), [(0, "h = h.detach()"), (1, "h = None")])
def test_a_pick_completes_the_chain(pick, line):
    replayed = Replayed("window-sum-beside-a-state")
    chain = replayed.mend({1: pick})
    assert is_complete(chain)
    assert sorted(added(replayed, chain)) == sorted(["loss = 0", line])


def test_a_pick_that_does_not_exist_is_bad_input():
    with pytest.raises(InputError, match="finding 1 has no repair 3"):
        Replayed("bootstrapped-target").mend({0: 2})


def test_the_script_as_written_is_taken_without_a_question():
    (link,) = Replayed("logits-shared-with-a-stepped-encoder").mend()
    assert (link.is_open, link.behaviour.reading.meaning, len(link.decision.written)) == (False, "as-written", 2)


@pytest.mark.parametrize("name", NAMES)
def test_no_edit_is_run_in_vain(name):
    assert [link.decision.refused for link in Replayed(name).mend() if link.decision.refused] == []
