"""Differentiates by a whole tensor, and takes the views of its gradient that were taken of the tensor."""

from __future__ import annotations

from collections.abc import Sequence

import libcst as cst

from autofix_transforms import edits, statements
from autofix_transforms.analysis import forms, names
from autofix_transforms.analysis.source import Declined, Source


def inputs_of(call: cst.CSTNode) -> cst.BaseExpression | None:
    if not isinstance(call, cst.Call):
        return None
    given = names.keyword(call, "inputs")
    return given.value if given else next(iter(forms.operands(call)[1:]), None)


def differentiate_base(source: Source, call: cst.CSTNode, base: str, views: Sequence[str]) -> edits.Rewrite:
    """Each of `views` is the code that follows the base, such as `[:, 0]`."""
    inputs, statement, outer = inputs_of(call), source.statement(call), source.parent(call)
    if inputs is None or statement is None:
        return Declined("the call does not name its inputs")
    rebased = edits.replace(source, inputs, base)
    if len(views) == 1 and isinstance(outer, cst.Subscript):
        return [*rebased, *edits.append(source, outer, views[0])]
    slope, (start, end) = names.fresh_name(source, "slope"), source.outer(call)
    text = source.text[start : rebased[0].start] + base + source.text[rebased[0].end : end]
    pieces = ", ".join(slope + view for view in views) + "," * (len(views) == 1)
    return edits.together(
        [
            statements.insert_before(source, statement, statements.written(*f"{slope} = {text}[0]".splitlines())),
            [edits.Edit(start, end, pieces if isinstance(outer, cst.Assign) else f"({pieces})")],
        ]
    )
