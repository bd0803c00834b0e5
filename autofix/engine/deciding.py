"""Drops the readings that break an invariant, groups the rest by what they learn, and asks if several are left."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from autofix.engine.asking import must_ask
from autofix.engine.case import Case
from autofix.engine.search import Attempt, Search
from autofix.judge import builds_on_itself, parting, starved, survives
from autofix.model.edit import MOST_ANSWERS, Option
from autofix.model.reading import Reading
from autofix.model.report import Refusal
from autofix.model.run import Run

_TO_PART = 4
"""Updates past the fault."""
_OUT_OF_MEMORY = Refusal("any repair", "the run that tells what the script means ran out of memory")


@dataclass(frozen=True)
class Behaviour:
    """A surviving reading, which also stands for those that learn the same."""

    reading: Reading
    option: Option
    attempt: Attempt | None
    run: Run | None
    """What it learns: its reference, or else its edit's run."""


@dataclass(frozen=True)
class Decision:
    option: Option
    """The words for the fault, where no edit is chosen."""
    behaviours: tuple[Behaviour, ...]
    asks: bool
    refused: tuple[Refusal, ...]

    @property
    def written(self) -> list[Behaviour]:
        return [behaviour for behaviour in self.behaviours if behaviour.attempt][:MOST_ANSWERS]


def decide(case: Case, searching: Callable[[Reading], Search]) -> Decision:
    conflict, refused = case.conflict, list[Refusal]()
    if case.runner.has_room:
        _look_ahead(case, searching)
    if _lacks_memory(case):
        return Decision(case.option(conflict.readings[0]), (), False, (_OUT_OF_MEMORY,))
    behaviours: list[Behaviour] = []
    for group in _grouped_by_reference(case):
        behaviour = _expressed(case, group, searching, refused)
        if behaviour.attempt or not behaviour.reading.needs_edit:
            behaviours.append(behaviour)
        if conflict.yields_to_first and behaviour.attempt and behaviour.reading is conflict.readings[0]:
            break
    behaviours = _distinct(case, _without_outdone(case, behaviours, refused))
    option = behaviours[0].option if behaviours else case.option(conflict.readings[0])
    asks = must_ask([bool(behaviour.attempt) for behaviour in behaviours], conflict.has_default)
    if asks:
        behaviours = list(map(_at_most_sound, behaviours))
    return Decision(option, tuple(behaviours), asks, tuple(refused))


def _look_ahead(case: Case, searching: Callable[[Reading], Search]) -> None:
    """Start the next reference, and beside it the edit that is tried first if its reading survives."""
    others = (each for each in case.conflict.readings if each.check == "reference" and each.plan != case.context.plan)
    if reading := next(others, None):
        case.runner.begin(case.program, reading.plan)
        searching(reading).begin(case.option(reading))


def _reference(case: Case, reading: Reading) -> Run | None:
    return case.runner.run(case.program, reading.plan) if reading.check == "reference" else None


def _lacks_memory(case: Case) -> bool:
    """A run that ends at the fault parts from no other, so two meanings would pass for one."""
    readings = case.conflict.readings
    runs = [case.context.survey, *(_reference(case, reading) for reading in readings if len(readings) > 1)]
    return any(
        run and run.is_out_of_memory and sum(each.backwards > case.fault.backward for each in run.updates) < _TO_PART
        for run in runs
    )


def _grouped_by_reference(case: Case) -> list[list[Reading]]:
    groups: list[list[Reading]] = []
    for reading in case.conflict.readings:
        run = _reference(case, reading)
        is_only = reading.meaning == "as-written" and (
            case.conflict.kind != "write" or len(case.conflict.readings) == 1
        )
        if run and not is_only and not survives(run, case.context.survey, case.fault):
            continue
        twins = (
            group
            for group in groups
            if run and (other := _reference(case, group[0])) and not parting(other, run, case.fault)
        )
        if (group := next(twins, None)) is None:
            groups.append([reading])
        else:  # where a reading changes nothing, the script as written has the smaller edit
            group.insert(0 if reading.meaning == "as-written" else len(group), reading)
    return groups


def _expressed(
    case: Case, group: list[Reading], searching: Callable[[Reading], Search], refused: list[Refusal]
) -> Behaviour:
    for reading in group:
        option, search = case.option(reading), searching(reading)
        attempt = search.best(option)
        if attempt or not reading.needs_edit or all(reading.needs_edit for reading in case.conflict.readings):
            refused += search.refused
        if attempt:
            return Behaviour(reading, option, attempt, _reference(case, reading) or attempt.trial.subject)
    return Behaviour(group[0], case.option(group[0]), None, _reference(case, group[0]))


def _without_outdone(case: Case, behaviours: list[Behaviour], refused: list[Refusal]) -> list[Behaviour]:
    """Where the script cannot be run as written, one reading's run shows what another's leaves untrained."""
    kept = []
    for behaviour in behaviours:
        attempt, reason = behaviour.attempt, None
        others = [
            other_behaviour.run
            for other_behaviour in behaviours
            if other_behaviour is not behaviour and other_behaviour.attempt and other_behaviour.run
        ]
        if attempt and others and behaviour.reading.check == "edit" and behaviour.reading.meaning != "meant":
            reason = next(filter(None, (starved(attempt.trial.subject, other, case.fault) for other in others)), None)
            if behaviour.reading.may_not_build_up and not reason and builds_on_itself(attempt.trial):
                reason = "the write would add up from one forward pass to the next"
        if attempt and reason:
            refused.append(Refusal(attempt.candidate.title, reason))
        else:
            kept.append(behaviour)
    return kept or behaviours


def _distinct(case: Case, behaviours: list[Behaviour]) -> list[Behaviour]:
    distinct: list[Behaviour] = []
    for behaviour in behaviours:
        same = (
            known
            for known in distinct
            if known.run and behaviour.run and not parting(known.run, behaviour.run, case.fault)
        )
        if (twin := next(same, None)) is None:
            distinct.append(behaviour)
        elif behaviour.attempt and (not twin.attempt or behaviour.reading.meaning == "meant"):
            distinct[distinct.index(twin)] = behaviour
    return distinct


def _at_most_sound(behaviour: Behaviour) -> Behaviour:
    attempt = behaviour.attempt
    if attempt is None or attempt.judgement.grade != "exact":
        return behaviour
    return replace(behaviour, attempt=replace(attempt, judgement=replace(attempt.judgement, grade="sound")))
