"""Sentences that several formats share."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from autofix.kinds.advice import ADVICE
from autofix.model.report import Finding, Grade, Outcome, Related, Repair, Report, Upstream, Verdict

FAILURES: Mapping[Outcome, str] = {
    "other-failure": "The script failed, but not with an autograd error.",
    "not-reproduced": "No fault showed, but the script is not known to be healthy.",
}

VERDICTS: Mapping[Grade, str] = {
    "exact": "The patch computes the same updates as the program meant to.",
    "sound": "The patch passes every check. It is not known to be exactly what the program meant.",
    "unchecked": "The patch is not shown to be a repair.",
    "refused": "The patch is not a repair.",
}
_COMPARISONS: Mapping[Grade, str] = {
    "exact": "The working tree learns the same as {}.",
    "sound": "The working tree learns the same as {}, as far as they were compared.",
    "unchecked": "The working tree is not shown to learn the same as {}.",
    "refused": "The working tree does not learn the same as {}.",
}


def failure(report: Report) -> str:
    """Why a run that has no finding to show must not pass for a clean one."""
    if report.outcome == "explained" and not report.findings:
        return "The edit did not pass."
    return FAILURES.get(report.outcome, "")


def headline(verdict: Verdict) -> str:
    return _COMPARISONS[verdict.grade].format(verdict.against) if verdict.against else VERDICTS[verdict.grade]


def picked_repair(finding: Finding) -> Repair | None:
    return finding.repairs[finding.picked] if finding.repairs and finding.picked is not None else None


def assumption(assumes: str) -> str:
    """The sentence for the clause in a repair or a verdict, if it has one."""
    return assumes and f"Assumes that {assumes}."


def unwritten(answer: str) -> str:
    return f"Another answer, which you would have to write yourself: {answer}"


def advice(finding: Finding) -> str:
    """What to do, where there is no repair."""
    return "" if finding.repairs else finding.advice or ADVICE[finding.kind]


def no_repair(finding: Finding) -> str:
    if upstream := finding.upstream:
        action = "Send its authors the patch" if upstream.patches else "Report it to its authors"
        return f"The fault is in the installed package `{upstream.name}`, which autofix never edits. {action}."
    return "No repair passed the checks." if finding.refused else "No repair is offered."


def at_own_line(finding: Finding) -> Finding:
    """With the script's call in the culprit's place, for tools that show marks only in the project's files."""
    call = next((place for place in finding.related if place.role == "called"), None)
    if call is None:
        return finding
    culprit = Related("culprit", finding.culprit, finding.culprit_note)
    others = (place for place in finding.related if place is not call)
    return replace(finding, culprit=call.span, culprit_note=call.note, related=(culprit, *others))


def summary(finding: Finding) -> str:
    """The cause and its repair, for a place that shows the source by itself."""
    repair = picked_repair(finding)
    if repair:
        ending = f"Repair ({repair.grade}): {repair.title}"
    elif finding.question and finding.repairs:
        answers = (f"{number}. {each.choice} ({each.title})" for number, each in enumerate(finding.repairs, 1))
        ending = "\n".join((finding.question.text, *answers, *map(unwritten, finding.question.unwritten)))
    else:
        patches = _patch_titles(finding.upstream) if finding.upstream else []
        ending = "\n".join((no_repair(finding), f"What to do: {advice(finding)}", *patches))
    return "\n".join(filter(None, (finding.message, finding.detail, ending)))


def _patch_titles(upstream: Upstream) -> list[str]:
    titles = [f"Patch to send upstream ({patch.grade}): {patch.title}" for patch in upstream.patches]
    return [*titles, "`autofix propose` prints the diff."] if titles else []
