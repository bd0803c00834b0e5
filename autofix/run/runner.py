"""Runs a version of the program under a plan, once."""

from __future__ import annotations

import os
import re
import threading
import time
from collections.abc import Callable, Collection
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from autofix.model.job import Cancelled, Options
from autofix.model.plan import Plan
from autofix.model.program import Program
from autofix.model.run import Run
from autofix.run import facts, snapshots
from autofix.run.pulse import Progress, read_pulse
from autofix.run.retracing import retracing_plan, sharpened
from autofix.run.sandbox import Exit, Process, Sandbox, blame
from autofix.run.snapshots import Snapshot, Snapshots

_POLL_SECONDS = 0.02
_FIRST_LOOK_SECONDS = 1.0
_STOP_MARKER = "stop"
"""The file by which one process of a run asks for all of them to be ended."""
_MEMORY_HEADROOM = 4
"""A reference can take twice a run's memory, its neighbour once, and the rest is for the machine."""
_SLOWDOWN = 4
"""A later run may take this many times as long as the first to reach the fault."""

EVERY_PACKAGE = ("",)
"""The empty path stands for them all."""

_Key = tuple[Program, Plan, int]
_GiveUp = Callable[[Run], bool] | None


@dataclass(frozen=True)
class _Started:
    process: Process
    at: float
    snapshot: Snapshot | None
    saves: bool


