"""`check` beside the same 50 updates run plainly, and its memory over many more."""

from __future__ import annotations

import statistics
from collections.abc import Iterator

from autofix.model.plan import Plan
from benchmarks.speed.workloads import AUTOFIX, MODELS, command, python, traced

_UPDATES = 50
_AFTER_FAULT = 5
"""The workloads end this many steps after the one that they are given."""
_WORKLOADS = (*((model,) for model in MODELS), ("conv-net", "--batch", "1024"), ("large",))
_LONG_RUN = 5000


def rows(rounds: int) -> Iterator[str]:
    yield "| 50 healthy updates | Plain | `check` |\n|---|---|---|"
    for model, *flags in _WORKLOADS:
        words = command(model, "none", _UPDATES - _AFTER_FAULT, *flags)
        samples = [(python(words, 0)[0], python([*AUTOFIX, "check", *words], 0)[0]) for _ in range(rounds)]
        plain, ratio = statistics.median(each for each, _ in samples), statistics.median(b / a for a, b in samples)
        yield f"| {' '.join([model, *flags])} | {plain:.1f} s | {ratio:.2f} |"
    yield f"\n| Memory under `check` | Update {_UPDATES} | Update {_LONG_RUN:,} |\n|---|---|---|"
    for model in MODELS:
        printed = traced(command(model, "none", _LONG_RUN, "--memory"), Plan(steps=_LONG_RUN))[1].stdout.split()
        yield (
            f"| {model} | " + " | ".join(f"{int(printed[at - 1]) / 1000:.1f} MB" for at in (_UPDATES, _LONG_RUN)) + " |"
        )
