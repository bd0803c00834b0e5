"""Grades one candidate whose run is past the fault."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from autofix.check import structure
from autofix.check.rules import RULES
from autofix.check.trial import Refused, Trial, counted, refuse
from autofix.records.report import Grade
from autofix.records.run import MANUAL, Run

_LIKELY_OURS = re.compile(r"^(Name|UnboundLocal|Attribute|Type|Syntax|Indentation)Error|converted to .*[Ss]calar")


@dataclass(frozen=True)
class Judgement:
    grade: Grade
    evidence: tuple[str, ...] = ()
    reason: str = ""


def judge(trial: Trial) -> Judgement:
    if trial.strict.ending == "timeout" and not trial.strict.updates_since(trial.fault.counts):
        return Judgement("unchecked", reason="the time limit came before it had run past the failure")
    try:
        reach = _how_far(trial)
        exact, evidence = RULES[trial.standard.rule](trial)
        refuse(structure.lost_gradient(_with_every_gradient(trial), trial.subject, trial.labels))
        refuse(structure.idle_optimizer(trial.subject, trial.labels))
    except Refused as refusal:
        return Judgement("refused", reason=str(refusal))
    return Judgement("exact" if exact and trial.standard.may_be_exact else "sound", (reach, *evidence))


def _with_every_gradient(trial: Trial) -> Run:
    """A reference that cuts may itself starve a parameter. Only then is the uncut one needed to tell."""
    plan = trial.standard.reference
    if (
        plan.cuts
        and not trial.standard.may_starve
        and structure.has_starved_parameter(trial.subject, trial.fault.backward)
    ):
        return trial.original(replace(plan, cut_past=False, constants=(), keep_out=()), 0)
    return trial.reference


def _how_far(trial: Trial) -> str:
    run, fault = trial.strict, trial.fault
    for each in (run, trial.subject):
        if each.ending == "crashed" and not _is_unrelated_crash(trial, each):
            raise Refused(f"the script would fail: {each.blocked or each.error_line}")
    if run.ending == "fault":
        return "got past this fault, as far as the next one"
    # The last update by hand has no backward call after it to show it.
    total, before = sum(run.counts.values()) * (MANUAL not in run.counts), sum(fault.counts.values())
    done = counted(total, "update") if total else counted(run.backward_count, "backward call")
    if total and fault.message:
        done += f", where it had failed after {before:,}" if before else ", where it had failed before the first"
    if run.ending == "finished":
        return f"ran to the end: {done}"
    until = {"crashed": "an unrelated error", "steps": "`--steps` was reached"}.get(run.ending, "its time was up")
    return f"ran for {done}, until {until}"


def _is_unrelated_crash(trial: Trial, run: Run) -> bool:
    """Whether the program meets the same error without the candidate, as far as that can be seen."""
    reference = trial.reference
    if trial.has_reference and reference.ending == "budget":
        reference = trial.original(replace(trial.standard.reference, reach=None), 0)
    if trial.has_reference and reference.ending == "finished":
        return False
    if trial.has_reference and reference.ending == "crashed":
        return reference.error_line == run.error_line and run.backward_count > trial.fault.backward
    return run.updates_since(trial.fault.counts) > 0 and not _LIKELY_OURS.search(run.error_line)
