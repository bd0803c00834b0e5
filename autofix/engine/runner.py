"""Runs a version of the program under a plan, once."""

from __future__ import annotations

import threading
import time
from dataclasses import replace

from autofix.engine import facts
from autofix.engine.program import Program
from autofix.records.job import Cancelled, Options
from autofix.records.plan import Plan
from autofix.records.run import Run
from autofix.sandbox import Exit, Process, Sandbox, blame

_POLL_SECONDS = 0.02
_STOP_MARKER = "stop"
"""The file by which one process of a run asks for all of them to be ended."""


class Runner:
    def __init__(self, sandbox: Sandbox, options: Options) -> None:
        self._sandbox, self._options = sandbox, options
        self._done: dict[tuple[Program, Plan, int], Run] = {}
        self._first: Run | None = None
        self.cancelled = threading.Event()

    @property
    def count(self) -> int:
        return len(self._done)

    def forget(self) -> None:
        self._done.clear()
        self._first = None

    def run(self, program: Program, plan: Plan, attempt: int = 0) -> Run:
        key = program, plan, attempt
        if key not in self._done:
            self._done[key] = self._run(program, plan)
            self._first = self._first or self._done[key]
        return self._done[key]

    def _run(self, program: Program, plan: Plan) -> Run:
        first = self._first
        plan = replace(plan, budget=self._options.budget, seeds=first.seeds if first else ())
        process = self._sandbox.start(program.sources, plan.as_json())
        try:
            ended, timed_out = self._wait(process)
            run = facts.read_run(facts.load(process.facts), program.read, first.process if first else None)
        finally:
            process.close()
        run = replace(run, stdout=ended.stdout, stderr=ended.stderr)
        if run.ending != "finished" or (ended.status == 0 and not timed_out):
            return run
        blocked = blame(ended, self._sandbox.layer, self._options.access) or ""
        return replace(run, ending="timeout" if timed_out else "crashed", blocked=blocked)

    def _wait(self, process: Process) -> tuple[Exit, bool]:
        deadline = time.monotonic() + self._options.timeout
        while (ended := process.wait(_POLL_SECONDS)) is None:
            if self.cancelled.is_set():
                raise Cancelled
            if (process.facts / _STOP_MARKER).exists():
                return process.stop(), False
            if time.monotonic() > deadline:
                return process.stop(), True
        return ended, False
