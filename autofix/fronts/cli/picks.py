"""The user's choice among repairs that all pass, at a prompt."""

from __future__ import annotations

from collections.abc import Sequence

from autofix.fronts.cli.terminal import ask
from autofix.model.report import Finding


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
