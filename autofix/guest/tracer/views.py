"""Replaces `chunk`, `split` and `unbind` by slices, whose results autograd allows a write to."""

from __future__ import annotations

from typing import Any

import torch

from .facts import Facts
from .patching import wrap
from .sites import Site, here


def install(facts: Facts) -> None:
    seen: set[Site] = set()

    def sliced(real: Any, *args: Any, **kwargs: Any) -> Any:
        pieces = real(*args, **kwargs)
        whole: Any = args[0] if args else kwargs.get("input", kwargs.get("tensor"))
        if not (torch.is_grad_enabled() and whole.is_floating_point() and pieces):
            return pieces
        site = here()
        if site not in seen:
            seen.add(site)
            facts.write("split", {"site": site})
        if pieces[0].dim() < whole.dim():
            dim = kwargs.get("dim", args[1] if len(args) > 1 else 0)
            return tuple(whole.select(dim, index) for index in range(len(pieces)))
        dim, start, slices = kwargs.get("dim", args[2] if len(args) > 2 else 0), 0, []
        for piece in pieces:
            slices.append(whole.narrow(dim, start, piece.size(dim)))
            start += piece.size(dim)
        return tuple(slices)

    for owner in (torch, torch.Tensor):
        for name in ("chunk", "split", "unbind"):
            wrap(owner, name, sliced)
