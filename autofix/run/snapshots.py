"""The snapshots of the first run, and which of them a later run may start from."""

from __future__ import annotations

import json
import os
import shutil
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import cattrs

from autofix.guest.tracer.resuming.marks import EVERYTHING, FOLDER, REACHED
from autofix.model.plan import Plan
from autofix.model.program import Program
from autofix.model.run import Fault, Run
from autofix.run.unreached import is_marked, is_unreached

LIMITS = {
    "after": 1.0,  # seconds of training before the first snapshot
    "share": 0.04,  # of the time, at most
    # The gap is the root of this times a snapshot's cost and the time so far: all snapshots then cost about as much as
    # four later runs lose between two of them.
    "spacing": 0.5,
}
LEAST_SHARE_SKIPPED = 0.5
"""Of the first run's time. Less does not pay for the run that proves the snapshot."""
_UPDATES_PAST_FAULT = 4


@dataclass(frozen=True)
class Snapshot:
    loop: str
    began: int
    turn: int
    backwards: int
    updates: int
    clock: int
    seconds: float
    reached: int
    """The length that the list of reached marks had."""


def prepare(facts: Path) -> None:
    """For a run that takes snapshots."""
    (facts / FOLDER).mkdir()
    (facts / FOLDER / REACHED).touch()


class Snapshots:
    def __init__(self) -> None:
        self.proven: set[Snapshot] = set()
        self.obstacle = ""
        """Why later runs start from step 0, where that is known."""
        self._all: list[Snapshot] = []
        self._kept: Path | None = None

    def take_over(self, folder: Path, fault: Fault, seconds: float) -> None:
        self._kept, self._fault, self._seconds = folder, fault, seconds
        self._reached = (folder / REACHED).read_bytes()
        # Of several processes that train, the last is the one with the fault.
        losses = max(folder.glob("*/losses"), key=lambda file: file.stat().st_mtime, default=folder / "losses")
        self._folder = losses.parent
        with suppress(OSError, ValueError):
            index = json.loads((self._folder / "index.json").read_bytes())
            self._all, self.obstacle = cattrs.structure(index["snapshots"], list[Snapshot]), index["obstacle"]

    def forget(self) -> None:
        if self._kept:
            shutil.rmtree(self._kept, ignore_errors=True)
        self._all, self._kept, self.proven, self.obstacle = [], None, set(), ""

    def latest_for(self, program: Program, plan: Plan) -> Snapshot | None:
        """The latest one before which neither the plan nor the edit makes a difference."""
        for snapshot in reversed(self._all if _waits_for_the_fault(plan) else ()):
            if snapshot.seconds < LEAST_SHARE_SKIPPED * self._seconds:
                break
            is_before = snapshot.updates <= plan.coast_until and snapshot.backwards < self._fault.backward
            if is_before and self._is_untouched(program, snapshot):
                return snapshot
        return None

    def _is_untouched(self, program: Program, snapshot: Snapshot) -> bool:
        reached, ever = (set(os.fsdecode(self._reached[:end]).split("\n")) for end in (snapshot.reached, None))
        return EVERYTHING not in reached and all(
            is_marked(change.path, change.before, ever)
            and is_unreached(change.path, change.before, change.after, reached)
            for change in program.changes_from(program.original)
        )

    def route(self, goal: Snapshot, is_proof: bool) -> dict[str, object]:
        stops = [asdict(stop) for stop in self._stops(goal)]
        return {"snapshots": stops, "proves_until": self._fault.backward if is_proof else None}

    def _stops(self, goal: Snapshot) -> list[Snapshot]:
        return self._all[: self._all.index(goal) + 1]

    def lend(self, goal: Snapshot, facts: Path) -> None:
        """A run sees no folder but its own."""
        for name in (str(stop.backwards) for stop in self._stops(goal)):
            shutil.copytree(self._folder / name, facts / FOLDER / name, copy_function=os.link)
        os.link(self._folder / "losses", facts / FOLDER / "losses")

    def proving_plan(self) -> Plan:
        """It is followed closely from the snapshot on, and ends where a silent fault must have shown."""
        return Plan(steps=max(self._fault.counts.values(), default=0) + _UPDATES_PAST_FAULT)

    def judge(self, snapshot: Snapshot, proof: Run, doubt: str) -> None:
        """The proving run has compared its losses itself."""
        ours, *met = ((each.symptom, each.stack, each.backward, each.counts) for each in (self._fault, *proof.faults))
        if proof.skipped and ours in met and not doubt:
            self.proven.add(snapshot)
        else:
            self._all, self.obstacle = [], doubt or "the run from the snapshot does not meet the same fault"

    def checked(self, run: Run, facts: Path) -> tuple[Run, str]:
        """A run that was given a route, and why it cannot be trusted."""
        try:
            outcome = json.loads((facts / FOLDER / "outcome.json").read_bytes())
        except FileNotFoundError:  # it has skipped nothing
            return run, ""
        except ValueError:
            return run, "the run was ended as it resumed"
        if "doubt" in outcome:
            return run, outcome["doubt"]
        if run.ending == "crashed":  # state that was not put back could be the cause
            return run, f"the run from the snapshot fails: {run.error_line}"
        if run.backward_count < self._fault.backward:
            return run, "the run from the snapshot ends early"
        return replace(run, skipped=outcome["skipped"]), ""


def _waits_for_the_fault(plan: Plan) -> bool:
    """Whether it leaves the training before `coast_until` as it is. A field that is not named here may not."""
    harmless = Plan(
        **{
            name: getattr(plan, name)
            for name in (
                *("measure", "fault", "reach", "steps", "coast_until", "lenient", "slice_views", "copy_out", "audit"),
                *("watch", "snapshots", "repeats", "escapes", "taps", "marked", "scopes"),
            )
        },
        cuts=tuple(cut for cut in plan.cuts if cut.past),
    )
    return plan == harmless
