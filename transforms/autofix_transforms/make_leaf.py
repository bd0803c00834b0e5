"""Makes a computed starting value a tensor that is trained in its own right."""

from __future__ import annotations

import libcst as cst

from autofix_transforms import edits, statements
from autofix_transforms.analysis import names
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


def flag_last(source: Source, value: cst.CSTNode) -> edits.Rewrite:
    """`randn(3, requires_grad=True) * 2` becomes `(randn(3) * 2).requires_grad_()`."""
    flagged = [(call, flag) for call in source.find(value, cst.Call) if (flag := names.keyword(call, "requires_grad"))]
    if len(flagged) != 1 or flagged[0][0] is value or names.dotted(flagged[0][1].value) != "True":
        return Declined("it does not make its own leaf")
    return [*edits.remove_argument(source, *flagged[0]), *edits.append(source, value, ".requires_grad_()")]
