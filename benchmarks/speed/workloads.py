"""Starts the workloads, plainly and under the tracer."""

from __future__ import annotations

import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from autofix.model.job import Access, Job, Options
from autofix.model.plan import Plan
from autofix.model.program import Files, Program
from autofix.model.run import Run
from autofix.run.runner import Runner
from autofix.run.sandbox import Sandbox

FOLDER = Path(__file__).resolve().parents[2] / "corpus" / "speed"
MODELS = ("tiny-ops", "conv-net", "transformer")
FAULTS = ("in-place", "stale-graph")
AUTOFIX = ("-m", "autofix")


def command(model: str, fault: str, fails_at: int, *flags: str) -> tuple[str, ...]:
    return "train.py", model, fault, str(fails_at), *flags


def python(
    words: Sequence[str], status: int | tuple[int, ...], cwd: Path = FOLDER, stdin: bytes = b""
) -> tuple[float, str]:
    """The seconds that it took, and what it printed."""
    start = time.perf_counter()
    done = subprocess.run([sys.executable, *words], cwd=cwd, input=stdin, capture_output=True, check=False)
    if done.returncode not in (status if isinstance(status, tuple) else (status,)):
        raise RuntimeError(f"{' '.join(words)} exited with {done.returncode}:\n{done.stderr.decode()[-2000:]}")
    return time.perf_counter() - start, done.stdout.decode()


@contextmanager
def sandboxed(words: Sequence[str]) -> Iterator[Sandbox]:
    with Sandbox(Job(tuple(words), FOLDER, Path(sys.executable)), Access()) as sandbox:
        yield sandbox


def traced(words: Sequence[str], plan: Plan) -> tuple[float, Run]:
    """One run under the tracer, timed from before torch is imported."""
    start = time.perf_counter()
    with sandboxed(words) as sandbox:
        run = Runner(sandbox, Options()).run(Program(Files({})), plan)
        return time.perf_counter() - start, run


def steps_for(model: str, seconds: float) -> int:
    """How many steps of this model take that long."""
    few, many = (python(command(model, "in-place", steps), status=1)[0] for steps in (2, 1002))
    return max(2, round(1000 * seconds / (many - few)))
