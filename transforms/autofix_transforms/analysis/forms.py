"""What form a piece of code has, for callers that do not know the syntax tree."""

from __future__ import annotations

from typing import TypeAlias, TypeGuard

import libcst as cst

from autofix_transforms.analysis import names
from autofix_transforms.analysis.source import Source

Syntax: TypeAlias = cst.CSTNode
Loop: TypeAlias = cst.For | cst.While


def is_expression(node: Syntax | None) -> TypeGuard[cst.BaseExpression]:
    return isinstance(node, cst.BaseExpression)


def is_call(node: Syntax | None) -> TypeGuard[cst.Call]:
    return isinstance(node, cst.Call)


def is_item(node: Syntax | None) -> TypeGuard[cst.Subscript]:
    return isinstance(node, cst.Subscript)


def is_simple(node: Syntax | None) -> TypeGuard[cst.BaseSmallStatement]:
    return isinstance(node, cst.BaseSmallStatement)


def is_bare(node: Syntax | None) -> TypeGuard[cst.Expr]:
    """An expression that stands as a statement, so that its value is dropped."""
    return isinstance(node, cst.Expr)


def is_assignment(node: Syntax | None) -> TypeGuard[cst.Assign | cst.AnnAssign]:
    return isinstance(node, (cst.Assign, cst.AnnAssign))


def is_augmented(node: Syntax | None) -> TypeGuard[cst.AugAssign]:
    return isinstance(node, cst.AugAssign)


def is_return(node: Syntax | None) -> TypeGuard[cst.Return]:
    return isinstance(node, cst.Return)


def is_formatted(node: Syntax | None) -> bool:
    return isinstance(node, cst.FormattedStringExpression)


def is_if(node: Syntax | None) -> TypeGuard[cst.If]:
    return isinstance(node, cst.If)


def is_for(node: Syntax | None) -> TypeGuard[cst.For]:
    return isinstance(node, cst.For)


def is_function(node: Syntax | None) -> TypeGuard[cst.FunctionDef]:
    return isinstance(node, cst.FunctionDef)


def is_an_operand(source: Source, node: Syntax) -> bool:
    """Whether the code around it goes on to compute with its value."""
    return isinstance(
        source.parent(node), (cst.BinaryOperation, cst.UnaryOperation, cst.Attribute, cst.Arg, cst.AugAssign)
    )


def value_of(node: Syntax) -> cst.BaseExpression | None:
    """What a statement assigns, returns, evaluates or loops over."""
    if isinstance(node, cst.For):
        return node.iter
    return node.value if isinstance(node, (cst.Assign, cst.AnnAssign, cst.AugAssign, cst.Return, cst.Expr)) else None


def operands(node: Syntax) -> list[cst.BaseExpression]:
    """The two sides of an operator, or the arguments of a call."""
    if isinstance(node, cst.BinaryOperation):
        return [node.left, node.right]
    return [argument.value for argument in node.args if not argument.star] if isinstance(node, cst.Call) else []


def argument_for(call: Syntax, function: Syntax, parameter: str) -> cst.BaseExpression | None:
    if not isinstance(call, cst.Call):
        return None
    if given := names.keyword(call, parameter):
        return given.value
    parameters = names.parameters(function)[isinstance(call.func, cst.Attribute) and _is_method(function) :]
    return dict(zip(parameters, operands(call), strict=False)).get(parameter)


def _is_method(function: Syntax) -> bool:
    return names.parameters(function)[:1] == ["self"]


def calls_in(source: Source, node: Syntax) -> list[cst.Call]:
    return source.find(node, cst.Call)


def returns_in(source: Source, function: Syntax) -> list[cst.Return]:
    return [found for found in source.find(function, cst.Return) if source.scope(found) is function]


def class_around(source: Source, node: Syntax) -> cst.ClassDef | None:
    return next((outer for outer in source.ancestry(node) if isinstance(outer, cst.ClassDef)), None)


def functions_in(source: Source, block: Syntax) -> list[cst.FunctionDef]:
    return [statement for statement in source.body(block) if isinstance(statement, cst.FunctionDef)]


def values_read(source: Source, node: Syntax) -> list[cst.BaseExpression]:
    """The variables that it reads, but not the functions that it calls nor the modules that the file imports."""
    imported = names.imported(source)
    return [
        load
        for load in names.loads(source, node)
        if (names.dotted(load) or "").split(".")[0] not in {*imported, "True", "False", "None"}
        and not (isinstance(outer := source.parent(load), cst.Call) and outer.func is load)
    ]


def is_conditional(source: Source, node: Syntax) -> bool:
    """Whether its function chooses between it and something else."""
    around = (outer for outer in source.ancestry(node) if source.scope(outer) is source.scope(node))
    return any(
        isinstance(outer, (cst.If, cst.IfExp, cst.Match, cst.Dict, cst.Lambda))
        and getattr(outer, "orelse", True)
        and "__name__" not in names.reads(source, getattr(outer, "test", outer))
        for outer in around
    )


def guards(source: Source, node: Syntax) -> list[cst.If]:
    """The `if` statements without an `else` that its function runs it under, innermost first."""
    around = (outer for outer in source.ancestry(node) if source.scope(outer) is source.scope(node))
    return [
        outer
        for outer in around
        if isinstance(outer, cst.If) and not outer.orelse and source.contains(outer.body, node)
    ]


def branch_around(source: Source, block: Syntax, outside: Syntax) -> cst.BaseSuite | None:
    """The innermost branch of an `if` that holds the block and not the other node."""
    for outer in source.ancestry(block):
        if source.contains(outer, outside):
            break
        if isinstance(outer, cst.BaseSuite) and isinstance(source.parent(outer), (cst.If, cst.Else)):
            return outer
    return None


def divisors(source: Source, node: Syntax) -> set[str]:
    """The names that it divides by."""
    return {name for _, divisor in _quotients(source, node) for name in names.reads(source, divisor)}


def dividends(source: Source, node: Syntax) -> set[str]:
    return {name for dividend, _ in _quotients(source, node) for name in names.reads(source, dividend)}


def _quotients(source: Source, node: Syntax) -> list[tuple[Syntax, Syntax]]:
    plain = [part for part in source.find(node, cst.BinaryOperation) if isinstance(part.operator, cst.Divide)]
    in_place = [part for part in source.find(node, cst.AugAssign) if isinstance(part.operator, cst.DivideAssign)]
    return [
        *((quotient.left, quotient.right) for quotient in plain),
        *((other_quotient.target, other_quotient.value) for other_quotient in in_place),
    ]


def loop_tests(source: Source, node: Syntax) -> set[str]:
    """The names that decide whether the `while` loops around it go on."""
    tests = (loop.test for loop in source.loops(node) if isinstance(loop, cst.While))
    return {name for test in tests for name in names.reads(source, test)}


def given_to(statement: Syntax, target: cst.BaseExpression) -> cst.BaseExpression | None:
    """The expression that an assignment gives to one of its targets, if that has one of its own."""
    value = value_of(statement) if is_assignment(statement) else None
    wholes = [whole.target for whole in statement.targets] if isinstance(statement, cst.Assign) else [target]
    return next(filter(None, (_matched(whole, value, target) for whole in wholes)), None) if value else None


def _matched(pattern: Syntax, value: cst.BaseExpression, target: Syntax) -> cst.BaseExpression | None:
    if pattern is target:
        return value
    sides = [getattr(side, "elements", ()) for side in (pattern, value)]
    pairs = zip(*sides, strict=True) if len(sides[0]) == len(sides[1]) else ()
    return next(filter(None, (_matched(left.value, right.value, target) for left, right in pairs)), None)
