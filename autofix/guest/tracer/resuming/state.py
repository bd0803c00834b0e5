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
from typing import TYPE_CHECKING, Any, Callable

import torch
from torch.nn.modules import module

from .. import devices, seeds
from ..nodes import Clock
from ..patching import wrap
from ..plan import OPENING
from ..sites import is_users, user_frames
from . import heap, memory, streams
from .heap import NO_ROOM, Scope, Unsaveable
from .marks import Listener, Marks
from .restoring import Restorer
from .written import File, Written

if TYPE_CHECKING:
    from ..recorder import Recorder

DEPARTURE = OPENING
"""A run makes this many backward calls before it skips any, so it skips none that a whole run follows closely."""
LOSSES, PRINTED = "losses", "printed"
"""Files beside the snapshots."""
LOSS = struct.Struct("d")
_BYTES_PER_SECOND = 500e6
_STANDARD_LIBRARY = os.path.join(os.path.dirname(os.__file__), "")
_COUNTERS = ("counts", "total", "last_time", "backwards")


class TooDear(Exception):
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


class Training(Listener):
    def __init__(self, recorder: Recorder, marks: Marks, facts: str) -> None:
        self._recorder, self._updates, self._marks = recorder, recorder.updates, marks
        self._streams, self._written = streams.Streams(), Written(os.path.dirname(facts))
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
        if self._noted != self.backwards and os.getpid() == self._process:
            self._noted = self.backwards
            self._before_backward(args[0] if args else kwargs["tensors"])
        return run(*args, **kwargs)

    def _before_backward(self, roots: Any) -> None:
        raise NotImplementedError

    def _birth_of(self, tensor: Any) -> int:
        return self._recorder.modules.birth_of(tensor)[0]

    def _settings(self) -> dict[str, Any]:
        """What a snapshot cannot put back."""
        return {
            "the working folder": os.getcwd(),
            "the environment": sorted(name for name, _ in os.environ.items() ^ self._environment.items()),
            "the devices in use": [device.__name__ for device in devices.in_use()],
            "the optimizers": (self._updates.made, [len(trainer.leaves) for trainer in self._updates.trainers()]),
            "the saved-tensor hooks": len(self._recorder.hook_sites),
            "the place in standard input": self._streams.reads,
            "the hooks on all modules": _global_hooks(),
            "a setting of torch": (
                *(torch.is_grad_enabled(), torch.is_autocast_enabled(), torch.is_anomaly_check_nan_enabled()),
                *(str(torch.get_default_dtype()), torch.is_deterministic_algorithms_warn_only_enabled()),
                *(torch.get_num_threads(), torch.is_inference_mode_enabled()),
            ),
        }

    def _save(self, frame: FrameType, folder: str, seconds: float, room: int, claim: Callable[[int], None]) -> None:
        """Raises `TooDear` if it would take longer. `claim` is told the bytes before they are written."""
        began, frames = time.monotonic(), user_frames(frame)
        if any(user_frames(top) for thread, top in sys._current_frames().items() if thread != threading.get_ident()):
            raise Unsaveable("another thread is running the script's code")
        try:
            nodes, objects, size = heap.walk(_root(frames), self._birth_of, began + seconds, room)
        except TimeoutError:
            raise TooDear(2 * seconds) from None
        finally:
            _release(frames)
        memory.find_hosts(nodes, objects)
        printed, (paths, positions) = self._streams.printed(), self._written.state()
        size += sum(memory.size(node) for node in nodes if node.kind in memory.KINDS)
        total = size + sum(entry.size for entry in paths.values() if type(entry) is File)
        if total > room:
            raise Unsaveable(NO_ROOM)
        needed = time.monotonic() - began + (size + self._written.bytes_to_copy(paths)) / _BYTES_PER_SECOND
        if needed > seconds:
            raise TooDear(needed)
        claim(total)
        os.mkdir(folder)
        with io.BufferedWriter(io.FileIO(os.path.join(folder, "state"), "w")) as file:
            pickle.dump((self._settings(), self._tracer(), _device_chance(), printed, paths, positions, nodes), file)
            for node, value in zip(nodes, objects):
                if node.kind in memory.KINDS:
                    memory.write(file, value)
        self._written.copy(paths, folder)

    def _load(self, frame: FrameType, folder: str) -> None:
        frames = user_frames(frame)
        with io.BufferedReader(io.FileIO(os.path.join(folder, "state"))) as file:
            settings, tracer, chance, printed, paths, positions, nodes = pickle.load(file)
            for name, value in self._settings().items():
                if settings[name] != value:
                    raise Unsaveable(f"the skipped training changed {name}")
            self._set_tracer(*tracer)
            Restorer(nodes, self._birth_of, file).restore(_root(frames))
        for each in frames if sys.version_info < (3, 13) else ():
            ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(each), ctypes.c_int(1))
        _release(frames)
        for optimizer in self._updates.optimizers().values():
            held = {id(tensor) for group in optimizer.param_groups for tensor in group["params"]}
            if any(id(leaf.tensor()) not in held for leaf in self._updates.trainer_of(optimizer).leaves):
                raise Unsaveable("the skipped training replaced a parameter")
        _set_device_chance(chance)
        self._streams.catch_up(os.path.join(os.path.dirname(folder), PRINTED), printed)
        self._written.put_back(paths, positions, folder)
        streams.wind_on()
        self._recorder.set_pace()

    def _tracer(self) -> tuple[Any, ...]:
        """What the tracer keeps up to date even while it coasts."""
        trainers = [
            (trainer.step_times, [(leaf.updated, leaf.is_stepped) for leaf in trainer.leaves])
            for trainer in self._updates.trainers()
        ]
        return Clock.now, {name: getattr(self._updates, name) for name in _COUNTERS}, trainers

    def _set_tracer(self, clock: int, counters: dict[str, Any], trainers: list[Any]) -> None:
        Clock.now = clock - 1
        Clock.tick()
        vars(self._updates).update(counters)
        for trainer in (self._updates.manual, *self._updates.trainers()):
            trainer.steps, trainer.deliveries = self._updates.counts.get(trainer.number, 0), []
        for trainer, (step_times, leaves) in zip(self._updates.trainers(), trainers):
            trainer.step_times = step_times
            for leaf, (updated, is_stepped) in zip(trainer.leaves, leaves):
                leaf.updated, leaf.is_stepped = updated, is_stepped


