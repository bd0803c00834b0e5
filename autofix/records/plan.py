"""What the host asks of one run of the tracer."""

from __future__ import annotations

from dataclasses import asdict, dataclass

Lines = tuple[tuple[str, int], ...]
"""A stack as (file, line) pairs, outermost first."""


@dataclass(frozen=True)
class Watch:
    """Find who overwrites a tensor that is saved at this stack."""

    lines: Lines
    serial: int | None
    """Only near the node with this serial number, if the run repeats itself that closely."""


@dataclass(frozen=True)
class Plan:
    measure: bool = False
    """Write sketches of gradients and parameters, for comparing runs."""
    fault: int = 0
    """The number of the backward call around which to measure most closely."""
    budget: float = 30.0
    reach: int | None = None
    """Stop this many backward calls past the fault, even with budget left."""
    steps: int | None = None
    coast_until: int = 0
    """Between the run's opening and this many updates, only count: nothing there is part of the fault."""
    seeds: tuple[int, ...] = ()
    """The seeds that the script chose in its first run, given to it again in case they came from a clock."""

    lenient: bool = False
    """Act as the reference: clone saved tensors and retain every graph. The fields below need it."""
    slice_views: bool = False
    copy_out: tuple[str, ...] = ()
    """Functions of torch whose `out=` is done as a copy."""
    still: bool = False
    """Skip every optimizer step and all dropout."""
    cut_past: bool = False
    """Let no gradient into nodes from an earlier iteration."""
    constants: tuple[tuple[Lines, str], ...] = ()
    """Let no gradient into the nodes of these stacks and names."""
    constants_in: Lines = ()
    """If given, only the backward calls from this stack treat them so."""
    keep_out: tuple[tuple[Lines, tuple[int, ...]], ...] = ()
    """Stacks that call backward, each with the optimizers that it must not feed."""

    watch: Watch | None = None
    snapshots: tuple[int, ...] = ()
    """Backward calls whose graphs to write out."""
    escapes: bool = False
    """Note where `.item()` and the like take a value out of the graph."""

    @property
    def cuts(self) -> bool:
        return bool(self.cut_past or self.constants or self.keep_out)

    def as_json(self) -> dict[str, object]:
        return asdict(self)
