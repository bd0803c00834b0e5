"""What one run of the script showed."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from autofix.model.flow import Flow
from autofix.model.graph import Frame, Graph, Stack
from autofix.model.launchers import ranks_error
from autofix.model.tally import Birth, Name, Slope, Tally, Weight
from autofix.model.training import Backward, Sketch, Update

_ERROR_LINES = 30
_OWN_FRAME = re.compile(
    r'^(\[rank\d+\]: |)  File ".*[/\\]autofix[/\\]guest[/\\](?!notebook).*\n(?:\1    .*\n)*', re.MULTILINE
)
OUT_OF_MEMORY = re.compile(r"out of memory|\bMemoryError|_ALLOC_FAILED|DefaultCPUAllocator: (?:can't|not enough)")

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
    "unused-input",
    "deepcopy",
    "inference",
    "unreduced",
    "ready-twice",
    "reentrant",
    "misuse",
    "none-grad",
    "not-finite",
    "no-step",
    "lost",
    "idle-clip",
    "scaled",
    "unregistered",
    "replaced",
    "unstepped",
    "blind",
    "flat",
    "starved",
    "constant-term",
    "sampled",
    "constant-derivative",
    "flat-draw",
    "left-over",
    "unfed",
    "slope",
]
SILENT: tuple[Symptom, ...] = ("dead", "stale", "unzeroed", "not-finite", "kept")
"""The symptoms that the tracer reports though they raise no error, gravest first."""


@dataclass(frozen=True)
class State:
    """Every live module's tensors, at the first backward call after an update."""

    counts: frozenset[tuple[int, int]]
    parameters: tuple[tuple[str, Sketch | None], ...]
    buffers: tuple[tuple[str, Sketch | None], ...]


@dataclass(frozen=True)
class Learned:
    """At the end of a run."""

    tensors: tuple[tuple[str, Sketch], ...]
    """The weights and buffers that have changed, with a name if a module holds them."""
    saved: tuple[tuple[str, Sketch], ...]
    """What `torch.save` wrote last, by file."""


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
    reason: str = ""
    """Which misuse it is. For unused inputs: `view`, if each is a view of a tensor that was used.

    For a NaN: `skipped`, if a scaler keeps it from the weights, or `stuck`, if its scale never comes down.
    For gradients that are used again: `closure`, if that is within one step.
    """
    places: tuple[int, ...] = ()
    """Of the unused inputs, among all."""
    since: int = 0
    """For a NaN: a backward call that comes before its birth."""
    weights: tuple[Weight, ...] = ()
    blurred_since: int | None = None
    """The run skimmed, so its evidence lacks places from this number of updates on."""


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
class Pulse:
    updates: int = 0
    idle: float = 0.0
    """Seconds since the last of them."""


@dataclass(frozen=True)
class Noise:
    """Of a script that does not repeat itself to the bit."""

    level: float
    """The largest relative difference between the gradients of two of its runs."""
    is_steady: bool = False
    """The runs are given the same weights at every step, so that it does not build up."""


@dataclass(frozen=True)
class Run:
    ending: Literal["finished", "crashed", "fault", "budget", "steps", "timeout"]
    process: tuple[int, int] = (0, 0)
    """Which process this describes: its rank, and its place among the training processes of that rank."""
    hooked: bool = True
    is_exposed: bool = False
    """Autograd was shown writes that it would not have seen."""
    usage: Usage = Usage()
    skipped: int = 0
    """Updates that it did not make itself, as it resumed from a snapshot of the first run."""
    pulse: Pulse = Pulse()
    """At the time limit, which leaves the counts incomplete."""
    counts: Mapping[int, int] = field(default_factory=dict)
    backward_count: int = 0
    backwards: Mapping[int, Backward] = field(default_factory=dict)
    updates: tuple[Update, ...] = ()
    states: tuple[State, ...] = ()
    learned: Learned | None = None
    others: tuple[Run, ...] = ()
    """Under a `WholePlan`: the other processes that train."""
    faults: tuple[Fault, ...] = ()
    hints: tuple[Fault, ...] = ()
    """What an error that is not autograd's may come from."""
    tally: Tally = field(default_factory=Tally)
    births: tuple[Birth, ...] = ()
    slopes: tuple[Slope, ...] = ()
    names: tuple[Name, ...] = ()
    sizes: tuple[tuple[int, tuple[float | None, ...]], ...] = ()
    """For each step: its optimizer, and the norm of each gradient."""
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
    """Why the sandbox or the machine may be what made it fail."""
    untraced: tuple[str, ...] = ()
    """The scripts that used torch in a Python that had not joined the run."""
    next_turn: tuple[int, str] | None = None
    """The run ended where its program went on to another Python: that one's `Job.turn`, and its script."""
    noise: Noise | None = None

    @property
    def noise_level(self) -> float:
        return self.noise.level if self.noise else 0.0

    @property
    def is_steady(self) -> bool:
        return bool(self.noise and self.noise.is_steady)

    @property
    def is_out_of_memory(self) -> bool:
        return self.ending == "crashed" and bool(OUT_OF_MEMORY.search(f"{self.blocked} {self.error_line}"))

    @property
    def faults_by_gravity(self) -> list[Fault]:
        """A crash comes first."""
        order = {symptom: place for place, symptom in enumerate(SILENT)}
        return sorted(self.faults, key=lambda fault: order.get(fault.symptom, -1))

    @property
    def fault(self) -> Fault | None:
        return next(iter(self.faults_by_gravity), None)

    @property
    def error_line(self) -> str:
        lines = [line for line in self.stderr.splitlines() if line.strip()]
        return next((line for line in reversed(lines) if "Error" in line), lines[-1] if lines else "").strip()[:200]

    @property
    def error_tail(self) -> str:
        """The end of what it printed, without the frames of autofix's own code."""
        text = _OWN_FRAME.sub("", ranks_error(self.stderr)).strip() or self.stdout.strip()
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
