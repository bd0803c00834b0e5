"""Finds out whether a script repeats itself, and makes its runs comparable where it does not."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from autofix.flow.evidence import SAMPLED_CALLS
from autofix.judge import still_fails, still_shows
from autofix.judge.noise import WIDEST_NOISE, WIDEST_STEADY_NOISE, have_same_weights, shows_as_much, spread
from autofix.model.plan import Plan
from autofix.model.program import Program
from autofix.model.run import Fault, Noise, Run
from autofix.run.runner import Runner


@dataclass(frozen=True)
class NoisyRunner:
    """Marks each measured run with the script's noise, and holds it steady if that noise was measured so."""

    runner: Runner
    noise: Noise

    @property
    def has_room(self) -> bool:
        return self.runner.has_room

    @property
    def count(self) -> int:
        return self.runner.count

    def begin(self, program: Program, plan: Plan) -> None:
        self.runner.begin(program, self._plan(plan))

    def run(self, program: Program, plan: Plan, attempt: int = 0, give_up: Callable[[Run], bool] | None = None) -> Run:
        run = self.runner.run(program, self._plan(plan), attempt, give_up)
        return replace(run, noise=self.noise) if plan.measure else run

    def _plan(self, plan: Plan) -> Plan:
        return replace(plan, steady=True) if self.noise.is_steady and plan.measure else plan


def noise_of(program: Program, run: Run, fault: Fault, written: Plan, strict: Plan, runner: Runner) -> Noise | None:
    """None for a script that repeats itself to the bit, and for one whose runs have nothing in common."""

    def twice(plan: Plan) -> tuple[Run, Run]:
        return runner.run(program, plan), runner.run(program, replace(plan.bare, reach=SAMPLED_CALLS), 1)

    if not (live := spread(*twice(written))):
        return None
    held = twice(replace(written, steady=True))
    is_usable = have_same_weights(*held) and shows_as_much(held[0], runner.run(program, written))
    if is_usable and (steady := spread(*held)) <= WIDEST_STEADY_NOISE:
        # A fault that depends on what the model has learned can be gone, and then any edit would pass.
        unedited = runner.run(program, replace(strict, steady=True, reach=SAMPLED_CALLS))
        is_same = not fault.message or bool(unedited.fault and unedited.fault.backward == fault.backward)
        if is_same and (still_fails(fault, unedited, lambda span: span) or still_shows(fault, run, unedited)):
            return Noise(steady, is_steady=True)
    return Noise(live) if live <= WIDEST_NOISE else None
