"""Makes runs of an unseeded or clock-seeded script draw the same numbers."""

from __future__ import annotations

import itertools
import os
import random
import sys
from typing import Any

import torch

from . import devices, still
from .facts import Facts
from .patching import wrap
from .sites import callers

_MOST_REPLAYED = 64
_counts = {"unseeded": 0, "seeded": -1}
_streams: dict[int, random.Random] = {}


def state() -> list[Any]:
    """What a snapshot must hold, for the seeds after it to be the same."""
    return [_counts, _stream()]


def _next(count: str) -> int:
    _counts[count] += 1
    return _counts[count]


def _stream() -> random.Random:
    if os.getpid() not in _streams:  # workers and ranks must differ from each other
        multiprocessing = sys.modules.get("multiprocessing")
        name = multiprocessing.current_process().name if multiprocessing else "MainProcess"
        _streams[os.getpid()] = random.Random(f"{os.environ.get('RANK')} {name}")
    return _streams[os.getpid()]


def install(earlier: list[Any], facts: Facts) -> None:
    """`earlier` holds the seeds that the main process chose in the first run, in order."""

    def seeded(real: Any, *args: Any, **kwargs: Any) -> Any:
        name = next((key for key in ("seed", "a") if key in kwargs), "")
        seed = args[0] if args else kwargs.pop(name, None)
        if seed is None:
            seed = _next("unseeded")
        elif type(seed) is int and not _is_called_from("torch.random", still.__name__):
            seed = _replay(seed, _next("seeded"), earlier, facts)
        return real(seed, *args[1:], **kwargs)

    random.seed(0)
    torch.manual_seed(0)
    wrap(random, "seed", seeded)
    _repeat_entropy()
    wrap(torch, "manual_seed", seeded)
    wrap(torch, "seed", lambda _: torch.manual_seed(_next("unseeded")).initial_seed())

    def follow(module: Any) -> None:
        """A device's own seeders would undo the replay."""
        for name in {"manual_seed", "manual_seed_all"} & vars(module).keys():
            wrap(module, name, seeded)
        for name in {"seed", "seed_all"} & vars(module).keys():
            wrap(module, name, lambda _: devices.seeder(module)(None))

    def registered(register: Any, name: str, module: Any) -> None:
        register(name, module)
        follow(module)

    for module in devices.modules():
        follow(module)
    if hasattr(torch, "_register_device_module"):
        wrap(torch, "_register_device_module", registered)
    if "numpy" in sys.modules:
        numpy_random = sys.modules["numpy"].random
        numpy_random.seed(0)
        wrap(numpy_random, "seed", seeded)
        wrap(numpy_random, "default_rng", seeded)


def _repeat_entropy() -> None:
    """`SystemRandom`, `Random()` and NumPy's unseeded generators, and so Gym's spaces, ask the system for a seed."""

    def entropy(real: Any, size: int) -> bytes:
        if _is_called_from("secrets"):  # a key or a token must stay unpredictable
            return real(size)  # type: ignore[no-any-return]
        return bytes(_stream().getrandbits(8) for _ in range(size))

    def seed(real: Any, generator: Any, a: Any = None, *args: Any, **kwargs: Any) -> None:
        is_fixed = a is not None or _is_called_from("tempfile")
        real(generator, a if is_fixed else _stream().getrandbits(64), *args, **kwargs)

    wrap(random, "_urandom", entropy)
    wrap(os, "urandom", lambda real, size: entropy(real, size) if _is_called_from("gym.utils.seeding") else real(size))
    wrap(random.Random, "seed", seed)


def _is_called_from(*modules: str) -> bool:
    return any(frame.f_globals.get("__name__") in modules for frame in itertools.islice(callers(sys._getframe()), 8))


def _replay(seed: int, call: int, earlier: list[Any], facts: Facts) -> int:
    # Workers and ranks pick seeds that differ on purpose.
    multiprocessing = sys.modules.get("multiprocessing")
    if call >= _MOST_REPLAYED or (multiprocessing and multiprocessing.parent_process()) or "RANK" in os.environ:
        return seed
    if call < len(earlier):
        seed = earlier[call]
    facts.write("seed", {"seed": seed})
    return seed
