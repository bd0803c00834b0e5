"""All that a snapshot holds, and what the run that takes it shares with those that resume."""

from __future__ import annotations

import ctypes
import inspect
import io
import os
import pickle
import random
import struct
import sys
import threading
import time
from types import FrameType
from typing import TYPE_CHECKING, Any, Callable, NoReturn

import torch

from .. import devices, seeds
from ..nodes import Clock
from ..patching import wrap
from ..sites import is_users, user_frames
from . import heap, memory
from .heap import Scope, Unsaveable
from .marks import Listener, Marks
from .restoring import Restorer
from .written import Printed, Written

if TYPE_CHECKING:
    from ..recorder import Recorder

DEPARTURE = 16
"""A run makes this many backward calls before it skips any."""
LOSS = struct.Struct("d")
_BYTES_PER_SECOND = 500e6
_COUNTERS = ("counts", "total", "last_time", "backwards")


class TooDear(Exception):
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


class Training(Listener):
    def __init__(self, recorder: Recorder, marks: Marks, facts: str) -> None:
        self._recorder, self._updates, self._marks = recorder, recorder.updates, marks
        self._printed, self._written = Printed(), Written(os.path.dirname(facts))
        self._environment = dict(os.environ)
        self._process, self._noted = os.getpid(), -1
        wrap(recorder.boundary, "run_backward", self._run_backward)
        if hasattr(torch, "compile"):
            wrap(torch, "compile", self._compile)
        marks.listener = self

    @property
    def backwards(self) -> int:
        return self._updates.backwards

    @property
    def _is_alone(self) -> bool:
        is_rank = torch.distributed.is_available() and torch.distributed.is_initialized()
        is_main = os.getpid() == self._process and threading.current_thread() is threading.main_thread()
        return is_main and not is_rank and not devices.is_capturing()

    def _compile(self, real: Any, *args: Any, **kwargs: Any) -> Any:
        self._marks.switch_off()
        return real(*args, **kwargs)

    def _run_backward(self, run: Any, *args: Any, **kwargs: Any) -> Any:
        root = next(iter(args[0] if args else kwargs["tensors"]), None)
        if self._marks.is_on and self._noted != self.backwards and os.getpid() == self._process:
            self._noted = self.backwards
            self._saw_loss(LOSS.pack(_figure(root)))
        return run(*args, **kwargs)

    def _saw_loss(self, loss: bytes) -> None:
        raise NotImplementedError

    def _birth_of(self, tensor: Any) -> int:
        return self._recorder.modules.birth_of(tensor)[0]

    def _settings(self) -> dict[str, Any]:
        """What a snapshot cannot put back."""
        return {
            "the working folder": os.getcwd(),
            "the environment": sorted(name for name, _ in os.environ.items() ^ self._environment.items()),
            "the devices in use": [module.__name__ for module in devices.in_use()],
            "the optimizers": self._updates.made,
            "a setting of torch": (
                *(torch.is_grad_enabled(), torch.is_autocast_enabled(), torch.is_anomaly_check_nan_enabled()),
                *(str(torch.get_default_dtype()), torch.are_deterministic_algorithms_enabled()),
            ),
        }

    def _save(self, frame: FrameType, folder: str, seconds: float, room: int) -> None:
        """Raises `TooDear` if it would take longer, or more bytes than there is room for."""
        began, frames = time.monotonic(), user_frames(frame)
        try:
            nodes, objects = heap.walk(_root(frames), self._birth_of, began + seconds)
        except TimeoutError:
            raise TooDear(2 * seconds) from None
        finally:
            _release(frames)
        paths, positions = self._written.state()
        size = sum(memory.size(node) for node in nodes if node.kind in memory.KINDS) + self._written.bytes_to_copy(
            paths
        )
        if size > room:
            raise Unsaveable("the temporary folder has too little room for a snapshot")
        if (needed := time.monotonic() - began + size / _BYTES_PER_SECOND) > seconds:
            raise TooDear(needed)
        tracer = Clock.now, {name: getattr(self._updates, name) for name in _COUNTERS}
        os.mkdir(folder)
        with io.BufferedWriter(io.FileIO(os.path.join(folder, "state"), "w")) as file:
            pickle.dump(
                (self._settings(), tracer, _device_chance(), self._printed.state(), paths, positions, nodes), file
            )
            for node, value in zip(nodes, objects):
                if node.kind in memory.KINDS:
                    memory.write(file, value)
        self._written.copy(paths, folder)

    def _load(self, frame: FrameType, folder: str, give_up: Callable[[str], NoReturn]) -> None:
        frames = user_frames(frame)
        with io.BufferedReader(io.FileIO(os.path.join(folder, "state"))) as file:
            settings, (clock, counters), chance, printed, paths, positions, nodes = pickle.load(file)
            for name, value in self._settings().items():
                if settings[name] != value:
                    raise Unsaveable(f"the skipped training changed {name}")
            self._set_tracer(clock, counters)
            Restorer(nodes, self._birth_of, give_up).restore(_root(frames), file)
        for each in frames if sys.version_info < (3, 13) else ():
            ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(each), ctypes.c_int(1))
        _release(frames)
        for optimizer in self._updates.optimizers().values():
            held = {id(tensor) for group in optimizer.param_groups for tensor in group["params"]}
            if any(id(leaf.tensor()) not in held for leaf in self._updates.trainer_of(optimizer).leaves):
                raise Unsaveable("the skipped training replaced a parameter")
        _set_device_chance(chance)
        self._written.put_back(paths, positions, folder)
        self._printed.catch_up(*printed)
        self._recorder.set_pace()

    def _set_tracer(self, clock: int, counters: dict[str, Any]) -> None:
        Clock.now = clock - 1
        Clock.tick()
        vars(self._updates).update(counters)
        for trainer in (self._updates.manual, *self._updates.trainers()):
            trainer.steps, trainer.deliveries = self._updates.counts.get(trainer.number, 0), []


