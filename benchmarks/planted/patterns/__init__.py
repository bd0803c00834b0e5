"""Each pattern looks for a shape of syntax, and offers a fault at every place that has it."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from benchmarks.planted.faults import Fault
from benchmarks.planted.patterns import detaches, inplace, lasting_writes, loss, silent, stale, step_order
from benchmarks.planted.syntax import Program

PATTERNS: tuple[Callable[[Program], Iterator[Fault]], ...] = (
    inplace.flag,
    inplace.arithmetic,
    inplace.method,
    inplace.overwrite,
    inplace.masked_write,
    lasting_writes.lost_clone,
    lasting_writes.early_write,
    lasting_writes.buffer_write,
    lasting_writes.recorded_write,
    lasting_writes.data_write,
    step_order.step_between,
    step_order.forward_first,
    step_order.reused_forward,
    step_order.step_first,
    step_order.lost_retain,
    step_order.split_backward,
    detaches.lost_detach,
    detaches.lost_no_grad,
    stale.lost_reset,
    stale.hoist,
    stale.memoise,
    stale.move_to_init,
    loss.computed_start,
    loss.rewrap,
    loss.listed_terms,
    loss.unreduced,
    loss.live_numpy,
    silent.live_total,
    silent.lost_zero_grad,
    silent.late_zero_grad,
    silent.replaced_model,
)
