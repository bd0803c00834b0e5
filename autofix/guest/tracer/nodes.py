"""The node hook: anomaly mode's per-node callback, replaced by one that notes where and when the node was made."""

from __future__ import annotations

import traceback
import warnings
from typing import Any, Callable, Iterator

import torch
import torch.fx.traceback

from .patching import wrap
from .sites import Site, here, site_of

_KEY = "traceback_"
NOWHERE = site_of([])


class Clock:
    """Ticks after every backward call and step. A node was made before an event if its time is not above it."""

    now = 0
    serial = 0
    """Counts nodes. It restarts at each tick, so that runs agree on it even where one had the hook off."""
    failed: Origin | None = None
    hooked = True
    place: Callable[[Any, Origin], None] | None = None
    """Gives a node that the hook has not seen its time, and a negative serial."""
    checks_nan = True
    """False while a NaN is followed further than a script's own anomaly mode would let it go."""

    @classmethod
    def tick(cls) -> None:
        cls.now += 1
        cls.serial = cls.now << 32


class Origin(list):  # type: ignore[type-arg]
    """Takes the place of a node's formatted stack, which torch expects to be a list of strings."""

    __slots__ = ("__weakref__", "loss_of", "serial", "site", "time", "visitor")
    site: Site
    time: int
    serial: int
    visitor: int
    """The last backward call that went through the node, or -1."""
    loss_of: int
    """The last backward call that started at it, give or take a factor, or -1."""

    def __iter__(self) -> Iterator[str]:
        # torch reads this only to report the node that failed, and then that node's parents.
        if Clock.failed is None:
            Clock.failed = self
        return super().__iter__()


def note_node() -> Origin:
    origin = Origin()
    origin.site = site = here()
    origin.time = site.last_node = Clock.now
    origin.serial = Clock.serial = Clock.serial + 1
    origin.visitor = origin.loss_of = -1
    return origin


def origin_of(node: Any) -> Origin:
    metadata = node.metadata
    origin = metadata.get(_KEY)
    if type(origin) is not Origin:
        origin = metadata[_KEY] = Origin()
        origin.site, origin.time, origin.serial = NOWHERE, Clock.now, 0
        origin.visitor = origin.loss_of = -1
        if Clock.place:
            Clock.place(node, origin)
    return origin


def install() -> bool:
    """Switch the hook on, and say whether it works on this torch."""
    warnings.filterwarnings("ignore", message="Error detected in ")
    torch.fx.traceback.format_stack = note_node
    torch.set_anomaly_enabled(True, False)
    wrap(torch, "set_anomaly_enabled", _stay_on)
    if _is_called():
        return True
    # Older releases call the standard library's function instead.
    wrap(traceback, "format_stack", lambda real, *args, **kwargs: real(*args, **kwargs) if args else note_node())
    return _is_called()


def _stay_on(real: Any, enabled: bool, check_nan: bool = True) -> None:
    real(Clock.hooked, enabled and check_nan and Clock.checks_nan)


def switch(on: bool) -> None:
    Clock.hooked = on
    torch.set_anomaly_enabled(on, torch.is_anomaly_check_nan_enabled())


def _is_called() -> bool:
    with torch.enable_grad():
        node: Any = torch.zeros(1, device="cpu", requires_grad=True).neg().grad_fn
    return type(node.metadata.get(_KEY)) is Origin
