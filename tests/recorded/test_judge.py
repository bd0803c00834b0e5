"""The judge's verdict on an edit's recorded runs, as they were and with one thing changed."""

from dataclasses import replace

import pytest

from autofix.judge import judge
from tests.recorded.runs import Replayed


def behaviours(name):
    return Replayed(name).mend()[0].decision.behaviours


def with_updates(trial, change):
    late = tuple(change(one) if one.backwards > trial.fault.backward else one for one in trial.strict.updates)
    return replace(trial, strict=replace(trial.strict, updates=late))


@pytest.fixture(scope="module")
def written():
    return behaviours("logits-shared-with-a-stepped-encoder")[0]


def test_an_edit_that_equals_its_reference_is_exact(written):
    assert judge(written.attempt.trial, written.reading).grade == "exact"


def test_an_edit_for_one_reading_departs_from_another():
    constant, follows = behaviours("bootstrapped-target")
    assert judge(constant.attempt.trial, constant.reading).passes
    assert judge(follows.attempt.trial, constant.reading).departs


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda update: replace(update, rates=(0.5,)), "another learning rate"),
        (lambda update: replace(update, reached=frozenset()), "would get no gradient"),
        (lambda update: replace(update, gradients=((float("nan"),) * 3,) * len(update.gradients)), "not be finite"),
    ],
    ids=["schedule", "starved", "nan"],
)
def test_a_broken_invariant_is_refused(written, change, reason):
    judgement = judge(with_updates(written.attempt.trial, change), written.reading)
    assert judgement.grade == "refused"
    assert reason in judgement.reason


def test_a_reset_that_drops_the_new_terms_departs():
    (restarts,) = behaviours("two-lists-never-cleared")
    trial = restarts.attempt.trial
    calls = {index: replace(call, forwards=1) for index, call in trial.strict.backwards.items()}
    assert judge(trial, restarts.reading).grade == "sound"
    judgement = judge(replace(trial, strict=replace(trial.strict, backwards=calls)), restarts.reading)
    assert judgement.departs
    assert "dropped" in judgement.reason
