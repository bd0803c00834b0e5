"""A seeded sample of the planted-fault measure, and checks that the measure itself can be trusted."""

import os
import random
from itertools import islice
from pathlib import Path

import pytest

from autofix.model.report import FileChange, Finding, Report, Span
from benchmarks.planted.__main__ import PLANTED_KINDS
from benchmarks.planted.disguise import renamed, seed_of, unseeded, with_while_loops
from benchmarks.planted.planter import Planter
from benchmarks.planted.programs import ENTRY, healthy_programs
from benchmarks.planted.results import headline, keep_miss, table
from benchmarks.planted.runner import Runner
from benchmarks.planted.trial import attempt, is_clean, judge, open_tool

HEALTHY = healthy_programs()
SAMPLE = len(PLANTED_KINDS)
# These test the measure and not autofix, so a few programs do, unless all are asked for.
STRIDE = 1 if os.environ.get("AUTOFIX_ALL_DISGUISES") else 6


@pytest.fixture(scope="module")
def runner():
    with Runner() as runner:
        yield runner


@pytest.fixture(scope="module")
def planter(runner):
    return Planter(runner, seed=0)


@pytest.fixture(scope="module")
def sample(planter):
    return list(islice(planter.sample(PLANTED_KINDS), SAMPLE))


@pytest.fixture(scope="module")
def tool():
    with open_tool() as tool:
        yield tool


def offered(planter, kind, program, text):
    """The candidates of this kind in this program whose entry file holds the text."""
    fitting = (each for each in planter.candidates.values() if (each.fault.kind, each.program) == (kind, program))
    return [each for each in fitting if text in each.fault.broken[ENTRY]]


def proposal(plant, files, line=1):
    """A report that blames this line and proposes these files."""
    finding = Finding(plant.kind, "the cause", "", Span(Path(ENTRY), line, 1, line, 2), "")
    changes = tuple(FileChange(Path(name), b"", text.encode()) for name, text in files.items())
    return Report("proposed", "overlay", (finding,), changes)


def test_autofix_repairs_the_sample_and_nothing_wrongly(sample, tool, runner):
    trials = [attempt(plant, tool, runner) for plant in sample]
    verdicts = [trial.verdict for trial in trials]
    misses = "\n".join(headline(trial) for trial in trials if trial.is_miss)
    assert "wrong" not in verdicts, misses
    assert verdicts.count("right") >= 0.9 * SAMPLE, misses


@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_program_gets_no_finding(name, tool):
    report = tool.propose(HEALTHY[name])
    assert is_clean(report), report


@pytest.mark.parametrize("name", list(HEALTHY)[::STRIDE])
def test_a_disguise_keeps_what_a_program_prints(name, runner):
    files = HEALTHY[name]
    plain = runner.run(files)
    assert not plain.error and not plain.piles_up
    disguised = unseeded(renamed(with_while_loops(files), random.Random(0)))
    assert runner.run(disguised, seed=seed_of(files)).prints(plain.output)
    assert not runner.run(disguised, seed=seed_of(files) + 1).prints(plain.output)


def test_the_sample_has_every_kind_and_depends_only_on_the_seed(sample, runner):
    assert {plant.kind for plant in sample} == set(PLANTED_KINDS)
    assert all(plant.culprits for plant in sample)
    same, other = (list(islice(Planter(runner, seed).sample(PLANTED_KINDS), 3)) for seed in (0, 1))
    assert [plant.broken for plant in same] == [plant.broken for plant in sample[:3]]
    assert [plant.broken for plant in other] != [plant.broken for plant in sample[:3]]


def test_the_healthy_program_is_a_right_repair_and_the_broken_one_a_wrong_one(sample, runner):
    for plant in sample[::STRIDE]:
        assert judge(plant, proposal(plant, plant.healthy), runner).verdict == "right", plant.id
        assert judge(plant, proposal(plant, plant.broken), runner).verdict == "wrong", plant.id


def test_an_alternative_is_right_and_an_edit_that_only_hides_the_error_is_wrong(planter, runner):
    candidate = offered(planter, "early-step", "gan_one_forward", "judge_opt.step()  # planted")[0]
    plant, healthy = planter.plant(candidate), HEALTHY["gan_one_forward"][ENTRY]
    fresh = judge(plant, proposal(plant, candidate.fault.alternatives[0].files), runner)
    assert fresh.verdict == "right"
    assert fresh.printed != plant.right_outputs["healthy"]
    leaking = {ENTRY: healthy.replace("inputs=list(forger.parameters())", "")}
    assert judge(plant, proposal(plant, leaking), runner).verdict == "wrong"


@pytest.mark.parametrize(
    ("kind", "program", "text"),
    [
        pytest.param("inplace-flag", "gan_flat", "LeakyReLU(0.2, inplace=True)", id="harmless"),
        pytest.param("inplace-operator", "prototype_bank", "scaled /= self.size", id="does-not-fail"),
        pytest.param("hoisted", "gan_flat", "fake = generator(torch.randn(12, 3))  # planted", id="moves-a-draw"),
        pytest.param("early-step", "gan_one_forward", "forger_opt.step()  # planted", id="steps-on-another-gradient"),
    ],
)
def test_an_edit_that_is_no_fault_or_changes_the_meaning_is_dropped(planter, kind, program, text):
    candidates = offered(planter, kind, program, text)
    assert candidates
    assert not any(map(planter.plant, candidates))


def test_a_miss_is_counted_and_kept(planter, runner, tmp_path):
    plant = planter.plant(offered(planter, "carried-state", "gru_forecast", "")[0])
    _, line = min(plant.culprits)
    right = judge(plant, proposal(plant, plant.healthy, line), runner)
    untouched = judge(plant, Report("healthy", "overlay"), runner)
    wrong = judge(plant, proposal(plant, {ENTRY: "print(1)\n"}), runner)
    assert table([right, untouched, wrong]).splitlines()[-1].split() == ["total", "3", "1", "1", "1", "1", "0"]
    keep_miss(wrong, tmp_path)
    folder = tmp_path / plant.id
    assert (folder / "broken" / ENTRY).read_text() == plant.broken[ENTRY]
    assert "+print(1)" in (folder / "repair.diff").read_text()
    assert "the cause" in (folder / "report.txt").read_text()