def _figure(root: Any) -> float:
    try:
        return float(root.detach().sum()) if type(root) is torch.Tensor and not devices.is_capturing() else 0.0
    except (RuntimeError, TypeError):
        return 0.0


def _root(frames: list[FrameType]) -> Scope:
    modules = [vars(module) for module in list(sys.modules.values()) if issubclass(type(module), type(sys))]
    files = ((table, table.get("__file__")) for table in modules)
    # Resolving the paths of thousands of installed modules would be most of the first snapshot's time.
    tables = [table for table, file in files if type(file) is str and "-packages" not in file and is_users[file]]
    unique = {id(table): table for table in (*tables, *(frame.f_globals for frame in frames))}
    scopes = [Scope(f"module {table.get('__name__')}", table) for table in unique.values()]
    for depth, frame in enumerate(frames):
        if frame.f_locals is not frame.f_globals:
            scopes.append(Scope(f"frame {depth} {frame.f_code.co_name}", frame.f_locals))
    return Scope("", {**{scope.name: scope for scope in scopes}, "chance": Scope("chance", _generators())})


def _release(frames: list[FrameType]) -> None:
    """Before Python 3.13, a look at a function's variables leaves a copy that keeps their values alive."""
    for frame in frames:
        if frame.f_code.co_flags & inspect.CO_OPTIMIZED and type(frame.f_locals) is dict:
            frame.f_locals.clear()


def _generators() -> dict[str, Any]:
    found = {"python": vars(random)["_inst"], "torch": torch.default_generator, "seeds": seeds.state()}
    if "numpy.random" in sys.modules:
        found["numpy"] = sys.modules["numpy.random"].mtrand._rand
    return found


def _device_chance() -> list[list[bytes]]:
    """It also waits for every stream, so that what is saved is what has been computed."""
    states = []
    for module in devices.in_use():
        getattr(module, "synchronize", bool)()
        states.append([bytes(module.get_rng_state(index).tolist()) for index in range(module.device_count())])
    return states


def _set_device_chance(states: list[list[bytes]]) -> None:
    for module, own in zip(devices.in_use(), states):
        for index, state in enumerate(own):
            module.set_rng_state(torch.tensor(list(state), dtype=torch.uint8, device="cpu"), index)
