"""Runs a job where it really runs, as often as its diagnosis asks, and keeps the facts of each rank."""

from __future__ import annotations

import json
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from autofix.engine.devices import device_notes
from autofix.engine.replay import finding_of, run_of
from autofix.engine.suspects import suspects_of
from autofix.model.job import Job, Layer, Options, Sources
from autofix.model.plan import Plan
from autofix.model.program import Files
from autofix.model.report import Finding
from autofix.model.run import Run
from autofix.run import facts, trace_file
from autofix.run.facts import Fact
from autofix.run.peers import Peers, join_peers
from autofix.run.sandbox import Exit, Process, Sandbox, blame, sandbox_notes
from autofix.run.trace_file import Recording, Take, plan_key

_POLL_SECONDS = 0.1
_GRACE_SECONDS = 5.0
"""How long the other ranks get to reach their own fault, once one has stopped."""
_STOP_MARKER = "stop"


@dataclass(frozen=True)
class Recorded:
    files: list[Path]
    runs: int
    sandbox: Layer
    findings: list[Finding]
    """One for each way in which a rank of this recorder was the first to fail."""
    failed: bool
    """Some rank of the job has an autograd fault."""
    first: Run
    """How the first run ended, and what it printed."""
    notes: tuple[str, ...]


def record(job: Job, options: Options, output: Path, progress: Callable[[str], None]) -> Recorded:
    trace_file.check_writable(output)
    with join_peers(job.python, options.timeout) as peers:
        if peers.rank is not None:
            options = replace(options, access=replace(options.access, among_ranks=True))
        with Sandbox(job, options.access) as sandbox:
            sandbox.interpreter()
            return _Recorder(sandbox, options, peers, progress).record(output, job.cwd.resolve())


class _Recorder:
    def __init__(self, sandbox: Sandbox, options: Options, peers: Peers, progress: Callable[[str], None]) -> None:
        self._sandbox, self._options, self._peers, self._progress = sandbox, options, peers, progress
        self._files = Files({})
        self._takes: dict[str, Take] = {}
        self._seeds: tuple[int, ...] = ()

    def record(self, output: Path, cwd: Path) -> Recorded:
        started = self._peers.exchange(time.time())[0]
        first = self._take(plan_key(Plan().as_json()))
        self._seeds = first.seeds
        ranks = sorted({self._rank_of(process) for take in self._takes.values() for process in take.processes})
        runs = {rank: self._run(rank, Plan()) for rank in ranks or [self._peers.rank or 0]}
        ours = [(rank, signature) for rank, run in runs.items() if (signature := _signature(run))]
        suspects = sorted(tuple(their) for theirs in self._peers.exchange(ours) for their in theirs)
        leaders = {signature: rank for rank, signature in reversed(suspects)}
        found = {
            rank: finding
            for rank, run in runs.items()
            if rank in leaders.values()
            and (finding := finding_of(run, partial(self._run, rank), self._files.read, self._options))
        }
        while self._take_next(None):
            pass
        confirmed = {rank for theirs in self._peers.exchange(list(found)) for rank in theirs}
        failed = [rank for rank, signature in suspects if leaders[signature] in confirmed]

        files = []
        for rank in runs:
            takes = [self._of_rank(rank, take) for take in self._takes.values()]
            recording = Recording(started, rank, failed, self._sandbox.layer, takes, self._sources(takes))
            is_alone = self._peers.rank is None and len(runs) == 1
            files.append(output if is_alone else trace_file.rank_file(output, rank))
            trace_file.save(recording, files[-1], cwd)
        notes = device_notes(first, self._options.device) + sandbox_notes(self._sandbox.layer, self._options.access)
        return Recorded(files, len(self._takes), self._sandbox.layer, list(found.values()), bool(failed), first, notes)

    def _run(self, rank: int, plan: Plan) -> Run:
        key = plan_key(plan.as_json())
        while key not in self._takes:
            self._take_next(key)
        return run_of(self._of_rank(rank, self._takes[key]), self._files.read)

    def _take_next(self, wanted: str | None) -> bool:
        """Every rank must join every run, so all of them follow the lowest that wants one."""
        key = next(filter(None, self._peers.exchange(wanted)), None)
        if key:
            self._take(key)
        return bool(key)

    def _take(self, key: str) -> Run:
        self._progress(f"Running the script again ({len(self._takes) + 1})" if self._takes else "Running the script")
        plan = {**json.loads(key), "budget": self._options.budget, "seeds": self._seeds, "device": self._options.device}
        process = self._sandbox.start({}, plan)
        try:
            ended, ending = self._wait(process)
            self._takes[key] = Take(key, facts.load(process.facts), ending)
        finally:
            process.close()
        blocked = blame(ended, self._sandbox.layer, self._options.access) or ""
        run = run_of(self._takes[key], self._files.read)
        return replace(run, stdout=ended.stdout, stderr=ended.stderr, blocked=blocked)

    def _wait(self, process: Process) -> tuple[Exit, str]:
        """A rank that waits for one that has stopped would hang until the time limit."""
        marker, deadline, grace = process.facts / _STOP_MARKER, time.monotonic() + self._options.timeout, math.inf
        while (ended := process.wait(_POLL_SECONDS)) is None:
            now = time.monotonic()
            if grace == math.inf and self._peers.alarm(marker.exists()):
                grace = now + _GRACE_SECONDS
            if now > min(deadline, grace):
                return process.stop(), "timeout" if grace == math.inf else "budget" if marker.exists() else "crashed"
        self._peers.alarm(ended.status != 0 or marker.exists())
        return ended, "budget" if marker.exists() else "crashed" if ended.status else "finished"

    def _rank_of(self, process: list[Fact]) -> int:
        if self._peers.rank is not None:
            return self._peers.rank
        return next((int(fact["rank"]) for fact in process if fact["fact"] == "process"), 0)

    def _of_rank(self, rank: int, take: Take) -> Take:
        return replace(take, processes=[process for process in take.processes if self._rank_of(process) == rank])

    def _sources(self, takes: list[Take]) -> Sources:
        """The user's files that the facts point into, but for those that existed only inside the sandbox."""
        every = (fact for take in takes for process in take.processes for fact in process)
        frames = (frame for fact in every for frame in fact.get("flagged", fact).get("frames", ()))
        paths = sorted(path for path in {Path(frame[0]) for frame in frames} if path.is_file())
        sources = {path: self._files.read(path) for path in paths}
        self._files.require_unchanged()
        return sources


def _signature(run: Run) -> str:
    """The same for ranks that fail alike, and empty for one that shows no sign of a fault."""
    fault = next(suspects_of(run), None)
    if fault is None:
        return "" if run.tally.hiding is None else "hiding"
    stacks = [fault.stack, *(node.stack for node in fault.graph.nodes if node.failed)]
    return json.dumps([fault.symptom, [[(frame.function, frame.span.line) for frame in stack] for stack in stacks]])
