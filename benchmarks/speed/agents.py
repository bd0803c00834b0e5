"""Calls of `diagnose` on an early failure, through the SDK's client, beside the plain failing run."""

from __future__ import annotations

import asyncio
import os
import statistics
import sys
import time
from collections.abc import Iterator, Sequence

from mcp import Client, StdioServerParameters

from benchmarks.speed.workloads import AUTOFIX, FAULTS, FOLDER, MODELS, command, python


def rows(rounds: int) -> Iterator[str]:
    yield "| `autofix mcp`, failure at step 2 | Plain | First call | Second call |\n|---|---|---|---|"
    for model in MODELS:
        for fault in FAULTS:
            words, samples = command(model, fault, 2), []
            for _ in range(rounds):
                plain = python(words, status=1)[0]
                samples.append((plain, *(seconds / plain for seconds in asyncio.run(_two_calls(words)))))
            plain, first, second = map(statistics.median, zip(*samples, strict=True))
            yield f"| {model}, {fault} | {plain:.1f} s | {first:.2f} | {second:.2f} |"


async def _two_calls(words: Sequence[str]) -> list[float]:
    """Of a new server. Both make all their runs: no result is kept."""
    arguments = [*AUTOFIX, "mcp", "--python", sys.executable]
    times = []
    async with Client(StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))) as client:
        for _ in range(2):
            start = time.perf_counter()
            result = await client.call_tool("diagnose", {"command": ["python", *words], "cwd": str(FOLDER)})
            times.append(time.perf_counter() - start)
            if result.is_error or result.structured_content["outcome"] not in ("proposed", "undecided"):
                raise RuntimeError(f"{' '.join(words)} has no checked repair: {result.content}")
    return times
