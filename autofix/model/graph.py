"""An autograd graph as the tracer saw it, with the places and variables that belong to it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from autofix.model.plan import Key, Lines
from autofix.model.report import Span


@dataclass(frozen=True)
class Frame:
    span: Span
    function: str
    precise: bool = True
    """False where the interpreter gives lines but no columns."""
    offsets: tuple[int, int] = (-1, -1)
    """Its columns as the interpreter gives them."""


Stack = tuple[Frame, ...]
"""The user's frames only, outermost first."""


def lines_of(stack: Stack) -> Lines:
    return tuple((str(frame.span.file), frame.span.line) for frame in stack)


def fork_depth(*stacks: Stack) -> int:
    """The depth of the innermost function call that all the stacks are inside."""
    shortest = min(map(len, stacks))
    return next((depth for depth in range(shortest) if len({stack[depth] for stack in stacks}) > 1), shortest - 1)


@dataclass(frozen=True, eq=False)
class Node:
    name: str
    time: int
    """The clock when it was made. For a leaf: when it was last updated."""
    stack: Stack = ()
    serial: int = 0
    remade: int = -1
    """The clock when a node was last made at the same stack."""
    last_backward: int = -1
    """The last backward call that went through it."""
    view: bool = False
    """It only views a leaf."""
    failed: bool = False
    broken: bool = False
    """A tensor that it saved is freed or overwritten."""
    trainers: tuple[int, ...] = ()
    """For a leaf: the optimizers that hold it."""
    children: tuple[Node, ...] = field(default=(), repr=False)
    born: int = -1
    """For a parameter: its serial in the tally."""
    module: str = ""
    """For a parameter: the class of its module."""
    built: Stack = ()
    """For a parameter: where its module was constructed."""

    @cached_property
    def key(self) -> Key:
        return tuple((str(frame.span.file), frame.span.line, *frame.offsets) for frame in self.stack), self.name

    def operand(self, place: int) -> int | None:
        """None for an operation on a list of tensors, in which a value has no fixed place."""
        return None if self.name.startswith(("Stack", "Cat")) else place

    @property
    def is_leaf(self) -> bool:
        return self.name == "Leaf"


Edge = tuple[Node, Node]
"""A consumer, and the producer that it reads."""


def below(starts: Iterable[Node], blocked: Callable[[Node], bool] = lambda node: False) -> set[Node]:
    """The nodes, and all that they were computed from without passing a blocked node."""
    seen: set[Node] = set()
    pending = list(starts)
    while pending:
        node = pending.pop()
        if node not in seen and not blocked(node):
            seen.add(node)
            pending.extend(node.children)
    return seen


def trainers_below(starts: Iterable[Node]) -> set[int]:
    return {trainer for node in below(starts) for trainer in node.trainers}


Path = tuple[tuple[str, str], ...]
"""Each step's kind (`name`, `attribute`, `module`, `tuple`, `namedtuple`, `list`, `deque`, `dict`) and key."""


@dataclass(frozen=True)
class Variable:
    """A way to name something from one frame of a stack."""

    depth: int
    path: Path
    role: Literal["tensor", "leaf", "optimizer", "scheduler", "network", "part", "list"]
    """A `network` is a module with exactly one optimizer's parameters; a `part` has some of them."""
    node: Node | None = None
    stack: Stack = ()
    operation: str = ""
    time: int = -1
    last_backward: int = -1
    scalar: bool = False
    optimizer: int | None = None
    place: int | None = None
    length: int = 0

    @property
    def text(self) -> str:
        return spell(self.path)


def spell(path: Path) -> str:
    forms = {"name": "{}", "attribute": ".{}"}
    return "".join(forms.get(kind, "[{}]").format(key) for kind, key in path)


@dataclass(frozen=True)
class Graph:
    roots: tuple[Node, ...] = ()
    nodes: tuple[Node, ...] = ()
    """Each after all that it was computed from."""
    variables: tuple[Variable, ...] = ()

    @cached_property
    def broken(self) -> tuple[Node, ...]:
        return tuple(node for node in self.nodes if node.broken or node.failed)

    def above(self, targets: Iterable[Node]) -> set[Node]:
        """The nodes, and all that were computed from them."""
        found = set(targets)
        for node in self.nodes:
            if any(child in found for child in node.children):
                found.add(node)
        return found

    def edges_into(self, inside: Callable[[Node], bool]) -> list[Edge]:
        """The edges by which the roots first enter a region."""
        outside = below(self.roots, blocked=inside)
        return [(node, child) for node in self.nodes if node in outside for child in node.children if inside(child)]
