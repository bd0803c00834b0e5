"""What one run of the script showed."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from autofix.model.flow import Flow
from autofix.model.graph import Frame, Graph, Stack

_ERROR_LINES = 30
_OWN_FRAME = re.compile(r'^  File ".*[/\\]autofix[/\\]guest[/\\](?!notebook).*\n(?:    .*\n)*', re.MULTILINE)

MANUAL = -1
"""The optimizer number of leaves that the script updates by hand."""

Sketch = tuple[float, float, float]
"""A tensor's norm and two random projections of it."""

Symptom = Literal[
    "overwritten",
    "freed",
    "no-graph",
    "unmarked",
    "leaf-write",
    "view-write",
    "out-write",
    "non-leaf",
    "numpy",
    "non-scalar",
    "stale",
    "kept",
    "unzeroed",
    "dead",
    "leak",
    "twice",
    "old-input",
]
SILENT: tuple[Symptom, ...] = ("dead", "stale", "unzeroed", "kept")
"""Symptoms that raise no error, gravest first."""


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


@dataclass(frozen=True)
class State:
    """Every live module's tensors, at the first backward call after an update."""

    counts: frozenset[tuple[int, int]]
    parameters: tuple[tuple[str, Sketch | None], ...]
    buffers: tuple[tuple[str, Sketch | None], ...]


@dataclass(frozen=True)
class Fault:
    symptom: Symptom
    stack: Stack
    backward: int
    """The backward call that shows it, or the number of calls made before it."""
    counts: Mapping[int, int]
    """Updates made before it, by optimizer."""
    graph: Graph
    call: Backward | None = None
    message: str = ""
    nested: bool = False
    """It came from a backward call inside another, as a reentrant checkpoint makes."""
    library: Frame | None = None
    in_forward: bool = False
    suspects: tuple[Stack, ...] = ()
    optimizer: int | None = None
    reached: bool = False
    """For an optimizer that trains nothing: gradients arrived, and were cleared before the step."""


@dataclass(frozen=True)
class Write:
    """The overwriting of a saved tensor."""

    saver: Stack
    writer: Stack
    saved_at: int
    time: int
    lasting: bool
    """The tensor is a module's parameter or buffer."""
    trainable: bool
    optimizer: int | None
    """The optimizer whose step did it."""
    module: str = ""
    """The class of the `inplace=True` module that did it."""
    constructed: Stack = ()
    library: Frame | None = None

    @property
    def is_update(self) -> bool:
        """By an optimizer, or by hand after a backward call."""
        return self.optimizer is not None or (self.trainable and self.time > self.saved_at)


@dataclass(frozen=True)
class Usage:
    seconds: float = 0.0
    cores: float = 0.0
    """Processor time per second of the run."""
    memory: int = 0
    accelerated: bool = False


@dataclass(frozen=True)
class Run:
    ending: Literal["finished", "crashed", "fault", "budget", "steps", "timeout"]
    process: tuple[int, int] = (0, 0)
    """Which process this describes: its rank, and its place among the training processes of that rank."""
    hooked: bool = True
    usage: Usage = Usage()
    counts: Mapping[int, int] = field(default_factory=dict)
    backward_count: int = 0
    backwards: Mapping[int, Backward] = field(default_factory=dict)
    updates: tuple[Update, ...] = ()
    states: tuple[State, ...] = ()
    faults: tuple[Fault, ...] = ()
    graphs: Mapping[int, Graph] = field(default_factory=dict)
    flow: Flow = field(default_factory=Flow)
    write: Write | None = None
    splits: tuple[Stack, ...] = ()
    escapes: tuple[Stack, ...] = ()
    hidden_writes: tuple[Stack, ...] = ()
    """Where a tensor was saved whose contents then changed without autograd's noticing."""
    saved_hooks: tuple[Stack, ...] = ()
    """Where the script set saved-tensor hooks."""
    never_stepped: tuple[Stack, ...] = ()
    """Where optimizers were made that got gradients, though nothing changed their parameters."""
    outputs: Mapping[str, str | int] = field(default_factory=dict)
    """The files that it wrote: the end of a text, or a checksum."""
    seeds: tuple[int, ...] = ()
    stdout: str = ""
    stderr: str = ""
    blocked: str = ""
    """Why the sandbox may be what made it fail."""

    @property
    def fault(self) -> Fault | None:
        """The crash if there is one, else the gravest silent fault."""
        order = {symptom: place for place, symptom in enumerate(SILENT)}
        return min(self.faults, key=lambda fault: order.get(fault.symptom, -1), default=None)

    @property
    def error_line(self) -> str:
        lines = [line for line in self.stderr.splitlines() if line.strip()]
        return next((line for line in reversed(lines) if "Error" in line), lines[-1] if lines else "").strip()[:200]

    @property
    def error_tail(self) -> str:
        """The end of what it printed, without the frames of autofix's own code."""
        text = _OWN_FRAME.sub("", self.stderr).strip() or self.stdout.strip()
        return "\n".join(text.splitlines()[-_ERROR_LINES:])

    def updates_since(self, counts: Mapping[int, int]) -> int:
        return sum(max(0, count - counts.get(optimizer, 0)) for optimizer, count in self.counts.items())

    def consumers(self, backward: int) -> list[Update]:
        """The updates that use this backward call's gradient, in order."""
        call = self.backwards.get(backward)
        return [update for update in self.updates if call and self._uses(update, call)]

    def _uses(self, update: Update, call: Backward) -> bool:
        for last, count in update.sources.items():
            if last >= call.index and last in self.backwards and self.backwards[last].stack == call.stack:
                between = (self.backwards.get(index) for index in range(call.index, last + 1))
                return sum(statement is not None and statement.stack == call.stack for statement in between) <= count
        return False

    def owners(self, backward: int) -> set[int]:
        """The first optimizer to use this call's gradient, and those that step with it."""
        updates = self.consumers(backward)
        return {update.optimizer for update in updates if update.backwards == updates[0].backwards}
