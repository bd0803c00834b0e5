"""Sentences that several formats share."""

from __future__ import annotations

from collections.abc import Mapping

from autofix.model.report import Finding, Grade, Outcome, Repair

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


def picked_repair(finding: Finding) -> Repair | None:
    return finding.repairs[finding.picked] if finding.repairs and finding.picked is not None else None


def assumption(assumes: str) -> str:
    """The sentence for the clause in a repair or a verdict, if it has one."""
    return assumes and f"Assumes that {assumes}."


def unwritten(answer: str) -> str:
    return f"Another answer, which you would have to write yourself: {answer}"


def summary(finding: Finding) -> str:
    """The cause and its repair, for a place that shows the source by itself."""
    repair = picked_repair(finding)
    ending = f"Repair ({repair.grade}): {repair.title}" if repair else "No repair passed the checks."
    if finding.question and finding.picked is None:
        answers = (f"{number}. {each.choice} ({each.title})" for number, each in enumerate(finding.repairs, 1))
        ending = "\n".join((finding.question.text, *answers, *map(unwritten, finding.question.unwritten)))
    return "\n".join(filter(None, (finding.message, finding.detail, ending)))
