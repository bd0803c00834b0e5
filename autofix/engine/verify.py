"""Puts someone else's patch before the same judge as our own edits, under every reading that survives."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from autofix.engine.deciding import Behaviour
from autofix.engine.rounds import Link
from autofix.flow.frontier import overlaps_by_design
from autofix.judge import Judgement, hidden_write, judge, still_shows
from autofix.judge.numbers import TOLERANCE
from autofix.judge.progress import describe
from autofix.judge.stillness import is_blind
from autofix.model.program import Program
from autofix.model.report import worst
from autofix.model.run import SILENT, Run
from autofix.model.tally import Slope

_MOST_CHAINS = 9

Mend = Callable[[Mapping[int, int]], list[Link]]


def grade_patch(patched: Program, mend: Mend) -> tuple[Judgement, str]:
    """The judgement, and what the reading that the patch matches takes the script to mean."""
    chains = list(_chains(mend, {}))[:_MOST_CHAINS]
    first = chains[0][0].case
    trial = first.trial(patched)
    diagnosed = {"stale", *(link.case.fault.symptom for chain in chains for link in chain)}
    faults = [fault for fault in trial.strict.faults if not (fault.symptom == "stale" and overlaps_by_design(fault))]
    if remaining := [fault for fault in faults if fault.symptom not in SILENT or fault.symptom in diagnosed]:
        return Judgement("refused", reason=describe(remaining[-1])), ""
    is_meant = any(reading.meaning == "meant" for reading in first.conflict.readings)
    if not is_meant and (reason := still_shows(first.fault, first.run, trial.strict)):
        return Judgement("refused", reason=reason), ""
    if first.fault.symptom == "slope":
        return _by_slopes(first.context.wrong_slopes[0], trial.edited(first.context.slopes_plan, 0), trial.strict), ""
    misses: list[Judgement] = []
    for *earlier, last in chains:
        for behaviour in sorted(last.decision.behaviours, key=lambda each: each.reading.check != "reference"):
            judgement = _under(patched, last, behaviour)
            if judgement.passes:
                return _passed(judgement, earlier, last, behaviour)
            misses.append(judgement)
    if reason := hidden_write(trial):
        return Judgement("refused", reason=reason), ""
    return _nearest(misses), ""


def _by_slopes(wrong: Slope, probed: Run, strict: Run) -> Judgement:
    slopes = [slope for slope in probed.slopes if slope.name == wrong.name]
    if strict.ending == "crashed" or not all(slope.agrees for slope in slopes):
        why = strict.error_line if strict.ending == "crashed" else "`backward` would still disagree with `forward`"
        return Judgement("refused", reason=why)
    same = (slope for slope in slopes if slope.place == wrong.place)
    if not any(math.isclose(slope.measured, wrong.measured, rel_tol=TOLERANCE) for slope in same):
        return Judgement("unchecked", reason=f"the `forward` of `{wrong.name}` is gone, or computes something else")
    return Judgement("sound", (f"the `backward` of `{wrong.name}` agrees with differences of its `forward`",))


def _chains(mend: Mend, picks: dict[int, int]) -> Iterator[list[Link]]:
    """Our own ways through the program's faults, likeliest first."""
    chain = mend(picks)
    index = next((index for index, link in enumerate(chain) if index not in picks and _forks(link)), None)
    if index is None:
        yield chain
        return
    link = chain[index]
    ways = [list(_chains(mend, {**picks, index: pick})) for pick in range(len(link.decision.written))]
    yield from (way for other_way in ways for way in other_way if len(way) > index + 1)
    yield chain[: index + 1]


def _forks(link: Link) -> bool:
    return link.is_open or len(link.decision.behaviours) > 1


def _under(patched: Program, link: Link, behaviour: Behaviour) -> Judgement:
    reading, trial = behaviour.reading, link.case.trial(patched)
    if reading.check == "reference":
        return judge(trial, reading)
    if behaviour.attempt:
        return judge(trial, reading, behaviour.attempt.trial)
    judgement, constants = (
        judge(trial, reading),
        [reading for reading in link.case.conflict.readings if reading.plan.cuts],
    )
    if judgement.passes and (reading.check == "edit" or any(is_blind(trial, constant) for constant in constants)):
        reason = "it keeps the invariants, but no run shows what the script should learn past the fault"
        return Judgement("unchecked", reason=reason)
    return judgement


def _passed(judgement: Judgement, earlier: list[Link], last: Link, behaviour: Behaviour) -> tuple[Judgement, str]:
    taken = [(link, link.behaviour) for link in earlier if link.behaviour] + [(last, behaviour)]
    attempts = [link.attempt for link in earlier if link.attempt]
    is_certain = all(not link.decision.asks and each is link.decision.behaviours[0] for link, each in taken)
    grade = worst(
        [judgement.grade, "exact" if is_certain else "sound", *(attempt.judgement.grade for attempt in attempts)]
    )
    named = [f"{each.option.question} {each.option.answer}".strip() for link, each in taken if _forks(link)]
    evidence = (*judgement.evidence, *(f"it takes this reading: {each}" for each in named))
    assumed = dict.fromkeys(each.attempt.candidate.assumes for _, each in taken if each.attempt)
    reason = "the repair of an earlier fault could not be checked" if grade == "unchecked" else ""
    return replace(judgement, grade=grade, evidence=evidence, reason=reason), ", and that ".join(filter(None, assumed))


def _nearest(misses: list[Judgement]) -> Judgement:
    """A patch is refused if it breaks an invariant under every reading, or under one that it follows until then."""
    refusals = [miss for miss in misses if miss.grade == "refused"]
    if certain := [refusal for refusal in refusals if refusal.after_matching or len(refusals) == len(misses)]:
        return certain[0]
    doubts = (miss for miss in misses if miss.grade != "refused")
    none = Judgement("unchecked", reason="autofix has no reading of this fault to hold it against")
    return max(doubts, key=lambda each: each.agreed, default=none)
