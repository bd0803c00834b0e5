"""The snapshots of the first run, and which of them a later run may start from."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import cattrs

from autofix.guest.tracer.resuming.marks import DEVIATES, EVERYTHING, FOLDER, REACHED, UNSEEN
from autofix.model.plan import Plan
from autofix.model.program import Program
from autofix.model.run import Run
from autofix.run.unreached import is_marked, is_unreached

LIMITS = {
    "after": 1.0,  # seconds of training before the first snapshot
    "share": 0.04,  # of the time, at most
    # The gap is the root of this times a snapshot's cost and the time so far: all snapshots then cost about as much as
    # three later runs, one after the other, lose between two of them.
    "spacing": 1.5,
    "room": 16 << 30,  # bytes for all of them together
    "least_gain": 0.05,  # of the time: skimming for less is not worth a run more where the snapshots fail
}
LEAST_SHARE_SKIPPED = 0.5
"""Of the first run's training. Less does not pay for the run that proves the snapshot."""
_SHARE_OF_FREE_ROOM = 4
_UPDATES_PAST_FAULT = 4
_IDLE_WHILE_COASTING = (
    *("measure", "fault", "reach", "steps", "coast_until", "lenient", "slice_views", "copy_out", "audit"),
    *("watch", "snapshots", "repeats", "taps", "marked", "scopes"),
)
"""A plan with any other field set is run from step 0."""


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


