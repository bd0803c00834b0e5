"""The user's choice among repairs that all pass, as `--pick` spells it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from autofix.model.job import InputError
from autofix.model.report import Finding, Report


def with_picks(typed: Sequence[str], propose: Callable[[Mapping[int, int]], Report]) -> tuple[Report, dict[int, int]]:
    """What `--pick` means is known only once the findings are, and an answer can lead on to more findings."""
    picks: dict[int, int] = {}
    report = propose(picks)
    # With nothing found there is nothing to pick, and no error.
    for pick in sorted(typed, key=lambda each: int(each.rpartition(":")[0] or 0)) if report.findings else ():
        finding, _, repair = pick.rpartition(":")
        findings = report.findings
        index = int(finding) - 1 if finding else _only_choice(findings, pick)
        if index >= len(findings):
            raise InputError(f"--pick {pick}: there is no finding {index + 1}; the last is {len(findings)}.")
        if int(repair) > (count := len(findings[index].repairs)):
            raise InputError(f"--pick {pick}: finding {index + 1} has {count} repair{'' if count == 1 else 's'}.")
        picks[index] = int(repair) - 1
        report = propose(picks)
    return report, picks


def open_choices(findings: Sequence[Finding], picks: Mapping[int, int]) -> list[int]:
    choices = (index for index, finding in enumerate(findings) if finding.question or len(finding.repairs) > 1)
    return [index for index in choices if index not in picks]


def _only_choice(findings: Sequence[Finding], pick: str) -> int:
    choices = open_choices(findings, {})
    if len(choices) > 1:
        raise InputError(f"--pick {pick}: several findings have alternatives. Name one: --pick {choices[0] + 1}:{pick}")
    return choices[0] if choices else 0
