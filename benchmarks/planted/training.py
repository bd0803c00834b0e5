"""Recognises the parts of a training program by syntax alone: loops, backward calls, steps and writes."""

from __future__ import annotations

import ast

from benchmarks.planted.syntax import Program, callee, calls, last_word, receiver, within, words

OPTIMIZERS = ("SGD", "Adam", "AdamW", "RMSprop")


def reach(program: Program, node: ast.AST) -> list[ast.AST]:
    """The node, and the program's own functions that it calls, at any depth."""
    found = [node]
    for caller in found:
        called = {callee(call) for call in within(caller, ast.Call)}
        found += [each for each in program.all(ast.FunctionDef) if each.name in called and each not in found]
    return found


def backwards(program: Program, node: ast.AST) -> list[ast.Call]:
    return [call for part in reach(program, node) for call in calls(part, "backward")]


def steps(program: Program, node: ast.AST) -> list[ast.Call]:
    """The steps of optimizers, not of schedulers."""
    schedulers = {word for made in program.all(ast.Assign) if "lr_scheduler" in words(made) for word in bound(made)}
    every = (call for part in reach(program, node) for call in calls(part, "step"))
    return [call for call in every if last_word(receiver(call)) not in schedulers]


def steps_of(program: Program, optimizer: str) -> list[ast.Call]:
    """The steps that may be this optimizer's: all but those that name another."""
    others = set().union(*map(bound, optimizers(program))) - {optimizer}
    every = (call for module in program.all(ast.Module) for call in steps(program, module))
    return [call for call in every if not words(call) & others]


def is_training_loop(program: Program, node: ast.AST) -> bool:
    return isinstance(node, ast.For | ast.While) and bool(backwards(program, node))


def training_loops(program: Program) -> list[ast.For | ast.While]:
    loops: list[ast.For | ast.While] = [*program.all(ast.For), *program.all(ast.While)]
    return [loop for loop in loops if is_training_loop(program, loop)]


def optimizers(program: Program) -> list[ast.Assign]:
    return [made for made in program.all(ast.Assign) if callee(made.value) in OPTIMIZERS]


def trained(program: Program, optimizer: str | None = None) -> set[str]:
    """The words by which the optimizer of this name, or any, is given its parameters."""
    chosen = (made for made in optimizers(program) if optimizer is None or optimizer in bound(made))
    given = {word for made in chosen for word in words(calls(made, *OPTIMIZERS)[0].args[0])}
    lists = (made for made in program.all(ast.Assign) if bound(made) & given and isinstance(made.value, ast.List))
    return given.union(*map(words, lists)) - {"parameters"}


def bound(node: ast.AST) -> set[str]:
    return words(node, ast.Store)


def bindings(program: Program, names: set[str]) -> list[ast.stmt]:
    assignments: list[ast.stmt] = [*program.all(ast.Assign), *program.all(ast.AugAssign)]
    return [statement for statement in assignments if bound(statement) & names]


def losses(program: Program) -> list[ast.Assign]:
    """The assignments to a name on which `backward` is called, or which is handed to a function that calls it."""
    names = {last_word(receiver(call)) for call in program.calls("backward")}
    names |= {last_word(call.args[0]) for call in program.calls("scale")}
    for function in program.all(ast.FunctionDef):
        if function.args.args and function.args.args[-1].arg in names:
            names |= {last_word(call.args[-1]) for call in program.calls(function.name)}
    return [made for made in program.all(ast.Assign) if last_word(made.targets[0]) in names - {""}]


def written(statement: ast.AST) -> str:
    """The word for the tensor that a simple statement changes in place, if any."""
    match statement:
        case ast.AugAssign(target=target) | ast.Assign(targets=[ast.Subscript() as target]):
            return last_word(target)
        case ast.Expr(value=ast.Call() as call) if callee(call).endswith("_") and not callee(call).startswith("clip"):
            return "" if callee(call).startswith("_") else last_word(receiver(call))
    return ""


def writes(node: ast.AST) -> list[ast.stmt]:
    return [statement for statement in within(node, ast.stmt) if written(statement)]
