"""Two things that a script asks for and that cannot both hold, with every way to read them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from autofix.flow.frontier import Frontier
from autofix.model.graph import Stack
from autofix.model.reading import Reading
from autofix.model.run import Symptom

Kind = Literal["write", "shared", "crossing", "write-in-transform", "unknown"] | Symptom
"""`shared`: within one iteration. `crossing`: a value reaches into the next. Others are named for their symptom."""


@dataclass(frozen=True)
class Conflict:
    kind: Kind
    readings: tuple[Reading, ...]
    """Likeliest first."""
    has_default: bool = False
    """The first reading is what the script says, and nothing speaks against it."""
    stacks: tuple[Stack, ...] = ()
    """Where it is. It remains after an edit if one of its kind is still at one of these."""
    frontier: Frontier | None = None
    settles: frozenset[int | Symptom] = frozenset()
    """The optimizers for which its readings say which losses they use, and the symptoms that they decide on."""
    yields_to_first: bool = False
    """The other readings are not even tried if an edit expresses the first."""
    concerns_retaining: bool = True
    """A `retain_graph=True` may have been put in to quiet it."""
    missing: str = ""
    """For `unknown`: what the runs did not show."""
