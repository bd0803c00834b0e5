"""Sketches tell tensors apart, and runs are compared by them."""

import math

import pytest
import torch

from autofix.guest.tracer.sketch import sketch
from autofix.judge import compare
from autofix.judge.numbers import gap
from autofix.model.run import Run
from autofix.model.training import Update


@pytest.mark.parametrize("size", [1, 100, 4096, 3 * 4096 + 5, 300 * 4096])
def test_a_sketch_shows_a_change_anywhere(size):
    tensor = torch.randn(size, generator=torch.Generator().manual_seed(size))
    assert sketch(tensor)[0] == pytest.approx(tensor.double().norm().item())
    assert gap([sketch(tensor)], [sketch(tensor.clone())])[0] == 0
    for place in (0, size // 2, size - 1):
        changed = tensor.clone()
        changed[place] += 0.1 * tensor.norm()
        assert gap([sketch(tensor)], [sketch(changed)])[0] > 1e-3


def test_a_sketch_leaves_the_random_stream_alone():
    before = torch.get_rng_state()
    sketch(torch.ones(3))
    assert torch.equal(before, torch.get_rng_state())


def run(*scales, rate=0.1):
    updates = (
        Update(0, number, number, number + 1, (), (rate,), {}, ((scale, scale, -scale),), ((1.0, 1.0, 1.0),))
        for number, scale in enumerate(scales)
    )
    return Run("finished", updates=tuple(updates))


def test_rounding_is_no_difference_but_a_percent_is():
    assert compare(run(1, 1), run(1, 1 + 1e-6)).difference is None
    found = compare(run(1, 1), run(1, 1.01)).difference
    assert (found.what, found.update.number) == ("gradient", 1)


def test_another_learning_rate_is_a_difference():
    assert compare(run(1), run(1, rate=0.09)).difference.what == "rate"


def test_overflow_in_both_runs_is_no_difference_but_in_one_it_is():
    assert compare(run(math.inf), run(math.nan)).difference is None
    assert compare(run(math.inf), run(1)).difference is not None
