"""What the host asks of one run of the tracer."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace

Lines = tuple[tuple[str, int], ...]
"""A stack as (file, line) pairs, outermost first."""
Key = tuple[tuple[tuple[str, int, int, int], ...], str]
"""Tells a node apart in another run of the same source: its stack, with columns in bytes, and its name."""


@dataclass(frozen=True)
class Cut:
    """Let no gradient into these nodes."""

    producer: Key
    consumer: Key | None = None
    """Only from this node."""
    operand: int | None = None
    past: bool = False
    """Only if the producer is from an earlier iteration."""
    call: Lines = ()
    """Only in the backward calls from this stack."""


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
    steady: bool = False
    """Move the weights at each step in a way that is fixed beforehand, and not by their gradients."""

    lenient: bool = False
    """Act as the reference: clone saved tensors and retain every graph. The fields below need it."""
    slice_views: bool = False
    copy_out: tuple[str, ...] = ()
    """Functions of torch whose `out=` is done as a copy."""
    still: bool = False
    """Skip every optimizer step and all dropout."""
    strictly_still: bool = False
    """Also let no write reach a weight, and have each random operation give the same numbers at every call."""
    cuts: tuple[Cut, ...] = ()
    differentiable: tuple[Lines, ...] = ()
    """Stacks that call `autograd.grad`, as if with `create_graph=True`."""
    nudged: Lines = ()
    """A stack at which NumPy is handed other values than the tensor's."""
    audit: bool = False
    """Note saved tensors whose contents change while their version does not."""
    keep_out: tuple[tuple[Lines, tuple[int, ...]], ...] = ()
    """Stacks that call backward, each with the optimizers that it must not feed."""

    watch: Watch | None = None
    snapshots: tuple[int, ...] = ()
    """Backward calls whose graphs to write out."""
    repeats: int = 0
    """Also those of this many later calls from the same stack as the fault."""
    escapes: bool = False
    """Note where `.item()` and the like take a value out of the graph."""
    taps: tuple[int, ...] = ()
    """The clock times at which to record dataflow. The graphs of the backward calls then are written out too."""
    outputs: bool = False
    """Describe the files that a measured run writes."""
    marked: tuple[tuple[int, int], ...] = ()
    """Parameters, by optimizer and place, whose uses the taps show."""
    sizes: bool = False
    """Write the norm of every gradient at each step."""
    scopes: bool = False
    """Note what the code that builds an optimizer calls the modules."""
    slopes: bool = False
    """Hold the `backward` of each custom function against its `forward`."""
    births: int | None = None
    """From this backward call on, follow every NaN and infinity."""
    eager: bool = False
    """Run compiled code as it is written, so that the taps see inside."""
    exposed: bool = False
    """Let autograd see writes through `.data`, by a fused step and inside a checkpoint."""

    @property
    def bare(self) -> Plan:
        """Without what only serves to find the cause."""
        return replace(self, watch=None, snapshots=(), repeats=0, escapes=False, taps=(), scopes=False)

    def as_json(self) -> dict[str, object]:
        return asdict(self)


@dataclass(frozen=True)
class WholePlan(Plan):
    """For comparing two healthy versions of a script. No trace file holds such a run."""

    whole: bool = True
    """Spend no budget, measure every update of every process, and write down what is learned in the end."""
    twins: tuple[tuple[str, str], ...] = ()
    """For `steady`: each weight as "OPTIMIZER PLACE", and as that is in the other version."""
