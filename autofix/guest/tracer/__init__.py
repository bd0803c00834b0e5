"""Runs inside the user's interpreter, follows a plan and writes facts. It judges nothing.

The sandbox loads this package by path, so it uses relative imports, the standard library and torch only,
in Python 3.8 syntax.
"""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .recorder import Recorder

_recorder: Recorder | None = None


def preload() -> None:
    """Pay for the slow imports once, before the server forks. No tensor operation may run here."""
    from . import recorder  # noqa: F401

    # Newer torch imports it when the first optimizer is made.
    with contextlib.suppress(Exception):
        import torch._dynamo  # noqa: F401


def install(plan: dict[str, Any], facts: str) -> None:
    global _recorder
    from .recorder import Recorder
    from .sites import is_users

    if _recorder is None:
        is_users.adopt(plan.get("packages", ()))
        if plan.get("device") == "cpu":
            _stand_in_for_gpu()
            # Compiled code would name the GPU past the replacements.
            plan = {**plan, "eager": True}
        _recorder = Recorder(plan, facts)


def pass_over(plan: dict[str, Any], scratch: str) -> None:
    """For a Python that is not traced, but must do the same in every run."""
    from . import facts, seeds

    if plan.get("device") == "cpu":
        _stand_in_for_gpu()
    seeds.install([], facts.Facts(scratch))


def _stand_in_for_gpu() -> None:
    from . import on_cpu

    preload()  # torch._dynamo indexes torch's functions as it is imported, and must find the originals
    on_cpu.install()


def finish(error: BaseException | None) -> None:
    if _recorder is not None:
        _recorder.finish(error)
