"""Rewrites an operation so that it works in place."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from benchmarks.planted.faults import Fault
from benchmarks.planted.syntax import HERE, Program, blamed, callee, calls, last_word, receiver, within
from benchmarks.planted.training import bound

# The number of positional arguments that come before `inplace`.
FLAGGED = {"ReLU": 0, "LeakyReLU": 1, "ELU": 1, "Dropout": 1, "relu": 1, "dropout": 3}
OPERATORS = {ast.Add: ("+", "add"), ast.Sub: ("-", "sub"), ast.Mult: ("*", "mul"), ast.Div: ("/", "div")}
METHODS = ("abs", "clamp", "div", "exp", "log", "masked_fill", "pow", "relu", "sigmoid", "square", "tanh")


def flag(program: Program) -> Iterator[Fault]:
    for call in program.calls(*FLAGGED):
        fits_by_position = len(call.args) == FLAGGED[callee(call)] and not call.keywords
        for spelling in ["inplace=True", *["True"] * fits_by_position]:
            broken = program.edited(program.call_with(call, spelling), *program.blame(call))
            yield Fault("inplace-flag", broken, witness=broken)


def arithmetic(program: Program) -> Iterator[Fault]:
    """`y = a + b` becomes `y = a` and then `y += b`, `y.add_(b)` or `torch.add(y, b, out=y)`."""
    for value in program.all(ast.BinOp):
        statement = program.parent[value]
        if type(value.op) not in OPERATORS or isinstance(value.left, ast.Constant):
            continue
        left, right = program.text(value.left), program.text(value.right)
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)]) if name == left or name not in _names(value.right):
                opening, closing = f"{name} = {left}\n" * (name != left), ""
            case ast.Return():
                name = left if isinstance(value.left, ast.Name) else "result"
                opening, closing = f"{name} = {left}\n" * (name != left), f"\nreturn {name}"
            case _:
                continue
        symbol, word = OPERATORS[type(value.op)]
        lines = (f"{name} {symbol}= {right}", f"{name}.{word}_({right})", f"torch.{word}({name}, {right}, out={name})")
        operator, underscore, out = (
            program.edited(program.replace(statement, opening + blamed(line) + closing)) for line in lines
        )
        if _is_parameter(program, value.left):
            yield from (Fault("inplace-leaf", broken) for broken in (operator, underscore))
        elif _is_piece(program, value.left):
            yield from (Fault("inplace-view", broken, witness=broken) for broken in (operator, underscore))
        else:
            yield Fault("inplace-operator", operator, witness=operator)
            yield Fault("inplace-method", underscore, witness=underscore)
            if not opening and not closing:
                yield Fault("inplace-method", out, witness=underscore)


def method(program: Program) -> Iterator[Fault]:
    """`x.clamp(0)` becomes `x.clamp_(0)`, and `torch.tanh(x)` becomes `x.tanh_()`."""
    for call in program.calls(*METHODS):
        subject, arguments = receiver(call), program.arguments(call)
        if last_word(subject) in ("torch", "F"):
            subject, arguments = call.args[0], ", ".join(map(program.text, call.args[1:]))
        if isinstance(subject, ast.BinOp):
            continue  # a fresh sum or product is saved by nothing
        if _is_parameter(program, subject):
            continue  # `self.weight.exp_()` could be meant to last
        kind = "inplace-view" if _is_piece(program, subject) else "inplace-method"
        text = f"{program.operand(subject)}.{callee(call)}_({arguments}){HERE}"
        edits = [program.replace(call, text)]
        statement = program.parent[call]
        if isinstance(statement, ast.Assign) and program.text(statement.targets[0]) == program.text(subject):
            edits.append(program.replace(statement, text))
        for broken in map(program.edited, edits):
            yield Fault(kind, broken, witness=broken)


def overwrite(program: Program) -> Iterator[Fault]:
    """`x = f(x)` becomes `x[:] = f(x)`."""
    for statement in program.all(ast.Assign):
        target = statement.targets[0]
        if isinstance(target, ast.Name) and target.id in _names(statement.value) and not calls(statement, "detach"):
            kind = "inplace-view" if _is_piece(program, target) else "inplace-index"
            for index in (":", "..."):
                broken = program.edited(program.replace(target, f"{target.id}[{index}]{HERE}"))
                yield Fault(kind, broken, witness=broken)


def masked_write(program: Program) -> Iterator[Fault]:
    """`y = x.masked_fill(mask, c)` becomes `y = x` and `y[mask] = c`."""
    for call in program.calls("masked_fill"):
        statement = program.parent[call]
        if isinstance(statement, ast.Assign):
            name, (mask, filling) = program.text(statement.targets[0]), map(program.text, call.args)
            text = f"{name} = {program.text(receiver(call))}\n{name}[{mask}] = {filling}{HERE}"
            broken = program.edited(program.replace(statement, text))
            yield Fault("inplace-index", broken, witness=broken)


def _names(node: ast.AST) -> set[str]:
    return {name.id for name in within(node, ast.Name)}


def _is_piece(program: Program, value: ast.expr) -> bool:
    """It was last bound to an output of `chunk`, `split` or `unbind`."""
    if not isinstance(value, ast.Name):
        return False
    earlier = [made for made in program.earlier(program.statement(value)) if value.id in bound(made)]
    return bool(earlier) and callee(getattr(earlier[-1], "value", value)) in ("chunk", "split", "unbind")


def _is_parameter(program: Program, value: ast.expr) -> bool:
    return any(
        callee(made.value) == "Parameter" and last_word(value) in bound(made) for made in program.all(ast.Assign)
    )
