"""Clears an optimizer's gradients once per update, at a point where none is still needed."""

from __future__ import annotations

import libcst as cst

from autofix_transforms import edits, statements
from autofix_transforms.analysis import names
from autofix_transforms.analysis.source import Declined, Source, Statement


def call_method(source: Source, scope: cst.CSTNode, method: str) -> edits.Rewrite:
    """A statement such as `optimizer.zero_grad` gets its missing brackets."""
    bare = [part.value for part in source.find(scope, cst.Expr) if names.last_name(part.value) == method]
    return edits.together(edits.append(source, each, "()") for each in bare)


def zero_before(source: Source, backward: Statement, optimizer: str) -> edits.Rewrite:
    return statements.insert_before(source, backward, statements.written(f"{optimizer}.zero_grad()"))


def zero_after(source: Source, step: Statement, optimizer: str) -> edits.Rewrite:
    return statements.insert_after(source, step, statements.written(f"{optimizer}.zero_grad()"))


def zero_by_hand(source: Source, loop: cst.CSTNode) -> edits.Rewrite:
    """For an update without an optimizer: clear each `x.grad` behind the last statement that reads it."""
    last: dict[str, Statement] = {}
    for statement in source.simple_statements(loop):
        for name in sorted(names.reads(source, statement)):
            parts = name.split(".")
            if "grad" in parts[1:]:
                last[".".join(parts[: parts.index("grad", 1) + 1])] = statement
    return edits.together(
        statements.insert_after(source, statement, statements.written(f"{name}.zero_()"))
        for name, statement in last.items()
    ) or Declined("no statement of the loop reads a gradient")
