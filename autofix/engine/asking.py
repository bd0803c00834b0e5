"""When the choice among a fault's readings is left to the user."""

from __future__ import annotations

from collections.abc import Sequence


def must_ask(has_edit: Sequence[bool], has_default: bool) -> bool:
    """`has_edit` has an entry for each reading that is left, likeliest first. A default counts only with an edit."""
    return len(has_edit) > 1 and any(has_edit) and not (has_default and has_edit[0])
