"""Puts a reading into the user's words, and into edits that may express it. The judge says whether they do."""

from __future__ import annotations

from collections.abc import Callable

from autofix.flow.conflict import Conflict, Kind
from autofix.flow.evidence import NoEvidence
from autofix.model.edit import Option
from autofix.model.reading import Reading
from autofix.repair import (
    checkpoints,
    clipping,
    crossing,
    cut_graph,
    dead_optimizer,
    hidden_write,
    inplace,
    kept_graph,
    leaf_write,
    leak,
    lost_gradient,
    misuse,
    needs_detach,
    non_leaf,
    none_grad,
    not_finite,
    refused_tensor,
    refused_write,
    scaling,
    shared_graph,
    silent_cut,
    simple,
    unmarked,
    untrained,
    unused_input,
    unzeroed,
    within,
)
from autofix.repair.code import Code
from autofix.repair.context import Context
from autofix.repair.head_start import head_start
from autofix.repair.operations.set_argument import needless_retains

__all__ = ["Code", "Context", "head_start", "needless_retains", "option_for"]

_FAMILIES: dict[Kind, Callable[[Context, Conflict, Reading], Option]] = {
    "shared": within.option,
    "crossing": crossing.option,
    "view-write": lambda context, *_: refused_write.view_option(context),
    "out-write": lambda context, *_: refused_write.out_option(context),
    "kept": lambda context, *_: kept_graph.option(context),
    "unmarked": lambda context, *_: unmarked.option(context),
    "leak": leak.option,
    "twice": shared_graph.twice,
    "old-input": crossing.old_input,
}
_BY_READING: dict[Kind, Callable[[Context, Reading], Option]] = {
    "write": inplace.option,
    "write-in-transform": inplace.in_transform,
    "leaf-write": leaf_write.option,
    "non-leaf": non_leaf.option,
    "no-graph": cut_graph.option,
    "numpy": needs_detach.option,
    "non-scalar": simple.non_scalar,
    "unzeroed": unzeroed.option,
    "dead": dead_optimizer.dead,
    "unfed": dead_optimizer.unfed,
    "lost": lost_gradient.lost,
    "no-step": lost_gradient.no_step,
    "idle-clip": clipping.idle,
    "scaled": scaling.scaled,
    "unstepped": untrained.unstepped,
    "unregistered": untrained.unregistered,
    "replaced": untrained.replaced,
    "blind": checkpoints.blind,
    "reentrant": checkpoints.reentrant,
    "ready-twice": checkpoints.reentrant,
    "unreduced": checkpoints.unreduced,
    "starved": silent_cut.option,
    "constant-term": silent_cut.option,
    "sampled": silent_cut.option,
    "constant-derivative": silent_cut.option,
    "flat": silent_cut.flat,
    "flat-draw": silent_cut.flat_draw,
    "left-over": leak.left_over,
    "unused-input": unused_input.option,
    "none-grad": none_grad.option,
    "inference": refused_tensor.inference,
    "deepcopy": refused_tensor.attached_copy,
    "not-finite": not_finite.option,
    "slope": misuse.wrong_backward,
    "misuse": misuse.option,
}


def option_for(context: Context, conflict: Conflict, reading: Reading) -> Option:
    if reading.meaning == "meant" and context.fault.symptom == "overwritten":
        return hidden_write.as_meant(context, option_for(context, conflict, conflict.readings[0]))
    if conflict.kind == "unknown":
        return simple.unknown(context, conflict.missing)
    try:
        if conflict.kind in _FAMILIES:
            option = _FAMILIES[conflict.kind](context, conflict, reading)
        else:
            option = _BY_READING[conflict.kind](context, reading)
    except NoEvidence as missing:
        return simple.unknown(context, str(missing))
    return hidden_write.reworded(option) if context.run.is_exposed and context.fault.message else option
