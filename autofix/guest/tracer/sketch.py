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
    """The first rows come again at the end, so that any piece's weights are a slice."""
    generator = torch.Generator("cpu").manual_seed(1)
    drawn = torch.randn(_WIDTH, 2, generator=generator, dtype=torch.float64, device="cpu")
    return torch.cat([drawn, drawn[:_ROWS_AT_ONCE]]).to(device)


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
    size, is_on_host = flat.numel(), tensor.device.type == "cpu"
    whole = size - size % _WIDTH
    rest = (flat[whole:] if whole else flat).double()
    squares, projections = rest.dot(rest), rest @ directions[: size - whole]
    at_once = _WIDTH * (_ROWS_AT_ONCE if is_on_host else min(whole // _WIDTH // _PIECES + 1, _ROWS_AT_ONCE))
    for start in range(0, whole, at_once):
        rows = flat[start : min(whole, start + at_once)].double().view(-1, _WIDTH)
        first = (start // _WIDTH + 1) % _WIDTH
        weights = directions[first : first + rows.shape[0]]
        squares += rows.view(-1).dot(rows.view(-1))
        projections += (rows @ directions[:_WIDTH] * weights).sum(0)
    return [squares.item() ** 0.5, *projections.tolist()]
