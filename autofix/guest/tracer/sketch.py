"""Three numbers that stand for a tensor: its norm and two random projections.

Two tensors' projections differ by about the norm of their difference, so runs can be compared without storing
their gradients.
"""

from __future__ import annotations

import functools
from typing import Any

import torch

UNREADABLE = (RuntimeError, TypeError, ValueError)
"""What reading a lazy, meta, sharded or quantised tensor raises."""
_WIDTH = 4096
_ROWS_AT_ONCE = 256
_PIECES = 16
"""A copy of the whole tensor in float64 might not fit on its device."""


@functools.lru_cache(maxsize=None)
def _directions(device: Any) -> Any:
    generator = torch.Generator("cpu").manual_seed(1)
    return torch.randn(_WIDTH, 2, generator=generator, dtype=torch.float64, device="cpu").to(device)


def sketch(tensor: Any) -> list[float] | None:
    if tensor is None:
        return None
    try:
        return _sketch(tensor.detach())
    except UNREADABLE:
        return None


def _sketch(tensor: Any) -> list[float]:
    if tensor.layout != torch.strided:
        tensor = tensor.to_dense()
    if tensor.is_complex():
        tensor = torch.view_as_real(tensor.resolve_conj())
    if tensor.device.type == "mps":  # it has no float64, the one type that autocast leaves alone
        tensor = tensor.cpu()
    flat, directions = tensor.reshape(-1), _directions(tensor.device)
    whole = len(flat) - len(flat) % _WIDTH
    rest = flat[whole:].double()
    squares, projections = rest @ rest, rest @ directions[: len(rest)]
    at_once = _WIDTH * min(whole // _WIDTH // _PIECES + 1, _ROWS_AT_ONCE)
    for start in range(0, whole, at_once):
        rows = flat[start : min(whole, start + at_once)].double().view(-1, _WIDTH)
        weights = directions.roll(-(start // _WIDTH) - 1, 0)[: len(rows)]
        squares += rows.view(-1) @ rows.view(-1)
        projections += (rows @ directions * weights).sum(0)
    return [squares.item() ** 0.5, *projections.tolist()]
