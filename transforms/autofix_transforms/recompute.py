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
    lines = [line for one in chain for line in statements.lift(source, one, drawn.uses, comments=one not in staying)]
    insert = statements.insert_after if after else statements.insert_before
    return edits.together([drawn.leave_behind(source, chain, set(staying)), insert(source, point, lines)])


def respelled(source: Source, expression: cst.CSTNode, changes: Sequence[edits.Edit]) -> str:
    start, end = source.outer(expression)
    text = source.text[start:end]
    for edit in sorted(changes, key=lambda change: change.start, reverse=True):
        if start <= edit.start and edit.end <= end:
            text = text[: edit.start - start] + edit.text + text[edit.end - start :]
    return text


def also_loop_over(source: Source, loop: cst.For, sequences: dict[str, str]) -> edits.Rewrite:
    """Give the loop more variables, each with its sequence."""
    variables, lists = ("".join(f", {text}" for text in texts) for texts in (sequences, sequences.values()))
    if not sequences:
        return []
    if isinstance(loop.target, cst.Name):
        start, end = source.outer(loop.iter)
        closing = source.end(loop.target)
        return [
            edits.Edit(closing, closing, variables),
            edits.Edit(start, start, "zip("),
            edits.Edit(end, end, lists + ")"),
        ]
    entries = forms.operands(loop.iter) if names.dotted(getattr(loop.iter, "func", None)) == "zip" else []
    if not isinstance(loop.target, cst.Tuple) or len(entries) != len(loop.target.elements):
        return Declined("the loop does not simply go through lists side by side")
    last, given = source.outer(loop.target.elements[-1].value)[1], source.outer(entries[-1])[1]
    return [edits.Edit(last, last, variables), edits.Edit(given, given, lists)]


def drop_variable(source: Source, name: str, filling: Statement, reader: cst.CSTNode) -> edits.Rewrite:
    """Remove a list that one statement fills and one expression read, which no longer does."""
    scope = source.scope(filling)
    loads = [load for load in names.loads(source, scope) if names.touches([names.dotted(load) or ""], [name])]
    starts = [one for one in source.simple_statements(scope) if name in names.binds(source, one)]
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
