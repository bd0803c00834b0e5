"""Moves statements that compute a value from parameters into the training loop."""

from __future__ import annotations

from collections.abc import Sequence

import libcst as cst

from autofix_transforms import edits, statements
from autofix_transforms.analysis import names, slices
from autofix_transforms.analysis.source import Declined, Source, Statement
from autofix_transforms.draws import Calls, keep_draws

Repeated = cst.For | cst.While | cst.FunctionDef


def move_into_loop(
    source: Source,
    hoisted: Sequence[cst.CSTNode],
    loop: Repeated,
    uses: Sequence[cst.CSTNode],
    entry: cst.CSTNode,
    draws: Calls = None,
) -> edits.Rewrite:
    """`uses` lie in the loop. `entry` is the loop itself, or the call that leads to it. `draws` stay behind."""
    block = source.common_block(*hoisted, entry)
    earlier = _ahead_of(source, entry, block)
    made = {statement for statement in earlier if any(source.contains(statement, each) for each in hoisted)}
    if not all(any(source.contains(statement, each) for statement in made) for each in hoisted):
        return Declined("it is not computed ahead of the loop")
    chain = slices.with_starting_values(source, _with_aliases(source, made, earlier, loop, uses), earlier)
    drawn = keep_draws(source, chain, draws)
    if isinstance(drawn, Declined):
        return drawn
    outputs = {name for statement in chain for name in names.writes(source, statement)}
    first_use = _first_use(source, loop, uses, outputs)
    if first_use is None:
        return Declined("the loop does not use it")
    elsewhere = source.scope(first_use) is not source.scope(chain[0])
    staying = set(chain) if elsewhere else slices.still_needed(source, chain, earlier)
    lines = [line for each in chain for line in statements.lift(source, each, drawn.uses, comments=each not in staying)]
    if elsewhere:
        lines += statements.written(*_hand_over(source, entry, source.scope(first_use), outputs))
    return edits.together(
        [
            drawn.leave_behind(source, chain, staying),
            statements.insert_before(source, first_use, lines),
        ]
    )


def _ahead_of(source: Source, entry: cst.CSTNode, outermost: cst.CSTNode) -> list[Statement]:
    """The statements that stand before the entry in each block around it, out to the given one."""
    around = [
        each for each in source.ancestry(entry) if isinstance(each, Statement) and source.contains(outermost, each)
    ]
    return [
        other for each in reversed(around) for other in source.siblings(each) if source.end(other) <= source.start(each)
    ]


def _with_aliases(
    source: Source, made: set[Statement], earlier: list[Statement], loop: cst.CSTNode, uses: Sequence[cst.CSTNode]
) -> set[Statement]:
    """Add the assignments that only pass the value on to the loop: `weights = {"a": a}` or `prior = Normal(a, b)`."""
    chosen, passed = set(made), set[str]()
    receivers = {names.dotted(names.root(use)) for use in uses if isinstance(use, cst.Call)}
    for statement in earlier:
        wraps = not names.binds(source, statement).isdisjoint(receivers) and not names.random_draws(source, statement)
        passes_on = (
            isinstance(statement, cst.Assign)
            and (wraps or not source.find(statement, cst.Call))
            and names.reads(source, statement) & passed
            and names.touches(names.reads(source, loop), names.binds(source, statement))
        )
        if statement in made or passes_on:
            chosen.add(statement)
            passed |= names.writes(source, statement)
    return chosen


def _first_use(source: Source, loop: Repeated, uses: Sequence[cst.CSTNode], outputs: set[str]) -> Statement | None:
    using = {source.member(loop.body, use) for use in uses}
    body = source.body(loop.body)
    return next((each for each in body if each in using or names.touches(names.reads(source, each), outputs)), None)


def _hand_over(source: Source, call: cst.CSTNode, function: cst.CSTNode, outputs: set[str]) -> list[str]:
    """Assignments to the parameters under which the loop's function receives the values."""
    if not isinstance(call, cst.Call):
        return []
    parameters = [name for name in names.parameters(function) if name != "self"]
    pairs = [
        (arg.keyword.value if arg.keyword else parameter, names.dotted(arg.value))
        for parameter, arg in zip(parameters, call.args, strict=False)
    ]
    return [f"{parameter} = {given}" for parameter, given in pairs if given in outputs and parameter != given]
