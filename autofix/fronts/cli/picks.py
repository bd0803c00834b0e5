"""The user's choice among repairs that all pass: by `--pick`, or at a prompt."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from autofix.fronts.cli.terminal import ask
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


def ask_for_pick(findings: Sequence[Finding], index: int) -> int | None:
    """A question has no default: an empty line leaves it open."""
    finding = findings[index]
    numbers = [str(number) for number in range(1, len(finding.repairs) + 1)]
    subject = f" for finding {index + 1} ({finding.kind})" if len(findings) > 1 else ""
    noun, default = ("answer", "none") if finding.picked is None else ("repair", str(finding.picked + 1))
    while answer := ask(
        f"Which {noun}{subject}: {' or '.join(numbers)}{' or none' * (len(numbers) == 1)}? [{default}]"
    ):
        if answer in numbers:
            return numbers.index(answer)
        if answer == default:
            break
    return finding.picked


def open_choices(findings: Sequence[Finding], picks: Mapping[int, int]) -> list[int]:
    choices = (index for index, finding in enumerate(findings) if finding.question or len(finding.repairs) > 1)
    return [index for index in choices if index not in picks]


def _only_choice(findings: Sequence[Finding], pick: str) -> int:
    choices = open_choices(findings, {})
    if len(choices) > 1:
        raise InputError(f"--pick {pick}: several findings have alternatives. Name one: --pick {choices[0] + 1}:{pick}")
    return choices[0] if choices else 0
