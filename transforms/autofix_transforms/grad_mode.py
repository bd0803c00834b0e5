"""Lets autograd record code that a `with` block or a decorator runs without gradients."""

from __future__ import annotations

import libcst as cst

from autofix_transforms import edits, statements
from autofix_transforms.analysis.source import Declined, Source


def switches_around(source: Source, node: cst.CSTNode) -> list[cst.With | cst.Decorator]:
    """What may set the mode for this code in its own function, innermost first."""
    scope = source.scope(node)
    blocks = [outer for outer in source.ancestry(node) if isinstance(outer, cst.With) and source.scope(outer) is scope]
    return [*(block for block in blocks if source.contains(block.body, node)), *getattr(scope, "decorators", ())]


def remove_switch(source: Source, switch: cst.CSTNode) -> edits.Rewrite:
    if isinstance(switch, cst.Decorator):
        return statements.remove_decorator(source, switch)
    if not isinstance(switch, cst.With) or len(switch.items) > 1:
        return Declined("the block sets other things too")
    return statements.unwrap(source, switch)


def enable_grad(source: Source, switch: cst.CSTNode) -> edits.Rewrite:
    """For a function that is called without gradients from further out."""
    function = source.scope(switch)
    if not isinstance(function, cst.FunctionDef):
        return Declined("it is not in a function")
    torch, importing = statements.torch_name(source)
    start = source.line_starts[source.line(function.name) - 1]
    indent, ending = source.text[start:].partition("def")[0].removesuffix("async "), source.module.default_newline
    return [*importing, edits.Edit(start, start, f"{indent}@{torch}.enable_grad(){ending}")]
