"""What a run counted of its gradients and parameters."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from autofix.model.graph import Path, Stack
from autofix.model.training import Backward

_SLOPE_TOLERANCE = 1e-2


@dataclass(frozen=True)
class Loss:
    """The backward calls from one place."""

    first: Backward
    second: Backward | None
    calls: int
    last: int
    steps: int
    """How often a step has used their gradient."""
    lost: int
    """The calls whose gradient was cleared before any step had used it."""
    spells: int
    """The stretches between two steps in which that happened."""
    is_read: bool
    """The script looks at such a gradient itself."""
    has_inputs: bool
    """They also give a gradient to a tensor that is no parameter."""
    is_hollow: bool
    """They reach no optimizer, and no tensor of more than one number."""
    cleared_at: Stack
    cleared_for: frozenset[int]
    """The optimizers that had no gradient before the first call."""
    feeds: frozenset[int]
    users: frozenset[int]
    function_stacks: tuple[Stack, ...]
    """The `backward` methods of the user's own that they go through."""


@dataclass(frozen=True)
class Optimizer:
    number: int
    kind: str
    stack: Stack
    steps: int
    clears: int
    step_at: Stack = ()
    """Also if a scaler skips it."""


@dataclass(frozen=True)
class Weight:
    serial: int
    """Its place among the parameters that the run has made, or -1."""
    name: str
    module: str
    stack: Stack
    """Where it was made."""
    shape: tuple[int, ...]
    is_trainable: bool
    is_parameter: bool
    places: tuple[tuple[int, int], ...]
    """Each optimizer that holds it, with its place there."""
    reached: int
    losses: frozenset[int]
    """By their places in the tally."""
    is_stepped: bool
    is_moved: bool
    """A step has found a gradient other than zero."""
    is_changed: bool
    """By something other than an optimizer."""
    is_input: bool
    """`autograd.grad` has been asked for its gradient."""
    end: Literal["", "flat", "checkpoint"]
    ends_at: Stack
    """An operation without a slope, or a checkpoint that records nothing, between it and a loss."""
    attribute: str
    container: str
    """Where a module holds it unregistered: `attribute`, `list`, `dict` and so on."""
    has_trained_owner: bool
    is_set: bool = False
    """Its module was loaded, or ran in evaluation mode."""
    has_heir: bool = False
    """Gradients reached it only before the first step, and now reach a leaf of its shape that no optimizer holds."""
    is_successor: bool = False
    """During training it took the place in its module of one that an optimizer holds."""
    original: int = -1
    """If its network began with the values of one that an optimizer holds: the serial of a parameter there."""

    @property
    def optimizers(self) -> set[int]:
        return {optimizer for optimizer, _ in self.places}


@dataclass(frozen=True)
class Clip:
    stack: Stack
    calls: int
    used: int
    """The steps that used what it had clipped."""
    beside: int
    """The steps of other optimizers that came next, with no backward call in between."""
    scaled: int
    """The calls that met gradients still multiplied by `scale`, with a limit that does not allow for that."""
    scale: float
    limit: float
    size: int
    """How many tensors it was given."""
    optimizers: tuple[int, ...]


@dataclass(frozen=True)
class ScaledStep:
    stack: Stack
    optimizer: int
    scale: float


@dataclass(frozen=True)
class Constant:
    """A place at which a value without a graph enters a loss."""

    stack: Stack
    call: Backward
    term_stacks: tuple[Stack, ...] = ()
    """Where the terms were made that the loss is a weighted sum of."""
    varies: bool = True
    """It is a tensor, or a number that changes from call to call."""
    feeds: tuple[frozenset[int], ...] = ()
    """For each operand there that does have a graph: the optimizers that it reaches."""


@dataclass(frozen=True)
class Tally:
    losses: tuple[Loss, ...] = ()
    optimizers: tuple[Optimizer, ...] = ()
    names: tuple[tuple[int, str], ...] = ()
    """Of the optimizers."""
    weights: tuple[Weight, ...] = ()
    clips: tuple[Clip, ...] = ()
    scaled_steps: tuple[ScaledStep, ...] = ()
    summands: tuple[Constant, ...] = ()
    samples: tuple[Constant, ...] = ()
    derivatives: tuple[Constant, ...] = ()
    """Of a trained network by an input, without a graph."""
    normals: tuple[Constant, ...] = ()
    """Draws by `torch.normal` that a network reads."""
    has_hooks: bool = False
    """A hook may read a gradient on its way."""
    hiding: int | None = None
    """The first backward call that a write may have reached which autograd cannot see."""
    checkpoint_stacks: tuple[Stack, ...] = ()
    """The reentrant ones."""
    parallel_stacks: tuple[Stack, ...] = ()
    """Where `DistributedDataParallel` is built."""
    failure: str = ""
    """The error that kept the tracer from counting."""

    def optimizer(self, number: int | None) -> Optimizer | None:
        return next((optimizer for optimizer in self.optimizers if optimizer.number == number), None)


@dataclass(frozen=True)
class Birth:
    """The operation that makes a NaN or an infinity."""

    stack: Stack
    operation: str
    value: float
    count: int
    total: int
    operands: tuple[float, ...]
    """At the first element that it spoils."""
    is_backward: bool
    is_inherited: bool
    """An operand holds a NaN already."""
    is_given: bool = False
    """The script asks for that value."""
    is_masked: bool = False
    """The loss does not depend on those elements."""
    mask_stacks: tuple[Stack, ...] = ()
    """The selections between it and the loss, nearest first."""


@dataclass(frozen=True)
class Slope:
    """Of a custom `Function`, along one direction of one input."""

    stack: Stack
    defined_at: Stack
    name: str
    place: int
    measured: float
    claimed: float | None
    scale: float
    is_identity: bool
    """`forward` passes its input on, so it is there to change the gradient."""
    is_straight: bool
    """`backward` passes the gradient on, as a straight-through estimator does."""

    @property
    def agrees(self) -> bool:
        return abs((self.claimed or 0) - self.measured) <= _SLOPE_TOLERANCE * max(self.scale, abs(self.measured))

    @property
    def is_wrong(self) -> bool:
        return not (self.agrees or self.is_identity or self.is_straight)


@dataclass(frozen=True)
class Name:
    """How the code that builds an optimizer can reach a module or a parameter."""

    optimizer: int
    depth: int
    path: Path
    is_module: bool
    serials: frozenset[int]
