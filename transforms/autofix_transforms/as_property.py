"""Recomputes an attribute that `__init__` derived from parameters: as a property, or at the top of a method."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import libcst as cst

from autofix_transforms import edits, statements
from autofix_transforms.analysis import names, slices
from autofix_transforms.analysis.source import Declined, Source, Statement
from autofix_transforms.draws import Calls, Draws, keep_draws


@dataclass(frozen=True)
class _Chain:
    """Statements of a method, made ready to run in another."""

    statements: list[Statement]
    changes: list[edits.Edit]
    """Edits that make them read attributes in place of the method's locals."""
    leaving: edits.Rewrite


def stored_attribute(source: Source, statement: cst.CSTNode | None) -> tuple[str, cst.BaseExpression] | None:
    """The name and value of `self.name = value`, or of `self.register_buffer("name", value)`."""
    if isinstance(statement, cst.Assign) and len(found := names.targets(statement)) == 1:
        owner, _, name = (names.dotted(found[0]) or "").partition(".")
        return (name, statement.value) if owner == "self" and name.isidentifier() else None
    for call in names.calls(source, statement, "register_buffer") if isinstance(statement, cst.Expr) else []:
        if len(call.args) > 1 and isinstance(call.args[0].value, cst.SimpleString):
            return call.args[0].value.raw_value, call.args[1].value
    return None


def as_property(source: Source, derived: Sequence[cst.CSTNode], draws: Calls) -> edits.Rewrite:
    method, chain = source.scope(derived[0]), _prepare(source, derived, draws, may_stay=False)
    if isinstance(chain, Declined):
        return chain
    lines: list[statements.Line] = []
    for place, statement in enumerate(chain.statements):
        stored = stored_attribute(source, statement)
        if stored is None:
            if any(name.startswith("self.") for name in names.writes(source, statement)):
                return Declined("the attribute is not set by one plain assignment")
            continue
        name, value = stored
        local = [statement for statement in chain.statements[:place] if not stored_attribute(source, statement)]
        needed = slices.still_needed(source, local, [statement])
        body = [line for each in local if each in needed for line in statements.lift(source, each, chain.changes)]
        start, end = source.outer(value)
        returning = [edits.Edit(source.start(statement), start, "return "), edits.Edit(end, source.end(statement), "")]
        body += statements.lift(source, statement, [*chain.changes, *returning])
        lines += [*statements.written("", "@property", f"def {name}(self):"), *statements.indented(source, body)]
    if not lines or not isinstance(method, cst.FunctionDef):
        return Declined("it is not stored in an attribute")
    return edits.together([chain.leaving, statements.insert_after(source, method, lines)])


def into_method(source: Source, derived: Sequence[cst.CSTNode], use: cst.CSTNode, draws: Calls) -> edits.Rewrite:
    method, chain = source.scope(use), _prepare(source, derived, draws, may_stay=True)
    if isinstance(chain, Declined):
        return chain
    first = source.member(method.body, use) if isinstance(method, cst.FunctionDef) else None
    if first is None:
        return Declined("it is not used in a method")
    outputs = {name for statement in chain.statements for name in names.writes(source, statement)}
    first = next(
        sibling for sibling in source.siblings(first) if sibling is first or names.reads(source, sibling) & outputs
    )
    lines = [line for statement in chain.statements for line in statements.lift(source, statement, chain.changes)]
    return edits.together([chain.leaving, statements.insert_before(source, first, lines)])


def _prepare(source: Source, derived: Sequence[cst.CSTNode], draws: Calls, may_stay: bool) -> _Chain | Declined:
    method = source.scope(derived[0])
    if not isinstance(method, cst.FunctionDef) or names.parameters(method)[:1] != ["self"]:
        return Declined("it is not computed in a method")
    body = source.body(method.body)
    made = {member for each in derived if (member := source.member(method.body, each))}
    outputs = {name for statement in made for name in names.binds(source, statement)}
    made |= {
        statement
        for statement in body
        if (kept := stored_attribute(source, statement)) and names.dotted(kept[1]) in outputs
    }
    chain = slices.with_starting_values(source, made, body)
    drawn = keep_draws(source, chain, draws, prefix="self.")
    if isinstance(drawn, Declined):
        return drawn
    staying = slices.still_needed(source, chain, body)
    if not may_stay:
        staying = {each for each in staying if not stored_attribute(source, each)}
    changes, storing = _locals_as_attributes(source, method, chain, drawn)
    keeping = statements.insert_before(source, chain[0], statements.written(*storing)) if storing else []
    return _Chain(chain, [*drawn.uses, *changes], edits.together([keeping, drawn.leave_behind(source, chain, staying)]))


def _locals_as_attributes(
    source: Source, method: cst.FunctionDef, chain: list[Statement], drawn: Draws
) -> tuple[list[edits.Edit], list[str]]:
    """Edits that read the method's other locals from `self`, and the assignments that some of them need."""
    own = {name for statement in chain for name in names.binds(source, statement)}
    local = ({*names.parameters(method)} | names.binds(source, method.body)) - own - {"self"}
    homes = {}
    for statement in source.body(method.body):
        if (kept := stored_attribute(source, statement)) and statement not in chain:
            homes[names.dotted(kept[1])] = f"self.{kept[0]}"
    changes, storing = [], []
    for load in (load for statement in chain for load in names.loads(source, statement)):
        name, start = (names.dotted(load) or "").split(".")[0], source.start(load)
        if name in local and not any(use.start <= start < use.end for use in drawn.uses):
            if name not in homes:
                homes[name] = "self." + (f"_{name}" if f"self.{name}" in source.text else name)
                storing.append(f"{homes[name]} = {name}")
            changes.append(edits.Edit(start, start + len(name), homes[name]))
    return changes, storing
