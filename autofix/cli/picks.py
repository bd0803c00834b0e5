"""The user's choice among repairs that all pass: by `--pick`, or at a prompt."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from autofix.cli.terminal import ask
from autofix.records.job import InputError
from autofix.records.report import Finding


def resolve_picks(typed: Sequence[str], findings: Sequence[Finding]) -> dict[int, int]:
    """The repair index for each finding index. With nothing found there is nothing to pick, and no error."""
    picks = {}
    for pick in typed if findings else ():
        finding, _, repair = pick.rpartition(":")
        index = int(finding) - 1 if finding else _only_choice(findings, pick)
        if index >= len(findings):
            raise InputError(f"--pick {pick}: there is no finding {index + 1}; the last is {len(findings)}.")
        if int(repair) > (count := len(findings[index].repairs)):
            raise InputError(f"--pick {pick}: finding {index + 1} has {count} repair{'' if count == 1 else 's'}.")
        picks[index] = int(repair) - 1
    return picks


def ask_for_pick(findings: Sequence[Finding], index: int) -> int:
    finding = findings[index]
    numbers = [str(number) for number in range(1, len(finding.repairs) + 1)]
    subject = f" for finding {index + 1} ({finding.kind})" if len(findings) > 1 else ""
    while answer := ask(f"Which repair{subject}: {' or '.join(numbers)}? [{finding.picked + 1}]"):
        if answer in numbers:
            return numbers.index(answer)
    return finding.picked


def open_choices(findings: Sequence[Finding], picks: Mapping[int, int]) -> list[int]:
    return [index for index, finding in enumerate(findings) if len(finding.repairs) > 1 and index not in picks]


def _only_choice(findings: Sequence[Finding], pick: str) -> int:
    choices = open_choices(findings, {})
    if len(choices) > 1:
        raise InputError(f"--pick {pick}: several findings have alternatives. Name one: --pick {choices[0] + 1}:{pick}")
    return choices[0] if choices else 0
