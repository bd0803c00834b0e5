"""A command that runs several Pythons, one after another. Each gets runs of its own, until one shows a fault."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from autofix.model.report import Report
from autofix.model.run import Run
from autofix.model.wording import listed


@dataclass
class Turns:
    healthy: list[Report] = field(default_factory=list)
    """Of the earlier Pythons that trained."""

    def passes(self, run: Run, report: Report) -> bool:
        """Whether nothing is to be said against the Python of this run, which showed no fault."""
        if report.outcome == "healthy":
            self.healthy.append(report)
        return report.outcome == "healthy" or _is_idle(run)

    def concluded(self, run: Run, report: Report) -> Report:
        """The report on the whole command, from that on its last Python."""
        if not self.healthy or not (report.outcome == "healthy" or _is_idle(run)):
            return report
        reports = [*self.healthy, *[report] * (report.outcome == "healthy")]
        if len(reports) == 1:
            return reports[0]
        notes = (f"Training {number}: {' '.join(each.notes)}" for number, each in enumerate(reports, 1))
        checked = (line for line in reports[0].checked if all(line in each.checked for each in reports))
        return replace(reports[0], notes=tuple(notes), checked=tuple(checked))


def untraced_note(run: Run) -> str:
    return (
        f"{listed(run.untraced)} used torch in a Python that autofix could not trace, and was not checked. "
        "That happens under `-I`, `-E`, `-S` and `env -i`, and where a shell replaces PYTHONPATH for a Python "
        "of another installation than --python names."
    )


def unchecked_notes(repaired: Run, turns: Turns) -> Iterator[str]:
    """What else the command runs, beside the Python in which a repair was checked."""
    if turns.healthy:
        yield "The command trains in an earlier Python too. What that one learns with the repair was not compared."
    if repaired.next_turn:
        yield f"The command goes on to {repaired.next_turn[1]}. To check that too, run autofix again after the repair."
    if repaired.untraced:
        yield untraced_note(repaired)


def _is_idle(run: Run) -> bool:
    """It prepares data, say, or evaluates."""
    return run.ending == "finished" and not (run.backward_count or run.untraced)
