"""What `autofix run` adds to a healthy job.

A few percent drown in the drift between two runs, so both run at once on one core, and their processor times count.
"""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
from collections.abc import Iterator

from benchmarks.speed.workloads import AUTOFIX, FOLDER, MODELS, command, python

_STEPS = 2000
_WATCHED = (*AUTOFIX, "run", "--python", sys.executable)


def _side_by_side(*commands: tuple[str, ...]) -> list[float]:
    core = {max(os.sched_getaffinity(0))}
    jobs = [
        subprocess.Popen([sys.executable, *words], cwd=FOLDER, preexec_fn=lambda: os.sched_setaffinity(0, core))
        for words in commands
    ]
    endings = [os.wait4(job.pid, 0) for job in jobs]
    if any(status for _, status, _ in endings):
        raise RuntimeError(f"{' '.join(commands[0])} failed")
    return [usage.ru_utime + usage.ru_stime for _, _, usage in endings]


def _round(model: str) -> tuple[float, float, float]:
    short, long = (command(model, "none", steps) for steps in (1, _STEPS))
    (plain_start, start), (plain, watched) = (_side_by_side(words, (*_WATCHED, *words)) for words in (short, long))
    return (plain - plain_start) / _STEPS, start - plain_start, (watched - start) / (plain - plain_start)


def _megabytes(model: str, *prefix: str) -> str:
    printed = python([*prefix, *command(model, "none", _STEPS, "--memory")], status=0)[1].split()
    return " | ".join(f"{int(printed[step]) / 1000:.1f} MB" for step in (_STEPS // 4, _STEPS))


def rows(rounds: int) -> Iterator[str]:
    yield "| Workload | Plain step | Watched, as a ratio | Added to the start |\n|---|---|---|---|"
    for model in MODELS:
        step, start, ratio = map(statistics.median, zip(*(_round(model) for _ in range(rounds)), strict=True))
        yield f"| {model} | {step * 1000:.1f} ms | {ratio:.3f} | {start:.2f} s |"
    steps = f"step {_STEPS // 4:,} | step {_STEPS:,}"
    yield f"\n| Memory | Plain, {steps} | Watched, {steps} |\n|---|---|---|---|---|"
    for model in MODELS:
        yield f"| {model} | {_megabytes(model)} | {_megabytes(model, *_WATCHED)} |"
