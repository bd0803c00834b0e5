"""Repairs one fault after another, until the script is through, a question is open or a fault has no repair."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

from autofix.engine.case import Case
from autofix.engine.deciding import Behaviour, Decision, decide
from autofix.engine.search import Attempt, Search
from autofix.engine.silencing import is_silenced
from autofix.engine.suspects import faults_of
from autofix.judge import judge
from autofix.kinds.advice import ADVICE
from autofix.model.job import InputError, Options
from autofix.model.lines import rebase
from autofix.model.program import Program
from autofix.model.reading import Reading
from autofix.model.report import Finding
from autofix.model.run import Fault, Run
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
        self._cases: dict[tuple[Program, object], Case] = {}
        self._decisions: dict[Case, Decision] = {}
        self.silenced: dict[object, str] = {}
        """The kind of each finding that the user does not want to hear of."""
        self.unsettled: list[Fault] = []
        """Signs of a cut that no further run could settle."""

    def mend(self, program: Program, run: Run, picks: Mapping[int, int], earlier: tuple[Link, ...] = ()) -> list[Link]:
        for case in self._cases_of(program, run, earlier):
            decision = self._decision(case, earlier)
            attempts = [behaviour.attempt for behaviour in decision.written if behaviour.attempt]
            if attempts and not (case.fault in run.faults or decision.asks or attempts[0].candidate.sources):
                continue  # what looked like a conflict makes no difference to any update
            if self._is_silenced(case, (attempts and attempts[0].candidate.finding) or decision.option.finding):
                continue
            picked = picks.get(len(earlier), None if decision.asks or not decision.written else 0)
            if picked is not None and picked >= len(decision.written):
                raise InputError(f"finding {len(earlier) + 1} has no repair {picked + 1}")
            link = Link(case, decision, picked)
            if link.attempt is None:
                return [link]
            # The next fault may show only with the weights that training really gives.
            after = case.run_as_it_trains(link.attempt.program) if link.attempt.run.is_steady else link.attempt.run
            rest = self.mend(link.attempt.program, after, picks, (*earlier, link))
            return [_checked_again(link, rest), *rest]
        return []

    def _cases_of(self, program: Program, run: Run, earlier: tuple[Link, ...]) -> Iterator[Case]:
        conflicts = [link.case.conflict for link in earlier]
        settled = {each for conflict in conflicts for each in (conflict.kind, *conflict.settles)}
        left = {link.case.identity for link in earlier if link.attempt and not link.attempt.candidate.sources}
        is_repaired = any(link.case.fault in link.case.run.faults for link in earlier)
        rerun = partial(self._runner.run, program)
        for shown, fault in faults_of(run, rerun, settled, is_repaired, self.unsettled.append):
            case = self._case(program, shown, fault)
            if case.identity not in left:
                yield case

    def _is_silenced(self, case: Case, finding: Finding) -> bool:
        if not is_silenced(finding, self._options, case.program.read):
            return False
        self.silenced[case.identity] = finding.kind
        return True

    def _case(self, program: Program, run: Run, fault: Fault) -> Case:
        case = Case(program, run, fault, self._runner, self._options)
        return self._cases.setdefault((program, case.identity), case)

    def _case_after(self, program: Program, run: Run) -> Case | None:
        return self._case(program, run, run.fault) if run.fault else None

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

        if len(earlier) >= MOST_FAULTS:
            return Decision(case.option(case.conflict.readings[0]), (), False, ())
        if case not in self._decisions:
            self._progress("Looking for the cause")
            first = case.option(case.conflict.readings[0])
            # The edit can still change the kind of a fault that autograd has raised.
            is_unwanted = not case.fault.message and is_silenced(first.finding, self._options, case.program.read)
            decision = Decision(first, (), False, ())
            if not is_unwanted:
                decision = decide(case, searching)
            # Leaving it as it is makes an answer only where earlier repairs wait for one.
            if decision.asks and not earlier and all(each.reading.meaning == "meant" for each in decision.written):
                decision = Decision(replace(first, finding=_with_way_out(first.finding)), (), False, decision.refused)
            self._decisions[case] = decision
        return self._decisions[case]


def _with_way_out(finding: Finding) -> Finding:
    advice = finding.advice or ADVICE[finding.kind]
    return replace(finding, advice=f"{advice} If it is meant, add `# autofix: ignore[{finding.kind}]` to that line.")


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
    trial = case.trial(last.program, original=case.program.with_(sources))
    judgement = judge(trial, behaviour.reading)
    if not judgement.passes:
        return link
    checked = replace(behaviour, attempt=replace(attempt, judgement=replace(judgement, grade="sound")))
    behaviours = tuple(
        checked if other_behaviour is behaviour else other_behaviour for other_behaviour in link.decision.behaviours
    )
    return replace(link, decision=replace(link.decision, behaviours=behaviours))
