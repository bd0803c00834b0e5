"""The plain run, anomaly mode, the tracing run and the whole of `propose`, one after the other."""

from __future__ import annotations

import json
import statistics
from dataclasses import dataclass

from autofix.model.plan import Plan
from benchmarks.speed.workloads import AUTOFIX, command, python, traced


@dataclass(frozen=True)
class Row:
    name: str
    plain: float
    """Seconds. The rest are ratios to it."""
    anomaly: float
    tracing: float
    propose: float

    def __str__(self) -> str:
        return f"| {self.name} | {self.plain:.1f} s | {self.anomaly:.2f} | {self.tracing:.2f} | {self.propose:.2f} |"


HEADER = "| Workload | Plain | Anomaly mode | Tracing run | `propose` |\n|---|---|---|---|---|"


def measure(model: str, fault: str, fails_at: int, rounds: int) -> Row:
    words = command(model, fault, fails_at)
    samples = []
    for _ in range(rounds):
        plain = python(words, status=1)[0]
        others = python([*words, "--anomaly"], status=1)[0], traced(words, Plan())[0], _propose(words)
        samples.append((plain, *(seconds / plain for seconds in others)))
    return Row(f"{model}, {fault}, step {fails_at:,}", *map(statistics.median, zip(*samples, strict=True)))


def _propose(words: tuple[str, ...]) -> float:
    seconds, printed = python([*AUTOFIX, "propose", "--format", "json", *words], status=(1, 3))
    (finding,) = json.loads(printed)["findings"]
    if not finding["repairs"] or finding["repairs"][0]["grade"] not in ("exact", "sound"):
        raise RuntimeError(f"{' '.join(words)} has no checked repair")
    return seconds
