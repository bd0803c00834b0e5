"""Puts a reading into the user's words, and into edits that may express it. The judge says whether they do."""

from __future__ import annotations

from collections.abc import Callable

from autofix.flow.conflict import Conflict, Kind
from autofix.flow.evidence import NoEvidence
from autofix.model.edit import Option
from autofix.model.reading import Reading
from autofix.repair import (
    crossing,
    cut_graph,
    gradients,
    inplace,
    kept_graph,
    leaf_write,
    leak,
    needs_detach,
    non_leaf,
    refused_write,
    shared_graph,
    simple,
    unmarked,
    within,
)
from autofix.repair.code import Code
from autofix.repair.context import Context
from autofix.repair.head_start import head_start
from autofix.repair.operations.set_argument import needless_retains

__all__ = ["Code", "Context", "head_start", "needless_retains", "option_for"]

_FAMILIES: dict[Kind, Callable[[Context, Conflict, Reading], Option]] = {
    "write": lambda context, _, reading: inplace.option(context, reading),
    "shared": within.option,
    "crossing": crossing.option,
    "view-write": lambda context, *_: refused_write.view_option(context),
    "out-write": lambda context, *_: refused_write.out_option(context),
    "kept": lambda context, *_: kept_graph.option(context),
    "leaf-write": lambda context, _, reading: leaf_write.option(context, reading),
    "non-leaf": lambda context, _, reading: non_leaf.option(context, reading),
    "no-graph": lambda context, _, reading: cut_graph.option(context, reading),
    "unmarked": lambda context, *_: unmarked.option(context),
    "numpy": lambda context, _, reading: needs_detach.option(context, reading),
    "non-scalar": lambda context, _, reading: simple.non_scalar(context, reading),
    "unzeroed": lambda context, _, reading: gradients.unzeroed(context, reading),
    "dead": lambda context, _, reading: gradients.dead(context, reading),
    "leak": leak.option,
    "twice": shared_graph.twice,
    "old-input": crossing.old_input,
}


def option_for(context: Context, conflict: Conflict, reading: Reading) -> Option:
    if conflict.kind == "unknown":
        return simple.unknown(context, conflict.missing)
    try:
        return _FAMILIES[conflict.kind](context, conflict, reading)
    except NoEvidence as missing:
        return simple.unknown(context, str(missing))
