"""Who trains each leaf tensor, and when it last changed."""

from __future__ import annotations

import itertools
import weakref
from collections import deque
from typing import Any

from .sites import Site

MANUAL = -1
"""The number of the stand-in optimizer for leaves that the script updates by hand."""


def has_gradient(tensor: Any) -> bool:
    grad = tensor.grad
    return grad is not None and (grad.is_sparse or bool(grad.any()))


def fingerprint(tensor: Any) -> float | None:
    try:
        tensor = tensor.detach()
        # The plain sum would miss updates that cancel out, as those under a softmax do.
        return float(tensor.abs().sum() + tensor.reshape(-1)[:1].real.sum() / 2)
    except (AttributeError, RuntimeError, TypeError, ValueError):
        return None


class Leaf:
    def __init__(self, number: int, tensor: weakref.ref[Any]) -> None:
        self.number = number
        self.tensor = tensor
        self.trainers: dict[Trainer, int] = {}
        """The optimizers that hold it, with its place in each."""
        self.updated = -1
        self.reached = 0
        """By this many backward calls."""
        self.last_reached = -1
        """The updates made when the latest of them came."""
        self.losses: set[int] = set()
        self.is_stepped = self.is_moved = False
        """A step has found a gradient; one other than zero."""
        self.is_input = False
        """`autograd.grad` has been asked for its gradient."""
        self.end: tuple[str, Site | None] = "", None
        """What keeps gradients from it, and where."""
        # The rest serves leaves that no optimizer holds.
        self.fingerprint: float | None = None
        self.seen = -1
        self.rank: tuple[Any, ...] = ()
        self.gradient: list[float] | None = None


class Delivery:
    """A backward call's gradient, while it sits in the `.grad` of an optimizer's parameters."""

    __slots__ = ("_cancelled_at", "backward", "count", "leaves", "site", "spent", "stale", "was_nonzero")

    def __init__(self, backward: int, site: Site, leaves: list[Leaf], stale: bool) -> None:
        self.backward, self.site, self.leaves, self.stale = backward, site, leaves, stale
        self.count = 1
        self.was_nonzero = self._is_nonzero()
        self._cancelled_at: list[int] | None = None
        self.spent = False
        """A step has used it already."""

    def is_there(self) -> bool:
        """A gradient that was zero from the start lasts until a step uses it, or it is set to None."""
        if self._is_nonzero():
            return True
        if max(self._versions()) < 0:
            return False
        if self._cancelled_at is not None:
            return not self.spent and self._versions() == self._cancelled_at
        return not (self.was_nonzero or self.spent)

    def note_cancelled(self) -> None:
        """Its sum with another is zero. Only the versions can then show it being cleared."""
        self._cancelled_at = self._versions()

    def _versions(self) -> list[int]:
        return [getattr(getattr(leaf.tensor(), "grad", None), "_version", -1) for leaf in self.leaves]

    def _is_nonzero(self) -> bool:
        for leaf in self.leaves:
            tensor = leaf.tensor()
            if tensor is not None and has_gradient(tensor):
                return True
        return False


class Trainer:
    """What is known of one optimizer."""

    def __init__(self, number: int, site: Site | None, kind: str = "") -> None:
        self.number, self.kind = number, kind
        self.site = site
        self.leaves: list[Leaf] = []
        self.steps = 0
        self.step_times: deque[int] = deque(maxlen=64)
        self.deliveries: list[Delivery] = []
        self.dropped: list[Delivery] = []
        """The latest that were cleared before a step had used them."""
        self.ever_fed = False
        self.idle_steps = 0
        self.lost_last = False
        """The latest gradient was cleared before a step had used it."""
        self._left_at: list[int] = []
        self.reuses = 0
        """Steps in a row that used a gradient which an earlier step had used."""
        self.all_reuses = 0

    def hold(self, leaves: list[Leaf]) -> None:
        self.leaves = leaves
        for place, leaf in enumerate(leaves):
            leaf.trainers[self] = place

    @property
    def fresh(self) -> list[Delivery]:
        """The gradients that no step has used yet."""
        return [delivery for delivery in self.deliveries if not delivery.spent]

    def note_step(self, time: int) -> None:
        for leaf in self.leaves:
            tensor = leaf.tensor()
            if tensor is not None and tensor.grad is not None:
                leaf.updated, leaf.is_stepped = time, True

    def steps_before(self, time: int) -> int:
        return self.steps - sum(step >= time for step in self.step_times)

    def drop_cleared(self) -> None:
        if self.deliveries:
            kept = [delivery for delivery in self.deliveries if delivery.is_there()]
            lost = [delivery for delivery in self.fresh if delivery not in kept]
            self.lost_last, self.dropped, self.deliveries = bool(lost), lost or self.dropped, kept

    def spend(self) -> None:
        self.deliveries = self.fresh or self.deliveries
        for delivery in self.deliveries:
            delivery.spent = True
        self._left_at = self._gradient_versions()

    def drop_managed(self) -> None:
        """A gradient that the script has changed since the step, say by decaying it, is kept on purpose."""
        versions = list(zip(self._gradient_versions(), self._left_at))
        if versions and all(then != now >= 0 for now, then in versions):
            self.deliveries = []

    def _gradient_versions(self) -> list[int]:
        ends = [delivery.leaves[end].tensor() for delivery in self.deliveries[:1] for end in (0, -1)]
        return [-1 if tensor is None or tensor.grad is None else tensor.grad._version for tensor in ends]

    def receive(self, delivery: Delivery) -> None:
        self.lost_last, self._left_at = False, []
        if not delivery.was_nonzero:
            cancelled = [
                delivery for delivery in self.deliveries if delivery.was_nonzero and not delivery._is_nonzero()
            ]
            for each in [*cancelled, delivery] if cancelled else ():
                each.note_cancelled()
        for earlier in self.deliveries:
            # Merged, so that gradients which are never cleared cost no memory.
            if earlier.site is delivery.site and not earlier.spent:
                earlier.count += 1
                earlier.stale |= delivery.stale
                earlier.was_nonzero |= delivery.was_nonzero
                earlier.backward = delivery.backward
                earlier.leaves = list({*earlier.leaves, *delivery.leaves})
                return
        self.deliveries.append(delivery)


class Leaves:
    def __init__(self) -> None:
        self._by_id: dict[int, Leaf] = {}
        self._numbers = itertools.count()

    def known(self) -> list[Leaf]:
        return list(self._by_id.values())

    def find(self, tensor: Any) -> Leaf | None:
        return self._by_id.get(id(tensor))

    def of(self, tensor: Any) -> Leaf:
        key = id(tensor)
        leaf = self._by_id.get(key)
        if leaf is None:
            reference = weakref.ref(tensor, lambda _: self._by_id.pop(key, None))
            leaf = self._by_id[key] = Leaf(next(self._numbers), reference)
        return leaf
