"""How far a run has come, while it runs."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from autofix.model.run import Pulse

_SECONDS_BETWEEN_NEWS = 1.0


class Progress:
    """Says what the engine is doing, and during a long run how far that has come."""

    def __init__(self, show: Callable[[str], None]) -> None:
        self._show = show
        self._activity, self._shown_at = "Running the script", 0.0

    def announce(self, activity: str) -> None:
        self._activity, self._shown_at = activity, time.monotonic()
        self._show(activity)

    def follow(self, facts: Path, since: float) -> None:
        now = time.monotonic()
        if now - max(since, self._shown_at) >= _SECONDS_BETWEEN_NEWS:
            self._shown_at = now
            updates = read_pulse(facts).updates
            reached = f"update {updates:,}" if updates else "no update yet"
            self._show(f"{self._activity} ({reached})")


def read_pulse(facts: Path) -> Pulse:
    """That of the process which made the latest update."""
    beats = []
    for file in facts.glob("*.updates"):
        with suppress(OSError, ValueError):
            beats.append((file.stat().st_mtime, int(file.read_bytes())))
    if not beats:
        return Pulse()
    at, updates = max(beats)
    return Pulse(updates, max(time.time() - at, 0.0))
