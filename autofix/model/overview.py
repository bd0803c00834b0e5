"""Which loss trains which module through which optimizer, in the script as the user has it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from autofix.model.report import Span

State = Literal["trained", "by-hand", "frozen", "no-gradient", "no-step"]
"""`by-hand`: the script changes it without an optimizer. `no-step`: it gets gradients that nothing applies."""


@dataclass(frozen=True)
class Loss:
    """The backward calls from one place."""

    span: Span
    code: str
    calls: int


@dataclass(frozen=True)
class Optimizer:
    name: str
    """The script's variable, or else the class."""
    kind: str
    span: Span | None
    """Where it is built."""
    updates: int


@dataclass(frozen=True)
class Module:
    name: str
    span: Span | None
    """Where it is built."""
    elements: int
    state: State
    sizes: tuple[tuple[int, float], ...] = ()
    """The norm of its gradient at each update, counted from 1. It can be NaN or infinite."""


@dataclass(frozen=True)
class Link:
    """By places in the overview's tuples."""

    module: int
    loss: int | None
    """None if an optimizer holds the module and no loss reaches it."""
    optimizer: int | None
    """None if the loss reaches the module and no optimizer's step uses that gradient."""


@dataclass(frozen=True)
class Mark:
    """What one finding concerns."""

    finding: int
    """Its place in the report, from 0."""
    modules: tuple[int, ...] = ()
    losses: tuple[int, ...] = ()
    optimizers: tuple[int, ...] = ()
    update: int | None = None
    """Where it begins, if that is at one update."""


@dataclass(frozen=True)
class Overview:
    losses: tuple[Loss, ...] = ()
    optimizers: tuple[Optimizer, ...] = ()
    modules: tuple[Module, ...] = ()
    links: tuple[Link, ...] = ()
    marks: tuple[Mark, ...] = ()