def loss_of(roots: Any) -> bytes | None:
    """None where it cannot be read."""
    try:
        if devices.is_capturing():
            return None
        total = 0.0
        for root in roots:
            total += root.detach().sum().item() if root.dim() else root.item()
        return LOSS.pack(total)
    except Exception:
        return None


def _global_hooks() -> int:
    tables = (table for name, table in vars(module).items() if name.startswith("_global_") and isinstance(table, dict))
    return sum(not getattr(hook, "__module__", "").startswith("_autofix") for each in tables for hook in each.values())


def _root(frames: list[FrameType]) -> Scope:
    modules = [vars(each) for each in list(sys.modules.values()) if issubclass(type(each), type(sys))]
    files = ((table, table.get("__file__")) for table in modules)
    # Resolving the paths of thousands of installed modules would be most of the first snapshot's time.
    own = ((table, file) for table, file in files if type(file) is str and not file.startswith(_STANDARD_LIBRARY))
    tables = [table for table, file in own if "-packages" not in file and is_users[file]]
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
    for device in devices.in_use():
        getattr(device, "synchronize", bool)()
        states.append([bytes(device.get_rng_state(index).tolist()) for index in range(device.device_count())])
    return states


def _set_device_chance(states: list[list[bytes]]) -> None:
    for device, own in zip(devices.in_use(), states):
        for index, state in enumerate(own):
            device.set_rng_state(torch.tensor(list(state), dtype=torch.uint8, device="cpu"), index)
