"""Runs some statements again at a later point: moved there, or copied where their first result is needed too."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import libcst as cst

from autofix_transforms import edits, statements
from autofix_transforms.analysis import forms, names
from autofix_transforms.analysis.source import Declined, Source, Statement
from autofix_transforms.draws import Calls, keep_draws


def recompute(
    source: Source,
    chain: Sequence[Statement],
    staying: Collection[Statement],
    point: Statement,
    after: bool,
    draws: Calls,
) -> edits.Rewrite:
    """`draws` are calls that stay behind, so that their random numbers are drawn as often as before."""
    drawn = edits.refusal(source, chain) or keep_draws(source, chain, draws)
    if isinstance(drawn, Declined):
        return drawn
    lines = [
        line
        for statement in chain
        for line in statements.lift(source, statement, drawn.uses, comments=statement not in staying)
    ]
    insert = statements.insert_after if after else statements.insert_before
    return edits.together([drawn.leave_behind(source, chain, set(staying)), insert(source, point, lines)])


def respelled(source: Source, expression: cst.CSTNode, changes: Sequence[edits.Edit]) -> str:
    start, end = source.outer(expression)
    text = source.text[start:end]
    for edit in sorted(changes, key=lambda change: change.start, reverse=True):
        if start <= edit.start and edit.end <= end:
            text = text[: edit.start - start] + edit.text + text[edit.end - start :]
    return text


def loop_over(source: Source, loop: cst.For, variable: str, sequences: dict[str, str]) -> edits.Rewrite:
    """Give the loop these variables, each with its sequence, in place of one that it has."""
    entry = looped_entry(loop, variable)
    if entry is None or not sequences:
        return Declined("the loop does not simply go through lists side by side")
    target, sequence = entry
    lists = ", ".join(sequences.values())
    lists = f"zip({lists})" if sequence is loop.iter and len(sequences) > 1 else lists
    return [*edits.replace(source, target, ", ".join(sequences)), *edits.replace(source, sequence, lists)]


def looped_entry(loop: cst.For, variable: str) -> tuple[cst.BaseExpression, cst.BaseExpression] | None:
    """One of the loop's variables, and the sequence that it comes from."""
    if names.dotted(loop.target) == variable:
        return loop.target, loop.iter
    sequences = forms.operands(loop.iter) if names.dotted(getattr(loop.iter, "func", None)) == "zip" else []
    targets = [element.value for element in getattr(loop.target, "elements", ())]
    pairs = zip(targets, sequences, strict=True) if len(targets) == len(sequences) else ()
    return next((pair for pair in pairs if names.dotted(pair[0]) == variable), None)


def drop_variable(source: Source, name: str, filling: Statement, reader: cst.CSTNode) -> edits.Rewrite:
    """Remove a list that one statement fills and one expression read, which no longer does."""
    scope = source.scope(filling)
    loads = [load for load in names.loads(source, scope) if names.touches([names.dotted(load) or ""], [name])]
    starts = [statement for statement in source.simple_statements(scope) if name in names.binds(source, statement)]
    is_read = any(not (source.contains(filling, load) or source.contains(reader, load)) for load in loads)
    if is_read or "." in name or not forms.is_bare(filling) or len(starts) != 1:
        return Declined("the list is still needed")
    (start,) = starts
    if len(names.targets(start)) == 1:
        return statements.remove(source, [start, filling])
    pairs = [(target, forms.given_to(start, target)) for target in names.targets(start) if names.dotted(target) != name]
    if not all(value for _, value in pairs):
        return Declined("the list is made together with other values")
    left, right = (", ".join(source.code(part) for part in side if part) for side in zip(*pairs, strict=True))
    return [*edits.replace(source, start, f"{left} = {right}"), *statements.remove(source, [filling])]
