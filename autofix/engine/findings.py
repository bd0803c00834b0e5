"""Puts a chain of repairs in terms of the source that the user has."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from autofix.engine.deciding import Behaviour
from autofix.engine.rounds import Link
from autofix.judge import parting
from autofix.model.edit import question_of
from autofix.model.job import Sources
from autofix.model.lines import rebase
from autofix.model.program import Program
from autofix.model.report import FileChange, Finding, Question, Repair

_MOST_REFUSALS = 4


def findings_of(chain: list[Link]) -> tuple[Finding, ...]:
    return tuple(map(_finding, chain))


def final_program(chain: list[Link]) -> Program:
    last = chain[-1]
    return last.attempt.program if last.attempt else last.case.program


def sources_of(findings: Iterable[Finding], program: Program) -> Sources:
    return {span.file: program.files.read(span.file) for finding in findings for span in finding.spans}


def _finding(link: Link) -> Finding:
    """The kind and the culprit are those of the edit that is taken, or else of the likeliest."""
    program, decision = link.case.program, link.decision
    shown = link.behaviour or next(iter(decision.written), None)
    finding = (
        (shown.attempt and shown.attempt.candidate.finding) or shown.option.finding
        if shown
        else decision.option.finding
    )
    repairs = tuple(_repair(link, behaviour) for behaviour in decision.written)
    refused = {
        refusal.title: refusal
        for refusal in decision.refused
        if all(refusal.title not in repair.title for repair in repairs)
    }
    return replace(
        finding,
        culprit=program.span_in(program.original, finding.culprit),
        related=tuple(
            replace(related, span=program.span_in(program.original, related.span)) for related in finding.related
        ),
        repairs=repairs,
        refused=tuple(refused.values())[:_MOST_REFUSALS],
        picked=link.picked if repairs else 0,
        question=_question(link) if decision.asks else None,
    )


def _repair(link: Link, behaviour: Behaviour) -> Repair:
    attempt, decision = behaviour.attempt, link.decision
    assert attempt is not None
    judgement = attempt.judgement
    return Repair(
        title=attempt.candidate.title,
        grade=judgement.grade,
        assumes=attempt.candidate.assumes,
        evidence=judgement.evidence or (judgement.reason,),
        changes=_on_original(link.case.program, attempt.program),
        choice=behaviour.option.answer if decision.asks or len(decision.written) > 1 else "",
    )


def _question(link: Link) -> Question:
    decision, fault = link.decision, link.case.fault
    first, *others = decision.written
    unwritten = [
        behaviour for behaviour in decision.behaviours if not any(behaviour is answer for answer in decision.written)
    ]
    rivals = [(f"Answers 1 and {number}", each) for number, each in enumerate(others, 2)]
    rivals = rivals or [("The answers", each) for each in unwritten[:1]]
    partings = ((name, parting(first.run, each.run, fault)) for name, each in rivals if first.run and each.run)
    return Question(
        text=question_of(each.option for each in (*decision.written, *unwritten)),
        difference=" ".join(f"{name} part {where}." for name, where in partings if where),
        unwritten=tuple(
            each.option.answer or "Compute the value again, with the current weights." for each in unwritten
        ),
    )


def _on_original(before: Program, after: Program) -> tuple[FileChange, ...]:
    changes = []
    for change in after.changes_from(before):
        original = before.files.read(change.path)
        changes.append(FileChange(change.path, original, rebase(original, change.before, change.after) or change.after))
    return tuple(changes)
