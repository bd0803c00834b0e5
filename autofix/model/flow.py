"""The dataflow that a tapped run recorded. A value is known by identity, however the code names it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from autofix.model.graph import Path, Stack
from autofix.model.report import Span

Shape = tuple[str, ...]
"""The containers around some tensors, outermost first: `("list", "tuple")` for a list of pairs."""
Effect = Literal["backward", "step", "weights", "gradients", "cleared", "runs", "mode", "builds", "random"]
"""`backward` comes with the number of the call, and the next five with that of an optimizer.

`runs`: a module with its parameters was called. `mode`: `train()`, `eval()` or `requires_grad` changed.
`builds`: a parameter or an optimizer was made.
"""


@dataclass(frozen=True)
class Value:
    kind: Literal["tensor", "container", "module", "code", "number", "text", "none", "other"]
    identity: int = 0
    """0 for a number, a text and None."""
    storage: int = 0
    """The same for a tensor and its views."""
    shape: Shape | None = None
    """None unless it is a tensor, or holds only tensors, all alike."""
    length: int = 0
    is_live: bool = False
    """A tensor in it requires a gradient."""
    nodes: frozenset[int] = frozenset()
    """The serial numbers of the nodes of the tensors in it."""
    optimizers: frozenset[int] = frozenset()
    """Those that it is, schedules, or holds parameters of."""


@dataclass(frozen=True, eq=False)
class Use:
    """One evaluation of an expression."""

    event: Event = field(repr=False)
    span: Span
    form: Literal["name", "member", "target", "attribute", "item", "call", "display", "operation"]
    """A `member` is a comprehension's or lambda's own name. A `target` is the `x` of `x += y`."""
    name: str
    value: Value
    order: int
    serial: int
    """That of the last node made before it was evaluated."""
    expression: int
    outer: int
    """The number of the expression around it."""
    source: Event | None = field(default=None, repr=False)
    """The statement that gave the variable or attribute this value. For a parameter: the call."""
    draws: bool = False
    callee: str = ""
    """For a call: the name of the function or method."""

    @property
    def around(self) -> Use | None:
        return self.event.nesting[0].get(self)

    @property
    def parts(self) -> list[Use]:
        return self.event.nesting[1].get(self, [])

    def with_parts(self) -> Iterator[Use]:
        for part in self.parts:
            yield from part.with_parts()
        yield self


@dataclass(eq=False)
class Event:
    """One execution of a statement. Its parts are filled in once, when the run is read."""

    order: int
    stack: Stack
    """The last frame spans the statement."""
    time: int
    call: int
    """The same for the statements of one call of a function."""
    binds: frozenset[str]
    stores: frozenset[tuple[int, str]]
    """The objects that it stores into, each with the attribute. An item has none."""
    changes: frozenset[int]
    """The containers and tensors that it changes in place."""
    writes: frozenset[int]
    """The storages of those tensors."""
    made: tuple[tuple[int, int], ...]
    """It made the nodes whose serial numbers are above the first of a pair, up to the second."""
    effects: frozenset[tuple[Effect, int]]
    records: bool = True
    """Gradients were enabled when it began."""
    parent: Event | None = field(default=None, repr=False)
    loop: Event | None = field(default=None, repr=False)
    """For one turn of a loop: the event that began the loop."""
    uses: list[Use] = field(default_factory=list, repr=False)
    children: list[Event] = field(default_factory=list, repr=False)

    @property
    def span(self) -> Span:
        return self.stack[-1].span

    @cached_property
    def nesting(self) -> tuple[dict[Use, Use], dict[Use, list[Use]]]:
        """For each use: the one around it, and those directly inside it."""
        waiting: dict[int, list[Use]] = {}
        parts = {}
        for use in self.uses:
            parts[use] = waiting.pop(use.expression, [])
            waiting.setdefault(use.outer, []).append(use)
        return {part: use for use, inside in parts.items() for part in inside}, parts

    @cached_property
    def ancestry(self) -> list[Event]:
        """The statements that are running, outermost first, ending with this one."""
        return [*(self.parent.ancestry if self.parent else ()), self]

    def has(self, effect: Effect) -> bool:
        return any(kind == effect for kind, _ in self.effects)

    def with_callees(self) -> Iterator[Event]:
        yield self
        for child in self.children:
            yield from child.with_callees()


@dataclass(frozen=True)
class Flow:
    events: tuple[Event, ...] = ()
    names: Mapping[tuple[int, int], tuple[Path, ...]] = field(default_factory=dict)
    """At the failing call, by the depth of a frame and an object's identity: the ways to name it from there."""
