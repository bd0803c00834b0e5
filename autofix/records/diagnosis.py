"""A fault's cause, the rewrites worth trying, and what to hold them against."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

from autofix.records.job import Sources
from autofix.records.plan import Plan
from autofix.records.report import Finding

Rule = Literal["equal", "reordered", "recomputed", "open"]
"""How a candidate must relate to the reference past the fault.

- `equal`: the same updates.
- `reordered`: the same updates, unless a forward has crossed a step; then the same operations.
- `recomputed`: the same gradients while both runs hold their weights still.
- `open`: the reference does not say. Only the checks that every repair must pass apply.
"""


@dataclass(frozen=True)
class Standard:
    reference: Plan
    rule: Rule
    may_be_exact: bool = False
    since: int | None = None
    """The backward call at which the fault first has an effect, if that is before it shows."""
    any_scale: bool = False
    """Repairs that differ only in how they scale the loss are equally right."""
    may_starve: bool = False
    """A gradient that only the reference's cuts take away is no loss."""


@dataclass(frozen=True)
class Candidate:
    title: str
    sources: Sources
    """The files that it changes."""
    assumes: str = ""
    declined: str = ""
    """Why the rewrite could not be made."""
    meaning: str = ""
    """What the model learns under it, as a clause. Candidates with different meanings are alternatives."""
    standard: Standard | None = None
    """In place of the diagnosis's own."""


@dataclass(frozen=True)
class Diagnosis:
    finding: Finding
    standard: Standard
    candidates: Callable[[], Iterable[Candidate]] = tuple
    """Likeliest first."""
