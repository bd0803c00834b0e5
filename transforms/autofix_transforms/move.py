"""Moves a step or another write, with the statements that belong to it, behind a later backward call."""

from __future__ import annotations

from collections.abc import Sequence

import libcst as cst

from autofix_transforms import edits, statements
from autofix_transforms.analysis import names
from autofix_transforms.analysis.source import Declined, Source, Statement


def move_behind(source: Source, moved: Sequence[Statement], anchor: Statement) -> edits.Rewrite:
    """`moved` stand before `anchor`, in its block or under `if` statements there. They keep those conditions."""
    block = source.block(anchor)
    crossed = [
        other_statement
        for other_statement in source.simple_statements(block)
        if source.start(moved[0]) < source.start(other_statement) < source.end(anchor)
        and not any(source.contains(statement, other_statement) for statement in moved)
    ]
    results = {
        name
        for statement in moved
        for other_statement in source.simple_statements(statement)
        for name in names.binds(source, other_statement)
    }
    if reader := next((each for each in crossed if names.reads(source, each) & results), None):
        return Declined("needs a value that would move behind it", source.line(reader))
    lines: list[statements.Line] = []
    open_conditions: list[str] = []
    for statement in moved:
        conditions = _conditions(source, statement, block)
        if conditions is None:
            return Declined("the step is inside a loop or block that it cannot leave")
        if _is_repeated_scaler_update(source, statement, anchor):
            continue
        if conditions and conditions != open_conditions:
            lines += statements.written(f"if {' and '.join(conditions)}:")
        lifted, open_conditions = statements.lift(source, statement), conditions
        lines += statements.indented(source, lifted) if conditions else lifted
    return edits.together([statements.remove(source, moved), statements.insert_after(source, anchor, lines)])


def step_after_loop(source: Source, moved: Sequence[Statement], loop: cst.For) -> edits.Rewrite:
    if source.block(moved[0]) is not loop.body:
        return Declined("the step is under a condition inside the loop")
    header = f"for {source.code(loop.target)} in {source.code(loop.iter)}:"
    body = [line for statement in moved for line in statements.lift(source, statement)]
    lines = [*statements.written(*header.splitlines()), *statements.indented(source, body)]
    return edits.together([statements.remove(source, moved, tidy=False), statements.insert_after(source, loop, lines)])


def _conditions(source: Source, statement: Statement, block: cst.CSTNode) -> list[str] | None:
    found: list[cst.BaseExpression] = []
    while (inner := source.block(statement)) is not block:
        guard = source.parent(inner)
        if not isinstance(guard, cst.If) or guard not in source.siblings(guard) or "\n" in source.code(guard.test):
            return None
        found.insert(0, guard.test)
        statement = guard
    return [f"({source.code(test)})" if len(found) > 1 else source.code(test) for test in found]


def _is_repeated_scaler_update(source: Source, statement: Statement, anchor: Statement) -> bool:
    """A GradScaler must not change its scale between a backward call and its step: the last update serves both."""
    updates = names.calls(source, statement, "update")
    if not (isinstance(statement, cst.Expr) and updates and not updates[0].args):
        return False
    later = (sibling for sibling in source.siblings(anchor) if source.start(sibling) > source.start(anchor))
    return any(source.code(follower) == source.code(statement) for follower in later)
