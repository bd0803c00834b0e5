"""`for w, g in zip(ws, gs): w -= g` becomes `ws = [w - g for w, g in zip(ws, gs)]`."""

from __future__ import annotations

import libcst as cst

from autofix_transforms import edits, statements
from autofix_transforms.analysis import names
from autofix_transforms.analysis.source import Declined, Source
from autofix_transforms.out_of_place import binds_tighter
from autofix_transforms.recompute import looped_entry


def rebuild_list(source: Source, write: cst.CSTNode, loop: cst.For) -> edits.Rewrite:
    if not isinstance(write, cst.AugAssign) or source.body(loop.body) != [write] or loop.orelse:
        return Declined("the loop does more than update each entry")
    _, entries = looped_entry(loop, names.dotted(write.target) or "") or (None, None)
    if not isinstance(entries, cst.Name):
        return Declined("the entries do not come from a local list")
    if source.find(loop, cst.Comment) or "\n" in source.code(loop.iter) + source.code(write):
        return Declined("the loop does not fit on one line")
    symbol = source.code(write.operator).strip().removesuffix("=")
    value = source.code(write.value)
    value = value if binds_tighter(source, write.value, symbol) or write.value.lpar else f"({value})"
    header = f"for {source.code(loop.target)} in {source.code(loop.iter)}"
    line = f"{entries.value} = [{source.code(write.target)} {symbol} {value} {header}]"
    return statements.substitute(source, [loop], [*statements.comments_above(source, loop), *statements.written(line)])
