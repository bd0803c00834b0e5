"""What a run has learned by its end. Updates are measured before their step, so they never show the last one's work."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING, Any, Iterator, Mapping

import torch

from . import steady
from .leaves import Leaf
from .patching import wrap
from .sketch import sketch

if TYPE_CHECKING:
    from .recorder import Recorder

_MOST_SKETCHES = 500_000
"""Until there are this many, every update is written out. Then samples are."""
_MOST_FINISHED = 2000
_MOST_FILES = 8
_DEEPEST = 6


class _Holder:
    """Keeps tensors, but not their owner: a script's model is often gone by the time that it ends."""

    def __init__(self, prefix: str, table: Mapping[str, Any]) -> None:
        self.prefix, self.table = prefix, table
        self._first = {name: repr(sketch(tensor)) for name, tensor in table.items()}

    def changed(self) -> Iterator[list[Any]]:
        for name, tensor in list(self.table.items()):
            now = sketch(tensor)
            if now and repr(now) != self._first.get(name):
                yield [self.prefix and f"{self.prefix}.{name}", now]


class Learned:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._holders: dict[Any, _Holder] = {}
        self._loose: dict[Leaf, _Holder] = {}
        self._finished: list[list[Any]] = []
        self._saved: dict[str, list[Any]] = {}
        self._sketches = 0
        self._process = os.getpid()
        steady.twins.update(recorder.plan.twins)
        wrap(torch, "save", self._save)

    def after_backward(self, loose: list[Leaf]) -> None:
        self._follow_into_worker()
        holders = {}
        for key, prefix, table in self._tables():
            holders[key] = self._holders.pop(key) if key in self._holders else _Holder(prefix, table)
        for gone in self._holders.values() if len(self._finished) < _MOST_FINISHED else ():
            self._finished += gone.changed()
        self._holders = holders
        self._loose = {leaf: self._loose.get(leaf) or _Holder("", {"": leaf.tensor()}) for leaf in loose}
        self._sketches += 4 + len(loose) + sum(len(each.table) for each in holders.values() if not each.prefix)
        self._recorder.plan.follows_all = self._sketches < _MOST_SKETCHES

    def write(self) -> None:
        holders = (*self._holders.values(), *self._loose.values())
        tensors = [*self._finished, *(each for holder in holders for each in holder.changed())]
        saved = [[name, each] for name, sketches in self._saved.items() for each in sketches if each]
        self._recorder.facts.write("learned", {"tensors": tensors, "saved": saved})

    def _tables(self) -> Iterator[tuple[Any, str, Mapping[str, Any]]]:
        for module in self._recorder.modules.live():
            for table in filter(None, map(module.__dict__.get, ("_parameters", "_buffers"))):
                yield id(table), type(module).__name__, table
        for trainer in self._recorder.updates.trainers():
            tensors = {str(place): leaf.tensor() for place, leaf in enumerate(trainer.leaves)}
            yield (trainer, len(tensors)), "", tensors

    def _follow_into_worker(self) -> None:
        """A forked worker ends without Python's exit handlers."""
        if self._process != os.getpid() and "multiprocessing.util" in sys.modules:
            self._process = os.getpid()
            sys.modules["multiprocessing.util"].Finalize(None, self._recorder.finish, (None,), exitpriority=0)

    def _save(self, real: Any, *args: Any, **kwargs: Any) -> None:
        real(*args, **kwargs)
        file = args[1] if len(args) > 1 else kwargs.get("f")
        path = file if isinstance(file, (str, os.PathLike)) else getattr(file, "name", "")
        name = os.path.basename(str(path))
        self._saved.pop(name, None)
        self._saved[name] = list(map(sketch, _tensors_in(args[0] if args else kwargs.get("obj"))))
        if len(self._saved) > _MOST_FILES:
            del self._saved[next(iter(self._saved))]


def _tensors_in(value: Any, depth: int = 0) -> Iterator[Any]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, torch.nn.Module):
        yield from (*value.parameters(), *value.buffers())
    elif isinstance(value, (dict, list, tuple)) and depth < _DEEPEST:
        for each in value.values() if isinstance(value, dict) else value:
            yield from _tensors_in(each, depth + 1)
