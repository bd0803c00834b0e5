"""Builds an optimizer after the statement that replaces its model."""

from __future__ import annotations

import libcst as cst

from autofix_transforms import edits, statements
from autofix_transforms.analysis import names, slices
from autofix_transforms.analysis.source import Source, Statement


def replacement(source: Source, built: Statement, training: cst.CSTNode | None) -> Statement | None:
    """The last statement before training that gives a new value to something the optimizer was built from."""
    siblings, until = source.siblings(built), source.start(training) if training else len(source.text)
    used = {name for each in [built, *_parameter_lists(source, built)] for name in names.reads(source, each)}
    between = [
        sibling for sibling in siblings if source.start(built) < source.start(sibling) and source.end(sibling) <= until
    ]
    return next(
        (statement for statement in reversed(between) if names.touches(_replaced(source, statement), used)), None
    )


def _replaced(source: Source, statement: Statement) -> set[str]:
    """The names that it gives a new value, whole or, as in `net[2] = ...`, in part."""
    assigned = (target for simple in source.simple_statements(statement) for target in names.targets(simple))
    return {name for each in assigned if (name := names.dotted(names.root(each)))}


def _parameter_lists(source: Source, built: Statement) -> list[Statement]:
    feeding = [statement for statement in slices.feeding(source, built) if statement in source.siblings(built)]
    return [statement for statement in feeding if names.calls(source, statement, "parameters", "named_parameters")]


def build_optimizer_later(source: Source, built: Statement, anchor: Statement) -> edits.Rewrite:
    moved = sorted([*_parameter_lists(source, built), built], key=source.start)
    made = names.binds(source, built)
    for each in source.siblings(built):  # schedulers and the like go with it
        if source.start(built) < source.start(each) < source.start(anchor) and names.touches(
            names.reads(source, each), made
        ):
            moved.append(each)
            made |= names.binds(source, each)
    return statements.move_after(source, moved, anchor)
