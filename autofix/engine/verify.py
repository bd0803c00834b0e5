"""Puts someone else's patch through the same check as our own candidates."""

from __future__ import annotations

from dataclasses import replace

from autofix.check import Judgement, compare, same_direction, silencer
from autofix.check.labels import Labels
from autofix.check.numbers import paired
from autofix.check.progress import describe
from autofix.check.structure import untrained
from autofix.engine.program import Program
from autofix.engine.rounds import Link, is_complete
from autofix.records.diagnosis import Rule, Standard
from autofix.records.run import SILENT, Run

_LOOSEST_FIRST: tuple[Rule, ...] = ("open", "recomputed", "reordered", "equal")


def grade_patch(patched: Program, chains: list[list[Link]]) -> Judgement:
    """`chains` are our own ways through the program's faults: the default first."""
    chain = chains[0]
    case = chain[0].case
    if reason := silencer(patched.changes_from(case.program)):
        return Judgement("refused", reason=reason)
    run = case.run_strictly(patched)
    diagnosed = {"stale", *(link.case.fault.symptom for link in chain)}
    if remaining := [fault for fault in run.faults if fault.symptom not in SILENT or fault.symptom in diagnosed]:
        return Judgement("refused", reason=describe(remaining[-1]))
    standard = _together(chain)
    judgement, _ = case.grade(patched, standard)
    ours = [final for each in chains if is_complete(each) and (final := _final_run(each))]
    if judgement.grade == "unchecked" or (judgement.grade != "refused" and standard.rule != "open"):
        return judgement
    if any(_learns_the_same(final, run, standard) for final in ours):
        own = "it computes the same updates as a repair that autofix has checked"
        return Judgement("sound", (*judgement.evidence, own, *_readings(chains, run, standard)))
    if judgement.grade == "refused":
        return judgement
    # Nothing says what the program meant past the fault, so our own repair is the yardstick, if there is one.
    labels = Labels(case.fault.graph.variables)
    if ours:
        difference = compare(ours[0], run).difference
        detail = labels.difference(difference) if difference else "it would make other updates"
        return Judgement("refused", reason=f"against the repair that autofix has checked, {detail}")
    reason = untrained(run, labels)
    return Judgement("refused", reason=reason) if reason else judgement


def _readings(chains: list[list[Link]], run: Run, standard: Standard) -> list[str]:
    """Where the patch takes another reading of a fault than the default, what that changes."""
    taken = next(each for each in chains if is_complete(each) and _learns_the_same(_final_run(each), run, standard))
    pairs = [(link.passed[link.picked].candidate, link.passed[0].candidate) for link in taken if link.picked]
    return [f"with it, {other.meaning}; with autofix's default, {default.meaning}" for other, default in pairs]


def _final_run(chain: list[Link]) -> Run:
    last = chain[-1]
    return last.passed[last.picked].run


def _together(chain: list[Link]) -> Standard:
    """One standard for all the faults, in terms of the unedited program."""
    first = chain[0].case
    standards = [link.case.diagnosis.standard for link in chain]
    if len(chain) == 1:
        return standards[0]
    plans = [link.case.program.plan_for(first.program, link.case.diagnosis.standard.reference) for link in chain]
    reference = replace(
        plans[0],
        slice_views=any(plan.slice_views for plan in plans),
        copy_out=tuple(each for plan in plans for each in plan.copy_out),
        cut_past=any(plan.cut_past for plan in plans),
        constants=tuple(each for plan in plans for each in plan.constants),
        constants_in=max(plan.constants_in for plan in plans),
        keep_out=tuple(each for plan in plans for each in plan.keep_out),
    )
    return Standard(
        reference,
        rule=min((each.rule for each in standards), key=_LOOSEST_FIRST.index),
        may_be_exact=all(each.may_be_exact for each in standards),
        since=min((each.since for each in standards if each.since is not None), default=None),
        any_scale=any(each.any_scale for each in standards),
    )


def _learns_the_same(ours: Run, theirs: Run, standard: Standard) -> bool:
    pairs = list(paired(ours, theirs))
    if not pairs or theirs.ending == "crashed" != ours.ending:
        return False
    if ours.ending == theirs.ending == "finished" and ours.counts != theirs.counts:
        return False
    return same_direction(*pairs[0]) if standard.any_scale else not compare(ours, theirs).difference
