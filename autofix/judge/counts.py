"""A sum that starts afresh must keep its new terms, and not be divided by the count of all its terms so far."""

from __future__ import annotations

import itertools

from autofix.model.run import Run

_CALLS_AHEAD = 6


def lost_terms(written: Run, edited: Run, fault: int) -> str | None:
    """The script as written may compute on its old terms again, so the call before the fault counts too."""
    failing, twin = written.backwards.get(fault), edited.backwards.get(fault)
    if failing is None or twin is None or twin.stack[-1].function != failing.stack[-1].function:
        return None
    earlier = [call.forwards for call in written.backwards.values() if call.time == failing.previous]
    if 2 * twin.forwards < min([failing.forwards, *earlier]):
        return "most of what was gathered since the last update would be dropped before its backward call"
    return None


def running_count(written: Run, edited: Run, fault: int) -> str | None:
    failing, twin = written.backwards.get(fault), edited.backwards.get(fault)
    if failing is None or twin is None:
        return None
    calls = [call for _, call in sorted(written.backwards.items()) if call.stack == failing.stack]
    place = calls.index(failing)
    over_old = (
        {count for count, holds_old in call.divisors if holds_old} for call in calls[place : place + _CALLS_AHEAD]
    )
    counts = list(itertools.takewhile(bool, over_old))
    steady = {count for call in calls[max(place - 1, 0) : place] for count, _ in call.divisors}
    growing = [max(divisors - steady, default=0) for divisors in counts]
    if not growing or any(later <= earlier for earlier, later in itertools.pairwise(growing)):
        return None
    if any(count == growing[0] for count, _ in twin.divisors):
        return f"the sum would still be divided by a count that is never reset ({growing[0]} at the failing call)"
    return None
