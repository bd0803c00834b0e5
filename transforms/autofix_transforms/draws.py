"""Keeps random draws where they are when the statement around them moves."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import libcst as cst

from autofix_transforms import edits, statements
from autofix_transforms.analysis import names
from autofix_transforms.analysis.source import Declined, Source, Statement

Calls = Mapping[cst.CSTNode, str]
"""The calls that a run has shown to draw random numbers or to make a leaf, each with a name for its result."""


@dataclass(frozen=True)
class Draws:
    uses: list[edits.Edit]
    """Edits that put a new name in place of each draw."""
    assignments: dict[Statement, list[str]]
    """By statement, the lines that give those names their draw."""

    def leave_behind(self, source: Source, chain: Sequence[Statement], staying: set[Statement]) -> edits.Rewrite:
        """Take the chain out of its old place, but for the draws and the statements that must stay."""
        rewrites: list[edits.Rewrite] = [
            statements.remove(
                source,
                [statement for statement in chain if statement not in staying and statement not in self.assignments],
            )
        ]
        for statement, assignments in self.assignments.items():
            kept = statements.lift(source, statement, self.uses) if statement in staying else []
            rewrites.append(statements.substitute(source, [statement], [*statements.written(*assignments), *kept]))
        return edits.together(rewrites)


def keep_draws(source: Source, chain: Sequence[Statement], calls: Calls, prefix: str = "") -> Draws | Declined:
    draws = Draws([], {})
    computed = {name for statement in chain for name in names.writes(source, statement)}
    for statement in chain:
        for draw in (call for call in calls if source.contains(statement, call)):
            depends = names.touches(names.reads(source, draw), computed)
            if depends or source.statement(draw) is not statement or "\n" in source.code(draw):
                return Declined("draws random numbers, which would be drawn anew every time", source.line(draw))
            name = prefix + names.fresh_name(
                source, f"{calls[draw]}{len(draws.uses) + 1}" if draws.uses else calls[draw]
            )
            draws.uses.extend(edits.replace(source, draw, name))
            draws.assignments.setdefault(statement, []).append(f"{name} = {source.code(draw)}")
    return draws
