"""One thing that a faulty script may have meant, as data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from autofix.model.graph import Edge, Stack
from autofix.model.plan import Plan
from autofix.model.training import Backward

Meaning = Literal[
    "as-written",
    "constant",
    "constant-from-birth",
    "follows",
    "redrawn",
    "restarts",
    "restarts-each-call",
    "new-weights",
    "step-waits",
    "apart",
    "once",
    "trained",
    "recorded",
    "lasting",
    "temporary",
    "own-leaf",
    "source-leaf",
    "mean",
    "sum",
    "own-loss",
    "since-last-step",
    "mended",
    "meant",
    "instead",
    "adds-up",
    "step-each",
    "masked",
    "margin",
    "at-source",
]

Check = Literal["reference", "still", "edit"]
"""What an edit is held against.

- `reference`: the unedited script under the reading's plan.
- `still`: the same, with the weights of both held still. It cannot then matter where a value is computed.
- `edit`: no plan brings the reading about. Its first edit that keeps the invariants stands for it.
"""

Leak = tuple[Backward, int]
"""A backward call, and an optimizer that uses its gradient though it may be another's."""


@dataclass(frozen=True, eq=False)
class Reading:
    meaning: Meaning
    check: Check
    plan: Plan
    unchanged_until: int = -1
    """The backward call up to which it leaves the updates as they are."""
    needs_edit: bool = False
    """The trace cannot show that it is possible, so it counts only if an edit expresses it."""
    may_not_build_up: bool = False
    """It gives way to another reading if, under it, the weights go on moving when every step is skipped."""
    keeps_loss: bool = False
    """Until an update, every loss has the value that it had."""
    adds_updates: bool = False
    edges: tuple[Edge, ...] = ()
    call: Backward | None = None
    """The backward call that it changes, if that is not simply the failing one."""
    leaks: tuple[Leak, ...] = ()
    """Those that it closes."""
    escape: Stack = ()
    """The one place at which it keeps the graph, where it does not mean all of them."""
    sees: tuple[int, int] | None = None
    """An optimizer, and the number of its steps that the failing loss must have seen."""
