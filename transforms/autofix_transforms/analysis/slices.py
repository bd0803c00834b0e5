"""Follows values between the statements of one scope."""

from __future__ import annotations

from collections.abc import Collection, Iterable

import libcst as cst

from autofix_transforms.analysis import names
from autofix_transforms.analysis.source import Source, Statement


def definitions(source: Source, name: str, use: cst.CSTNode) -> list[Statement]:
    """The statements whose value of a name can reach a use of it, latest first."""
    scope, start = source.scope(use), source.start(use)
    own = source.statement(use)
    loops: list[Statement] = [loop for loop in source.loops(use) if name in map(names.dotted, names.targets(loop))]
    if loops:
        return loops[:1]
    writers = [
        statement
        for statement in source.simple_statements(scope)
        if names.touches([name], names.writes(source, statement))
    ]
    found: list[Statement] = []
    for statement in reversed([writer for writer in writers if source.start(writer) < start and writer is not own]):
        found.append(statement)
        replaces = isinstance(statement, cst.Assign) and name in names.binds(source, statement)
        if replaces and source.contains(source.block(statement), use):
            break
    # A loop brings later statements round, unless the name is set afresh inside it first.
    for loop in source.loops(use):
        if not (found and source.contains(loop, found[-1]) and isinstance(found[-1], cst.Assign)):
            found += [writer for writer in writers if source.contains(loop, writer) and writer not in found]
    return found


def feeding(source: Source, node: cst.CSTNode) -> list[Statement]:
    """Every statement of the scope that the code's value can depend on."""
    found: list[Statement] = []
    pending = [node]
    while pending:
        current = pending.pop()
        for load in names.loads(source, current.iter if isinstance(current, cst.For) else current):
            fresh = [
                definition
                for definition in definitions(source, names.dotted(load) or "", load)
                if definition not in found
            ]
            found += fresh
            pending += fresh
    return found


def ahead_of(source: Source, point: cst.CSTNode, opened: Iterable[cst.CSTNode] = ()) -> list[Statement]:
    """The statements of its scope that stand before a point. Blocks around it or around `opened` are taken apart."""
    around = {outer for node in (point, *opened) for outer in source.ancestry(node)}
    scope, found = source.scope(point), list[Statement]()

    def collect(node: cst.CSTNode) -> None:
        for child in source.children(node):
            if source.start(child) >= source.start(point) or isinstance(child, (cst.FunctionDef, cst.ClassDef)):
                continue
            if isinstance(child, cst.BaseSmallStatement) or (child not in around and child in whole(child)):
                found.append(child)  # type: ignore[arg-type]
            elif not isinstance(child, cst.BaseExpression):
                collect(child)

    def whole(node: cst.CSTNode) -> list[Statement]:
        return source.siblings(node) if isinstance(node, cst.BaseCompoundStatement) else []

    collect(scope)
    return found


def with_starting_values(source: Source, chain: Iterable[Statement], earlier: list[Statement]) -> list[Statement]:
    """The chain, and the earlier statements without which running it again would build on its own last result."""
    chosen, needed = set(chain), set[str]()
    for statement in reversed(earlier):
        if statement in chosen or names.writes(source, statement) & needed:
            chosen.add(statement)
            read = names.reads(source, statement)
            needed -= names.binds(source, statement) - read
            simple = source.simple_statements(statement)
            builds = {name for part in simple for name in names.writes(source, part) & names.reads(source, part)}
            needed |= builds - _set_first(source, simple)
    return [statement for statement in earlier if statement in chosen]


def _set_first(source: Source, statements: list[cst.BaseSmallStatement]) -> set[str]:
    """The names that these statements assign before they read them."""
    assigned, read = set[str](), set[str]()
    for statement in statements:
        read |= names.reads(source, statement) - assigned
        assigned |= names.binds(source, statement) - read
    return assigned


def is_carried(source: Source, name: str, loop: cst.For | cst.While) -> bool:
    """Whether an iteration reads the value that the one before left in the name."""
    set_in: list[cst.CSTNode] = []
    for statement in source.simple_statements(loop.body):
        looped = (loop for loop in source.loops(statement) if name in map(names.dotted, names.targets(loop)))
        is_fresh = any(source.contains(block, statement) for block in set_in) or any(
            source.contains(loop, each) for each in looped
        )
        if not is_fresh and names.touches(names.reads(source, statement), [name]):
            return True
        if name in names.binds(source, statement):
            set_in.append(source.block(statement))
    return False


def still_needed(
    source: Source, chain: list[Statement], others: Iterable[Statement], known: Collection[Statement] = ()
) -> set[Statement]:
    """The part of a chain that must also stay where it is, because other statements there read it."""
    staying: set[Statement] = set()
    read = set[str]()
    for statement in sorted({*chain, *others}, key=source.start, reverse=True):
        if statement not in chain or statement in known or names.touches(read, names.writes(source, statement)):
            staying.add(statement)
            read |= names.reads(source, statement)
    return staying & set(chain)
