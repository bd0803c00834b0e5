"""The runs that one candidate is graded on, each made only when a check asks for it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from autofix.check.labels import Labels
from autofix.records.diagnosis import Standard
from autofix.records.plan import Plan
from autofix.records.run import Fault, Run


class Refused(Exception):
    """The message is the reason."""


def refuse(reason: str | None) -> None:
    if reason:
        raise Refused(reason)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@dataclass(frozen=True)
class Trial:
    standard: Standard
    fault: Fault
    strict: Run
    """The candidate, run as Python would run it."""
    original: Callable[[Plan, int], Run]
    """Runs the program without the candidate. A new attempt number forces a new run."""
    candidate: Callable[[Plan], Run]

    @cached_property
    def reference(self) -> Run:
        return self.original(self.standard.reference, 0)

    @cached_property
    def second_reference(self) -> Run:
        return self.original(self.standard.reference, 1)

    @cached_property
    def subject(self) -> Run:
        """A candidate that meets another fault gets the same leniency as the reference, so that it can be graded."""
        later = self.strict.fault
        stopped = later is not None and (self.strict.ending == "fault" or later.symptom == "stale")
        return self.candidate(self.standard.reference) if stopped else self.strict

    @cached_property
    def labels(self) -> Labels:
        return Labels(self.fault.graph.variables)

    @property
    def has_reference(self) -> bool:
        return self.reference.backward_count > self.fault.backward
