"""Notes where a value leaves the graph. These calls make no node, so the node hook cannot see them."""

from __future__ import annotations

import sys
from typing import Any

import torch

from .facts import Facts
from .patching import wrap
from .sites import Site, here, is_users


def install(facts: Facts) -> None:
    seen: set[Site] = set()

    def note(value: Any, caller_depth: int) -> None:
        by_user = is_users[sys._getframe(caller_depth).f_code.co_filename]
        if by_user and _is_live(value) and here() not in seen:
            seen.add(here())
            facts.write("escape", {"site": here()})

    def noted(real: Any, *args: Any, **kwargs: Any) -> Any:
        note(args[0] if args else kwargs.get("data"), caller_depth=3)
        return real(*args, **kwargs)

    for name in ("item", "tolist", "detach", "__float__"):
        wrap(torch.Tensor, name, noted)
    for name in ("tensor", "as_tensor"):
        wrap(torch, name, noted)
    data: Any = torch.Tensor.data

    def read_data(tensor: Any) -> Any:
        note(tensor, caller_depth=2)
        return data.__get__(tensor)

    torch.Tensor.data = property(read_data, data.__set__)  # type: ignore[assignment]


def _is_live(value: Any) -> bool:
    if isinstance(value, (list, tuple)):
        return any(map(_is_live, value[:64]))
    return isinstance(value, torch.Tensor) and value.requires_grad
