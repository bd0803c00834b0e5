"""Makes a computed starting value a tensor that is trained in its own right."""

from __future__ import annotations

import libcst as cst

from autofix_transforms import edits, statements
from autofix_transforms.analysis.source import Declined, Source
from autofix_transforms.cut import suffix


def make_leaf(source: Source, value: cst.CSTNode, style: str) -> edits.Rewrite:
    ending = suffix(style) + ".requires_grad_()"
    if isinstance(value, cst.AugAssign):
        name = source.code(value.target)
        return statements.insert_after(source, value, statements.written(f"{name} = {name}{ending}"))
    if not isinstance(value, cst.BaseExpression):
        return Declined("the value is not a single expression")
    return edits.append(source, value, ending)
