"""Puts a chain of repairs in terms of the source that the user has."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from dataclasses import replace

from autofix.engine.attempt import Attempt
from autofix.engine.program import Program
from autofix.engine.rounds import Link
from autofix.patch.lines import rebase
from autofix.records.job import Sources
from autofix.records.report import FileChange, Finding, Repair

_MOST_REFUSALS = 4


def findings_of(chain: list[Link]) -> tuple[Finding, ...]:
    return tuple(_finding(list(links)) for _, links in itertools.groupby(chain, key=lambda link: link.identity))


def final_program(chain: list[Link]) -> Program:
    last = chain[-1]
    return last.passed[last.picked].program if last.passed else last.case.program


def sources_of(findings: Iterable[Finding], program: Program) -> Sources:
    spans = [span for each in findings for span in (each.culprit, *(related.span for related in each.related))]
    return {span.file: program.files.read(span.file) for span in spans}


def _finding(links: list[Link]) -> Finding:
    """Several links make one finding where one culprit took several edits."""
    first, program = links[0], links[0].case.program
    finding = first.case.diagnosis.finding
    repairs = [_repair(first, attempt) for attempt in first.passed] if links[-1].passed else []
    if repairs and len(links) > 1:
        repairs[first.picked] = _joined(links, repairs[first.picked])
    related = (replace(each, span=program.span_in(program.original, each.span)) for each in finding.related)
    refused = {each.title: each for link in links for each in link.refused}
    return replace(
        finding,
        culprit=first.identity[1],
        related=tuple(related),
        repairs=tuple(repairs),
        refused=tuple(each for title, each in refused.items() if all(title not in repair.title for repair in repairs))[
            :_MOST_REFUSALS
        ],
        picked=first.picked if repairs else 0,
    )


def _repair(link: Link, attempt: Attempt) -> Repair:
    judgement = attempt.judgement
    return Repair(
        title=attempt.candidate.title,
        grade=judgement.grade,
        assumes=attempt.candidate.assumes,
        evidence=judgement.evidence or (judgement.reason,),
        changes=_on_original(link.case.program, attempt.program),
        choice=_choice(link, attempt),
    )


def _joined(links: list[Link], first: Repair) -> Repair:
    attempts = [link.passed[link.picked] for link in links]
    return replace(
        first,
        title=", and ".join(each.candidate.title for each in attempts),
        grade=max(each.judgement.grade for each in attempts),  # alphabetical order is also from best to worst
        evidence=attempts[-1].judgement.evidence,
        changes=_on_original(links[0].case.program, attempts[-1].program),
    )


def _choice(link: Link, attempt: Attempt) -> str:
    if len(link.passed) < 2:
        return ""
    default, meaning = link.passed[0], attempt.candidate.meaning
    if attempt is not default:
        return f"Here {meaning}; in the default, {default.candidate.meaning}."
    is_best = all(each.judgement.grade != default.judgement.grade for each in link.passed[1:])
    why = "it computes exactly what the script says" if is_best else "it is what such code usually means"
    return f"The default, because {why}: {meaning}."


def _on_original(before: Program, after: Program) -> tuple[FileChange, ...]:
    changes = []
    for change in after.changes_from(before):
        original = before.files.read(change.path)
        changes.append(FileChange(change.path, original, rebase(original, change.before, change.after) or change.after))
    return tuple(changes)
