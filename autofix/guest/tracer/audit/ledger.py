"""What becomes of each backward call's gradient: a step uses it, the script reads it, or it is cleared unseen."""

from __future__ import annotations

import math
import sys
from typing import TYPE_CHECKING, Any

import torch

from ..boundary import Call, describe
from ..leaves import MANUAL, Delivery, Trainer
from ..nodes import Clock
from ..patching import Patches, wrap
from ..sites import Site, here, is_foreign_to_torch
from .guard import guarded

if TYPE_CHECKING:
    from ..recorder import Recorder

_MOST_OPTIMIZERS = 64
_MOST_LOST = 256
_MOST_WITHOUT_A_STEP = 2048


class Book:
    """The calls from one place."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.first: dict[str, Any] = {}
        self.second: dict[str, Any] | None = None
        self.cleared_for: list[int] = []
        self.calls = self.steps = self.lost = self.spells = 0
        self.last = self.last_used = self.last_spell = -1
        self.feeds: set[int] = set()
        self.users: set[int] = set()
        self.is_read = self.has_inputs = self.is_hollow = False
        self.cleared_at: Site | None = None
        self.functions: set[Site] = set()


class Ledger:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._updates = recorder, recorder.updates
        self._books: dict[Site, Book] = {}
        self._trainers: dict[Trainer, dict[str, Any]] = {}
        self._cleared: list[tuple[Delivery, Site | None, int]] = []
        self._reads = Patches()
        self._last_read = -1
        self._last_step = 0
        self._has_hooks = False
        for owner in (torch.optim.Optimizer, torch.nn.Module):
            wrap(owner, "zero_grad", self._zero_grad)
        wrap(torch.Tensor, "register_hook", self._hooked)

    def book_of(self, call: Call) -> Book:
        if call.site not in self._books:
            self._books[call.site] = Book(len(self._books))
        return self._books[call.site]

    def enter(self, call: Call) -> Book:
        book = self.book_of(call)
        book.calls, book.last = book.calls + 1, call.index
        if book.calls == 1:
            book.first = describe(call)
            book.is_hollow = not call.fed and all(math.prod(leaf.rank[0]) == 1 for leaf in call.loose if leaf.rank)
            book.has_inputs = any(not isinstance(leaf.tensor(), torch.nn.Parameter) for leaf in call.loose)
            book.cleared_for = [trainer.number for trainer in call.fed if len(trainer.deliveries) == 1]
        elif book.calls == 2:
            book.second = describe(call)
        book.feeds.update(trainer.number for trainer in call.fed)
        book.users |= book.feeds & {MANUAL}
        book.is_read |= MANUAL in book.feeds or self._updates.stepping is not None
        for trainer in call.fed:
            self._entry(trainer)
        return book

    def skimmed_backward(self, site: Site) -> int:
        """Returns the calls from there so far."""
        book = self._books[site]
        book.calls, book.last = book.calls + 1, self._updates.backwards
        return book.calls

    def skimmed_step(self, trainer: Trainer) -> None:
        for book in self._books.values():
            if book.last_used < book.last and trainer.number in book.users:
                book.steps, book.last_used = book.steps + 1, book.last

    def count_lost(self) -> int:
        return sum(book.lost for book in self._books.values())

    def after_coasting(self) -> None:
        self._last_step = self._updates.backwards

    def is_stalled(self) -> bool:
        """Whether a run that waits for a number of updates would wait in vain."""
        is_idle = self._updates.backwards - self._last_step > _MOST_WITHOUT_A_STEP and self._updates.made > 0
        return is_idle or any(
            book.lost > max(_MOST_LOST, book.calls // 3) and not book.is_read for book in self._books.values()
        )

    def spend(self, trainer: Trainer, site: Site) -> None:
        self._entry(trainer)["step_at"], self._last_step = site, self._updates.backwards
        for delivery in trainer.fresh:
            if book := self._books.get(delivery.site):
                book.steps += book.last_used < delivery.backward
                book.last_used = delivery.backward
                book.users.add(trainer.number)

    def _entry(self, trainer: Trainer) -> dict[str, Any]:
        return self._trainers.setdefault(trainer, {"clears": 0})

    def _zero_grad(self, real: Any, owner: Any, *args: Any, **kwargs: Any) -> Any:
        result = real(owner, *args, **kwargs)
        self._zeroed(owner)
        return result

    @guarded
    def _zeroed(self, owner: Any) -> None:
        if self._updates.knows(owner):
            self._entry(self._updates.trainer_of(owner))["clears"] += 1
        if Clock.hooked:
            self._note_cleared(here())

    def _note_cleared(self, site: Site | None) -> None:
        for trainer in self._trainers:
            if trainer.number != MANUAL and trainer.fresh:
                trainer.drop_cleared()
            self._cleared += [(delivery, site, trainer.number) for delivery in trainer.dropped]
            trainer.dropped = []

    def settle(self) -> None:
        """Before a backward call. Until then, the script could still read what the last one left in an input."""
        self._note_cleared(None)
        waiting = {each.site for trainer in self._trainers for each in trainer.fresh}
        # Of the optimizers that lose one gradient, that for which the way was cleared was meant to have it.
        self._cleared.sort(key=lambda each: each[2] in getattr(self._books.get(each[0].site), "cleared_for", ()))
        for delivery, site, _ in {each[0].backward: each for each in self._cleared}.values():
            book = self._books.get(delivery.site)
            if book and book.last_used < delivery.backward and delivery.site not in waiting:
                self._lose(book, delivery, site)
        self._cleared = []
        if len(self._trainers) > 2 * _MOST_OPTIMIZERS:  # a script may build one for every task
            live = self._updates.trainers()
            self._trainers = {
                trainer: entry
                for trainer, entry in self._trainers.items()
                if trainer.number < _MOST_OPTIMIZERS or trainer in live
            }
        self._watch_reads(any(book.lost and not book.is_read for book in self._books.values()))

    def _lose(self, book: Book, delivery: Delivery, site: Site | None) -> None:
        book.is_read |= self._last_read >= delivery.backward
        book.lost, book.cleared_at = book.lost + delivery.count, site or book.cleared_at
        book.spells += book.last_spell != self._last_step
        book.last_spell = self._last_step

    def _watch_reads(self, wanted: bool) -> None:
        """Only while a gradient seems to be lost: optimizers read `.grad` all the time."""
        if not wanted:
            self._reads.undo()
        elif not self._reads:
            plain: Any = torch.Tensor.grad

            def read(tensor: Any) -> Any:
                if is_foreign_to_torch(sys._getframe(1).f_code.co_filename):
                    self._last_read = self._updates.backwards - 1
                return plain.__get__(tensor)

            self._reads.set(torch.Tensor, "grad", property(read, plain.__set__, plain.__delete__))

    def _hooked(self, real: Any, *args: Any, **kwargs: Any) -> Any:
        self._has_hooks = True
        return real(*args, **kwargs)

    def describe(self) -> dict[str, Any]:
        modules = self._recorder.modules.live()
        self._has_hooks |= any(vars(module).get("_backward_hooks") for module in modules)
        names = (
            "first",
            "second",
            "cleared_for",
            "calls",
            "last",
            "steps",
            "lost",
            "spells",
            "is_read",
            "has_inputs",
            "is_hollow",
            "cleared_at",
        )
        losses = [
            {
                **{name: getattr(book, name) for name in names},
                "feeds": list(book.feeds),
                "users": list(book.users),
                "function_stacks": list(book.functions),
            }
            for book in self._books.values()
            if book.calls
        ]
        for trainer in self._updates.trainers():
            self._entry(trainer)
        optimizers = [
            {**entry, "number": trainer.number, "stack": trainer.site, "kind": trainer.kind, "steps": trainer.steps}
            for trainer, entry in self._trainers.items()
            if trainer.number != MANUAL
        ]
        return {"losses": losses, "optimizers": optimizers, "has_hooks": self._has_hooks}