def limits(free_disk: int, free_memory: int) -> dict[str, float]:
    """The temporary folder may be in memory. `free_memory` is 0 where it is not known."""
    free = min(free_disk, free_memory or free_disk)
    return {**LIMITS, "room": min(LIMITS["room"], free // _SHARE_OF_FREE_ROOM)}


def prepare(facts: Path) -> None:
    """For a run that takes snapshots."""
    (facts / FOLDER).mkdir()
    (facts / FOLDER / REACHED).touch()


def is_hurt_by_marks(run: Run) -> bool:
    """A library that compiles or ships the script's bytecode has met them."""
    return run.ending == "crashed" and any(word in run.stderr for word in ("__autofix_", f"resuming{os.sep}marks.py"))


class Snapshots:
    def __init__(self) -> None:
        self.proven: set[Snapshot] = set()
        self.obstacle = ""
        """Why later runs start from step 0, where that is known."""
        self._all: list[Snapshot] = []
        self._kept: Path | None = None
        self._is_trimmed = False

    def __bool__(self) -> bool:
        return bool(self._all)

    def take_over(self, facts: Path, keep: Callable[[Path], Path], program: Program, run: Run) -> None:
        """Of two processes that train, or with one that is not traced, a snapshot would not be the whole job."""
        if run.fault is None or run.untraced:
            return
        self.program, self._fault = program, run.fault
        with suppress(OSError, ValueError, KeyError, cattrs.BaseValidationError):
            (index,) = (facts / FOLDER).glob("*/index.json")
            (losses,) = (facts / FOLDER).glob("*/losses")
            self._reached = (facts / FOLDER / REACHED).read_bytes()
            fields = json.loads(index.read_bytes())
            found, self.obstacle = cattrs.structure(fields["snapshots"], list[Snapshot]), fields["obstacle"]
            # Its files will be linked into other runs, so none may be the user's.
            if found and not any(path.is_symlink() for path in (facts / FOLDER, *(facts / FOLDER).rglob("*"))):
                self._kept = keep(losses.parent)
                self._all, self._is_trimmed = found, False

    def correct(self, run: Run) -> None:
        """A closer look has shown the first run's fault."""
        assert run.fault
        self._fault = run.fault

    def drop(self, obstacle: str = "") -> None:
        if self._kept:
            shutil.rmtree(self._kept, ignore_errors=True)
        self._all, self._kept, self.proven, self.obstacle = [], None, set(), obstacle

    def concern(self, plan: Plan) -> bool:
        """Whether its run may resume, or may be compared with one that has."""
        if plan.steady:
            self.drop("the script does not repeat itself")
        if plan.coast_until and not self._is_trimmed:
            # Fixed by the first such plan, so that every run knows how far any other may skip.
            self._all, self._is_trimmed = [each for each in self._all if each.updates < plan.coast_until], True
        return bool(self._all) and self._is_trimmed and not (plan.still or plan.strictly_still)

    def latest_for(self, program: Program, plan: Plan) -> Snapshot | None:
        """The latest one before which neither the plan nor the edit makes a difference."""
        for snapshot in reversed(self._all if _waits_for_the_fault(plan) else ()):
            if snapshot.backwards < LEAST_SHARE_SKIPPED * self._fault.backward:
                break
            is_before = snapshot.updates < plan.coast_until and snapshot.backwards < self._fault.backward
            if is_before and self._is_untouched(program, snapshot):
                return snapshot
        return None

    def _is_untouched(self, program: Program, snapshot: Snapshot) -> bool:
        reached, ever = (set(os.fsdecode(self._reached[:end]).split("\n")) for end in (snapshot.reached, None))
        paths = program.sources.keys() | self.program.sources.keys()
        changes = ((path, self.program.read(path), program.read(path)) for path in paths)
        return EVERYTHING not in reached and all(
            f"{UNSEEN}{path}" not in reached
            and is_marked(path, before, ever)
            and is_unreached(path, before, after, reached)
            for path, before, after in changes
            if before != after
        )

    def route(self, goal: Snapshot | None, is_proof: bool, is_measured: bool) -> dict[str, object]:
        return {
            "snapshots": [asdict(stop) for stop in self._stops(goal)],
            "proves_until": self._fault.backward if is_proof else None,
            "compares_until": self._all[-1].backwards * is_measured,
        }

    def _stops(self, goal: Snapshot | None) -> list[Snapshot]:
        return self._all[: self._all.index(goal) + 1] if goal else []

    def lend(self, goal: Snapshot | None, facts: Path) -> None:
        """A run sees no folder but its own."""
        assert self._kept
        (facts / FOLDER).mkdir()
        for name in ("losses", "printed"):
            _link(self._kept / name, facts / FOLDER / name)
        for name in (str(stop.backwards) for stop in self._stops(goal)):
            with suppress(OSError):  # the run then gives up, and is made again from step 0
                shutil.copytree(self._kept / name, facts / FOLDER / name, copy_function=_link)

    def notice_deviation(self, facts: Path) -> None:
        """Training can forget a difference, so such a run is held only against runs that skip nothing."""
        if (facts / FOLDER / DEVIATES).exists():
            self.drop("a run trains differently in the stretch that others skip")

    def proving_plan(self, snapshot: Snapshot) -> Plan:
        """It is followed closely from the snapshot on, and ends where a silent fault must have shown."""
        steps = max(self._fault.counts.values(), default=0) + _UPDATES_PAST_FAULT
        return Plan(steps=steps, coast_until=snapshot.updates)

    def judge(self, snapshot: Snapshot, proof: Run, doubt: str) -> None:
        """The proving run has compared its losses itself."""
        ours, *met = ((each.symptom, each.stack, each.backward, each.counts) for each in (self._fault, *proof.faults))
        if not (proof.skipped and ours in met and not doubt):
            self.drop(doubt or "the run from the snapshot does not meet the same fault")
        elif snapshot in self._all:
            self.proven.add(snapshot)

    def checked(self, run: Run, facts: Path) -> tuple[Run, str]:
        """A run that was given a route, and why it cannot be trusted."""
        try:
            outcome = json.loads((facts / FOLDER / "outcome.json").read_bytes())
        except FileNotFoundError:  # it has skipped nothing
            outcome = {"skipped": 0}
        except (OSError, ValueError):
            return run, "the run was ended as it resumed"
        if "doubt" in outcome:
            return run, outcome["doubt"]
        if run.ending == "crashed":  # state that was not put back could be the cause
            return run, f"the run from the snapshot fails: {run.error_line}"
        is_early = run.backward_count < self._fault.backward
        if outcome["skipped"] and is_early and not (run.faults and self._fault.blurred_since is not None):
            return run, "the run from the snapshot ends early"
        return replace(run, skipped=outcome["skipped"]), ""


def _link(source: str | Path, target: str | Path) -> None:
    try:
        os.link(source, target)
    except OSError:  # a file system without hard links
        shutil.copyfile(source, target)


def _waits_for_the_fault(plan: Plan) -> bool:
    """Whether it leaves the training before `coast_until` as it is, and notes nothing there."""
    idle = {name: getattr(plan, name) for name in _IDLE_WHILE_COASTING}
    return plan == Plan(**idle, cuts=tuple(cut for cut in plan.cuts if cut.past))
