"""`torch.cuda`, `torch.mps` and `torch.accelerator`: one GPU for each process, idle and empty."""

from __future__ import annotations

import collections
import contextlib
import time
from types import SimpleNamespace
from typing import Any

import torch

from ..sites import is_foreign_to_torch, is_users
from .places import Seen, choose_gpu, local_gpus
from .substitutes import answering, by_caller, replace_present

_NAME = "CPU in place of a GPU"
_MEMORY = 16 << 30
_CAPABILITY = (8, 0)
"""The first with bfloat16."""
_WITHOUT_EFFECT = """
    empty_cache init ipc_collect mark range_pop range_push reset_accumulated_memory_stats reset_max_memory_allocated
    reset_max_memory_cached reset_peak_memory_stats
    set_per_process_memory_fraction set_stream set_sync_debug_mode synchronize
""".split()  # noqa: SIM905
_ZERO = """
    current_allocated_memory driver_allocated_memory
    max_memory_allocated max_memory_cached max_memory_reserved memory_allocated memory_cached memory_reserved
    memory_usage utilization
""".split()  # noqa: SIM905


class _Scope(contextlib.ContextDecorator):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    def __enter__(self) -> Any:
        return self

    def __exit__(self, *_: object) -> None:
        pass


class _Finished(_Scope):
    """On the CPU, all work is done by the time that its call returns."""

    synchronize = wait = wait_event = wait_stream = answering(None)
    query = answering(True)


class Event(_Finished):
    def record(self, stream: Any = None) -> None:
        self._time = time.perf_counter()

    def elapsed_time(self, end_event: Event) -> float:
        return 1000 * (end_event._time - self._time)


class Stream(_Finished):
    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record()
        return event


def install() -> None:
    cuda: Any = torch.cuda
    others = tuple(getattr(torch, name) for name in ("mps", "accelerator") if hasattr(torch, name))
    replace_present((cuda, cuda.memory, cuda.random, cuda.nvtx, *others), _substitutes())
    presence = {
        "is_available": by_caller(is_foreign_to_torch, True, False),
        "device_count": by_caller(is_foreign_to_torch, local_gpus(), 0),
        "current_accelerator": by_caller(is_foreign_to_torch, torch.device("cuda"), None),
    }
    replace_present((cuda, getattr(torch, "accelerator", None)), presence)
    # Libraries are left with CUDA, which they would pass over for MPS.
    is_there = by_caller(is_users.__getitem__, True, False)
    mps = getattr(torch, "mps", None), getattr(torch.backends, "mps", None)
    replace_present(mps, {"is_available": is_there, "is_built": is_there})


def _substitutes() -> dict[str, Any]:
    major, minor = _CAPABILITY
    properties = SimpleNamespace(name=_NAME, major=major, minor=minor, total_memory=_MEMORY, multi_processor_count=1)
    answers: dict[str, Any] = {
        **dict.fromkeys(_WITHOUT_EFFECT),
        **dict.fromkeys(_ZERO, 0),
        **dict.fromkeys(("current_stream", "default_stream"), Stream()),
        **dict.fromkeys(("mem_get_info", "get_memory_info"), (_MEMORY, _MEMORY)),
        "recommended_max_memory": _MEMORY,
        "memory_stats": collections.defaultdict(int),
        "memory_summary": "",
        "get_device_name": _NAME,
        "get_device_capability": _CAPABILITY,
        "get_device_properties": properties,
        "is_bf16_supported": True,
        "is_current_stream_capturing": False,
    }
    return {
        **{name: answering(value) for name, value in answers.items()},
        **dict.fromkeys(("device", "device_index", "device_of", "range", "stream"), _Scope),
        **dict.fromkeys(("set_device", "set_device_idx", "set_device_index"), choose_gpu),
        **dict.fromkeys(("current_device", "current_device_idx", "current_device_index"), lambda: Seen.current),
        "Event": Event,
        "Stream": Stream,
        # The CPU's generator draws for both.
        "initial_seed": torch.initial_seed,
        "get_rng_state": lambda device=None: torch.get_rng_state(),
        "get_rng_state_all": lambda: [torch.get_rng_state()],
        "set_rng_state": _set_rng_state,
        "set_rng_state_all": lambda new_states: _set_rng_state(next(iter(new_states), ())),
    }


def _set_rng_state(new_state: Any, device: Any = None) -> None:
    """A state that a real GPU has saved means nothing to the CPU's generator."""
    if len(new_state) == len(torch.get_rng_state()):
        torch.set_rng_state(new_state)