class Runner:
    def __init__(self, sandbox: Sandbox, options: Options, progress: Callable[[str], None] = lambda _: None) -> None:
        self._sandbox, self._options = sandbox, options
        self.progress = Progress(progress)
        self._done: dict[_Key, Run] = {}
        self._started: dict[_Key, _Started] = {}
        self._first: Run | None = None
        self._packages: list[str] = []
        self.snapshots = Snapshots()
        self._proofs: dict[Snapshot, _Started] = {}
        self.cancelled = threading.Event()

    def looking_into(self, packages: Collection[Path | str]) -> Runner:
        """A runner for the same job, whose runs count these installed packages as the user's own code."""
        runner = Runner(self._sandbox, self._options)
        runner._packages, runner._first, runner.cancelled = sorted(map(str, packages)), self._first, self.cancelled
        runner.progress = self.progress
        return runner

    @property
    def count(self) -> int:
        return len(self._done)

    @property
    def has_room(self) -> bool:
        """Whether two runs can go side by side without slowing or disturbing each other."""
        access = self._options.access
        if self._first is None or self._sandbox.layer != "overlay" or access.network or access.writable:
            return False
        if not self._sandbox.has_spare_disk:
            return False
        usage = self._first.usage
        has_cores = 2 * max(usage.cores, 1) <= len(os.sched_getaffinity(0)) + 0.5
        return has_cores and not usage.accelerated and 0 < _MEMORY_HEADROOM * usage.memory < free_memory()

    @property
    def _time_limit(self) -> float:
        """A fault that came just inside the limit must be reached again, by slower runs, and passed."""
        first, options = self._first, self._options
        if first is None or not first.faults:
            return options.timeout
        return max(options.timeout, _SLOWDOWN * first.usage.seconds + min(options.budget, options.timeout))

    def close(self) -> None:
        """End the runs that were begun and never asked for."""
        while self._started:
            self._started.popitem()[1].process.close()
        while self._proofs:
            self._proofs.popitem()[1].process.close()

    def forget(self) -> None:
        self.close()
        self._done.clear()
        self._first = None
        self.snapshots.drop()

    def retract(self) -> bool:
        """Forget the resumed runs if the snapshots have been given up since. What rests on them must be done again."""
        resumed = [key for key, run in self._done.items() if run.skipped and not self.snapshots]
        for key in resumed:
            del self._done[key]
        return bool(resumed)

    def begin(self, program: Program, plan: Plan) -> None:
        """Start a run that will probably be asked for, if there is room for it beside the next."""
        if (program, plan, 0) not in self._done and self.has_room:
            self._start((program, plan, 0))

    def run(self, program: Program, plan: Plan, attempt: int = 0, give_up: _GiveUp = None) -> Run:
        """`give_up` is shown a long run now and then. A run that it ends is not remembered."""
        key = program, plan, attempt
        if key in self._done:
            return self._done[key]
        started = self._start(key)
        is_usable = not started.snapshot or self._is_proven(started.snapshot)
        del self._started[key]
        if not is_usable:
            started.process.close()
            started = self._launch(program, plan)
        run, is_whole, doubt = self._collect(started, program, give_up)
        if doubt:
            run, is_whole, _ = self._collect(self._launch(program, plan), program, give_up)
        if is_whole:
            self._first = self._first or run
            if retracing := retracing_plan(run):
                self._first = run = self._retraced(program, run, retracing)
            self._done[key] = run
        return run

    def _retraced(self, program: Program, skimmed: Run, plan: Plan) -> Run:
        """From a snapshot, which that also proves; else from step 0, at full speed and then without skipping a node."""
        self.progress.announce("Following the steps before the fault")
        if snapshot := self.snapshots.latest_for(program, plan):
            close, _, doubt = self._collect(self._launch(program, plan, snapshot, proves=True), program, None)
            run = None if doubt else sharpened(skimmed, close)
            self.snapshots.correct(run or skimmed)
            self.snapshots.judge(snapshot, close, doubt)
            if run and snapshot in self.snapshots.proven:
                return run
        if run := sharpened(skimmed, self._collect(self._launch(program, plan), program, None)[0]):
            self.snapshots.correct(run)
            return run
        self.snapshots.drop("a second run does not meet the same fault")
        whole = self._collect(self._launch(program, Plan()), program, None)[0]
        # An error stands even if it does not come again.
        errors = tuple(fault for fault in skimmed.faults if fault.message)
        return replace(skimmed, faults=errors) if errors and not whole.faults else whole

    def _start(self, key: _Key) -> _Started:
        if key not in self._started:
            for unwanted in list(self._started)[:-1]:
                self._started.pop(unwanted).process.close()
            program, plan, _ = key
            snapshot = self.snapshots.latest_for(program, plan) if self.snapshots.concern(plan) else None
            if snapshot and snapshot not in self.snapshots.proven and snapshot not in self._proofs:
                proving = self.snapshots.proving_plan(snapshot)
                self._proofs[snapshot] = self._launch(self.snapshots.program, proving, snapshot, proves=True)
            # A proof counts as one of the two runs that there may be room for.
            for waiting in list(self._proofs) if self._started or not self.has_room else ():
                self._is_proven(waiting)
            is_usable = self.snapshots and (snapshot in self.snapshots.proven or snapshot in self._proofs)
            self._started[key] = self._launch(program, plan, snapshot if is_usable else None, self._saves(plan))
        return self._started[key]

    def _saves(self, plan: Plan) -> bool:
        """Only a search for the fault does. With a writable folder, putting files back would change real ones."""
        return self._first is None and plan == Plan(sizes=plan.sizes) and not self._options.access.writable

    def _is_proven(self, snapshot: Snapshot) -> bool:
        """Whether the unedited program, resumed there, repeats the first run up to its fault."""
        if snapshot in self._proofs:
            run, _, doubt = self._collect(self._proofs.pop(snapshot), self.snapshots.program, None)
            self.snapshots.judge(snapshot, run, doubt)
        return snapshot in self.snapshots.proven

    def _launch(
        self, program: Program, plan: Plan, snapshot: Snapshot | None = None, saves: bool = False, proves: bool = False
    ) -> _Started:
        options, sandbox = self._options, self._sandbox
        plan = replace(plan, budget=options.budget, seeds=self._first.seeds if self._first else (), outputs=True)
        fields: dict[str, object] = {**plan.as_json(), "packages": self._packages, "device": options.device}
        if snapshot or (plan.measure and self.snapshots.concern(plan)):
            fields["route"] = self.snapshots.route(snapshot, proves, plan.measure)
            process = sandbox.start(program.sources, fields, partial(self.snapshots.lend, snapshot))
        elif saves:
            fields["saving"] = snapshots.limits(sandbox.free_disk, free_memory())
            process = sandbox.start(program.sources, fields, snapshots.prepare)
        else:
            process = sandbox.start(program.sources, fields)
        return _Started(process, time.monotonic(), snapshot, saves)

    def _collect(self, started: _Started, program: Program, give_up: _GiveUp) -> tuple[Run, bool, str]:
        """The run, whether it is whole, and why it has to be made again without snapshots."""
        with closing(started.process) as process:
            (run, is_whole), doubt = self._finish(started, program, give_up), ""
            self.snapshots.notice_deviation(process.facts)
            if started.snapshot:
                run, doubt = self.snapshots.checked(run, process.facts)
            elif started.saves and snapshots.is_hurt_by_marks(run):
                doubt = "the script fails on the marks"
            elif started.saves:
                self.snapshots.take_over(process.facts, self._sandbox.keep, program, run)
        return run, is_whole, doubt

    def _finish(self, started: _Started, program: Program, give_up: _GiveUp) -> tuple[Run, bool]:
        process, pause = started.process, _FIRST_LOOK_SECONDS
        skipped = started.snapshot.seconds if started.snapshot else 0
        next_look = started.at + pause + (self._first.usage.seconds - skipped if self._first else 0)
        while (ended := process.wait(_POLL_SECONDS)) is None:
            if self.cancelled.is_set():
                raise Cancelled
            if (process.facts / _STOP_MARKER).exists():
                return self._concluded(program, process, process.stop()), True
            if time.monotonic() > started.at + self._time_limit:
                return self._concluded(program, process, process.stop(), timed_out=True), True
            self.progress.follow(process.facts, started.at)
            if give_up and time.monotonic() > next_look:
                if give_up(so_far := replace(self._read(program, process), ending="budget")):
                    return so_far, False
                pause *= 2
                next_look = time.monotonic() + pause
        return self._concluded(program, process, ended), True

    def _read(self, program: Program, process: Process) -> Run:
        return facts.read_run(facts.load(process.facts), program.read, self._first.process if self._first else None)

    def _concluded(self, program: Program, process: Process, ended: Exit, timed_out: bool = False) -> Run:
        run = replace(self._read(program, process), stdout=ended.stdout, stderr=ended.stderr)
        program.files.require_unchanged()
        if run.ending != "finished" or (ended.status == 0 and not timed_out):
            return run
        blocked = blame(ended, self._sandbox.layer, self._options.access) or ""
        if timed_out:
            return replace(run, ending="timeout", blocked=blocked, pulse=read_pulse(process.facts))
        return replace(run, ending="crashed", blocked=blocked)


def free_memory() -> int:
    """In bytes: what the machine has available, or less where a container limits it."""
    found = re.search(r"MemAvailable:\s*(\d+)", _system_file("/proc/meminfo"))
    limit, used = (_system_file(f"/sys/fs/cgroup/memory.{name}").strip() for name in ("max", "current"))
    free = int(found[1]) * 1024 if found else 0
    return min(free, int(limit) - int(used)) if limit.isdigit() and used.isdigit() else free


def _system_file(path: str) -> str:
    try:
        return Path(path).read_text()
    except OSError:
        return ""
