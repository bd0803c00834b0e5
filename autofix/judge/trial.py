"""The runs that one edit is graded on, each made only when a check asks for it. Nothing here says whose edit it is."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from autofix.judge.labels import Labels
from autofix.model.plan import Plan
from autofix.model.run import Fault, Run

Runs = Callable[[Plan, int], Run]
"""Runs one version of the program. A new attempt number forces a new run."""


class Broken(Exception):
    """The edit breaks an invariant. The message says how."""


class Strays(Broken):
    """It does what the reading says, until it changes the number of updates or a schedule."""


class Departs(Exception):
    """The edit does not do what the reading says. The message names the first difference."""

    def __init__(self, message: str, agreed: float = 0) -> None:
        super().__init__(message)
        self.agreed = agreed
        """The backward calls up to that difference."""


class Void(Departs):
    """The edit's run shows that the reading does not arise in this script."""


class Unchecked(Exception):
    """The runs cannot show whether the edit does what the reading says. The message says why."""


def require(breach: str | None) -> None:
    if breach:
        raise Broken(breach)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@dataclass(frozen=True)
class Trial:
    fault: Fault
    written: Plan
    """Lets the script through as it is written."""
    strict: Run
    """The edited program, run as Python would run it."""
    strict_plan: Plan
    original: Runs
    edited: Runs
    live_original: Runs
    live_edited: Runs
    """Never held steady, as the runs of a noisy script otherwise are."""

    @cached_property
    def subject_plan(self) -> Plan:
        """An edit that meets a later fault is let through it, as the reference is, but gets no reading's cuts."""
        later = self.strict.fault
        stopped = later is not None and (self.strict.ending == "fault" or later.symptom == "stale")
        return self.whole(self.written) if stopped else self.strict_plan

    @cached_property
    def subject(self) -> Run:
        return self.strict if self.subject_plan is self.strict_plan else self.edited(self.subject_plan, 0)

    @cached_property
    def labels(self) -> Labels:
        return Labels(self.fault.graph.variables)

    def whole(self, plan: Plan) -> Plan:
        return replace(plan.bare, reach=None, steps=self.strict_plan.steps)

    def long_enough(self, plan: Plan) -> Plan:
        """The plan itself, unless its run was cut short before the edited program's."""
        short = self.original(plan, 0)
        is_short = plan.reach is not None and short.ending == "budget"
        is_enough = self.subject.ending != "finished" and short.backward_count >= self.subject.backward_count
        return self.whole(plan) if is_short and not is_enough else plan
