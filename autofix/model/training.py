"""The backward calls and the updates of a run."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from autofix.model.graph import Stack

MANUAL = -1
"""The optimizer number of leaves that the script updates by hand."""
MARKED = -2
"""The optimizer number that the flow gives to the parameters which a plan marks."""

Sketch = tuple[float, float, float]
"""A tensor's norm and two random projections of it."""


@dataclass(frozen=True)
class Backward:
    index: int
    time: int
    previous: int
    """The clock of the last call from the same stack, or -1."""
    stack: Stack
    accumulates: bool
    retains: bool
    feeds: frozenset[int]
    stale: frozenset[int]
    """Optimizers that it feeds through a node older than their last step."""
    needs: frozenset[int]
    """Optimizers whose step has changed a weight that it needs as it was."""
    revisits: frozenset[int]
    reads: frozenset[tuple[int, int]]
    """Which weights its forward used: (optimizer, steps taken by then)."""
    operations: Mapping[int, frozenset[str]]
    loss: Sketch | None = None
    gradient: Sketch | None = None
    random: int = 0
    repeats: frozenset[int] = frozenset()
    """Earlier calls whose whole loss is a term of this one."""
    is_scalar: bool = True
    """False where it starts from a tensor, with a gradient that the script hands over."""
    divisors: frozenset[tuple[int, bool]] = frozenset()
    """Near the fault: the whole numbers that its terms are divided by, and whether that term has old and new parts."""
    forwards: int = 0
    """Near the fault: how many operations on parameters it is the first call to go through."""
    oldest: int = -1
    """The clock when its oldest node was made, if it revisits any."""
    misses_input: bool = False
    """Through an old graph it reaches an input that another of the same shape has succeeded."""


@dataclass(frozen=True)
class Update:
    optimizer: int
    number: int
    time: int
    backwards: int
    """Backward calls made before it."""
    stack: Stack
    rates: tuple[float, ...]
    sources: Mapping[int, int]
    """The backward calls whose gradient it uses: the last from each stack, and how many from there."""
    gradients: tuple[Sketch | None, ...] = ()
    values: tuple[Sketch | None, ...] = ()
    random: int = 0
    """Differs between runs that have drawn more or fewer random numbers."""
    settings: int = 0
    """A checksum of the optimizer's class and of its options other than the rate."""
    reached: frozenset[int] = frozenset()
    """The places of the parameters that its backward calls led to."""
