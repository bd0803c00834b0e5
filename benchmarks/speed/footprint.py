"""Memory and disk."""

from __future__ import annotations

import os
from collections.abc import Iterator

from autofix.model.plan import Plan
from benchmarks.speed.workloads import MODELS, command, python, sandboxed, traced

_STEPS = 20


def _megabytes(printed: str) -> float:
    return max(map(int, printed.split())) / 1000


def rows() -> Iterator[str]:
    # Without it, glibc keeps freed tensors for a while, and the figures wander by hundreds of megabytes.
    os.environ["MALLOC_MMAP_THRESHOLD_"] = "131072"
    yield "| Memory after a forward | Plain | Tracing run | At ten times the steps | Reference |\n|---|---|---|---|---|"
    for model, *flags in (*((model,) for model in MODELS), ("conv-net", "--batch", "1024"), ("large",)):
        steps = 3 if flags or model == "large" else _STEPS
        short, long = (command(model, "in-place", count, "--memory", *flags) for count in (steps, 10 * steps))
        reference = Plan(measure=True, fault=steps - 1, lenient=True)
        printed = [python(short, status=1)[1]]
        printed += [
            traced(words, plan)[1].stdout for words, plan in ((short, Plan()), (long, Plan()), (short, reference))
        ]
        yield f"| {' '.join([model, *flags])} | " + " | ".join(f"{_megabytes(each):.0f} MB" for each in printed) + " |"
    yield f"\nA reference run of 100 million parameters over 50 steps leaves {_on_disk() / 1000:.0f} kB on disk."
    del os.environ["MALLOC_MMAP_THRESHOLD_"]


def _on_disk() -> int:
    with sandboxed(command("large", "in-place", 45)) as sandbox:
        process = sandbox.start({}, Plan(measure=True, fault=44, lenient=True, budget=600).as_json())
        ended = process.wait(600)
        if ended is None or ended.status:
            raise RuntimeError("the large model's run did not finish")
        return sum(path.stat().st_size for path in process.facts.iterdir())
