"""Repairs one fault after another, until the script is through, a question is open or a fault has no repair."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

from autofix.engine.case import Case
from autofix.engine.deciding import Behaviour, Decision, decide
from autofix.engine.search import Attempt, Search
from autofix.judge import judge
from autofix.model.job import InputError, Options
from autofix.model.lines import rebase
from autofix.model.program import Program
from autofix.model.reading import Reading
from autofix.model.run import Fault, Run
from autofix.readings import unseen_fault
from autofix.run.runner import Runner

MOST_FAULTS = 24


@dataclass(frozen=True)
class Link:
    """One fault, with what was decided about it."""

    case: Case
    decision: Decision
    picked: int | None
    """Among the behaviours that have an edit."""

    @property
    def behaviour(self) -> Behaviour | None:
        return None if self.picked is None else self.decision.written[self.picked]

    @property
    def attempt(self) -> Attempt | None:
        return self.behaviour.attempt if self.behaviour else None

    @property
    def is_open(self) -> bool:
        return self.decision.asks and self.picked is None


def is_complete(chain: list[Link]) -> bool:
    return all(link.attempt and link.attempt.judgement.passes for link in chain)


class Rounds:
    def __init__(self, runner: Runner, options: Options, progress: Callable[[str], None]) -> None:
        self._runner, self._options, self._progress = runner, options, progress
        self._cases: dict[tuple[Program, str], Case] = {}
        self._decisions: dict[Case, Decision] = {}

    def mend(self, program: Program, run: Run, picks: Mapping[int, int], earlier: tuple[Link, ...] = ()) -> list[Link]:
        fault = run.fault or self._unseen(program, run, earlier)
        if fault is None:
            return []
        case = self._case(program, run, fault)
        decision = self._decision(case, earlier)
        picked = picks.get(len(earlier), None if decision.asks or not decision.written else 0)
        if picked is not None and picked >= len(decision.written):
            raise InputError(f"finding {len(earlier) + 1} has no repair {picked + 1}")
        link = Link(case, decision, picked)
        if link.attempt and not (run.fault or decision.asks or link.attempt.candidate.sources):
            return []  # what looked like a conflict makes no difference to any update
        if link.attempt is None:
            return [link]
        rest = self.mend(link.attempt.program, link.attempt.run, picks, (*earlier, link))
        return [_checked_again(link, rest), *rest]

    def _case(self, program: Program, run: Run, fault: Fault) -> Case:
        return self._cases.setdefault((program, fault.symptom), Case(program, run, fault, self._runner, self._options))

    def _case_after(self, program: Program, run: Run) -> Case | None:
        return self._case(program, run, run.fault) if run.fault else None

    def _unseen(self, program: Program, run: Run, earlier: tuple[Link, ...]) -> Fault | None:
        # In a script that has shown no fault, a sum of two losses is taken as meant.
        if not earlier and not any(call.stale and call.accumulates for call in run.backwards.values()):
            return None
        conflicts = [link.case.conflict for link in earlier]
        settled = {each for conflict in conflicts for each in (conflict.kind, *conflict.settles)}
        return unseen_fault(run, partial(self._runner.run, program), settled)

    def _decision(self, case: Case, earlier: tuple[Link, ...]) -> Decision:
        def is_dead_end(attempt: Attempt) -> bool:
            """Moving statements can cause the fault that follows. An edit that keeps every value cannot."""
            finding = attempt.candidate.finding
            if not (finding and finding.kind == "early-step" and attempt.run.fault):
                return False
            standing_in = Link(case, Decision(case.option(case.conflict.readings[0]), (), False, ()), None)
            rest = self.mend(attempt.program, attempt.run, {}, (*earlier, standing_in))
            return not (is_complete(rest) or rest[-1].is_open)

        def searching(reading: Reading) -> Search:
            return Search(case, reading, self._case_after, is_dead_end, self._progress)

        if case not in self._decisions:
            self._progress("Looking for the cause")
            is_too_many = len(earlier) >= MOST_FAULTS
            option = case.option(case.conflict.readings[0]) if is_too_many else None
            self._decisions[case] = Decision(option, (), False, ()) if option else decide(case, searching)
        return self._decisions[case]


def _checked_again(link: Link, rest: list[Link]) -> Link:
    """A reference that a later fault cut short can go on, once that fault's repair is made to it too."""
    behaviour, attempt, last = link.behaviour, link.attempt, rest[-1].attempt if rest else None
    if not (behaviour and attempt and last) or attempt.judgement.passes or behaviour.reading.meaning != "as-written":
        return link
    case = link.case
    later = {
        change.path: rebase(case.program.read(change.path), change.before, change.after)
        for change in last.program.changes_from(attempt.program)
    }
    sources = {path: source for path, source in later.items() if source is not None}
    if len(sources) < len(later):
        return link
    trial = replace(case.trial(last.program), original=partial(case.runner.run, case.program.with_(sources)))
    judgement = judge(trial, behaviour.reading)
    if not judgement.passes:
        return link
    checked = replace(behaviour, attempt=replace(attempt, judgement=replace(judgement, grade="sound")))
    behaviours = tuple(
        checked if other_behaviour is behaviour else other_behaviour for other_behaviour in link.decision.behaviours
    )
    return replace(link, decision=replace(link.decision, behaviours=behaviours))
