"""Takes a `detach` or a `no_grad` away. Where it stood decides the kind of the fault."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from benchmarks.planted.faults import Fault
from benchmarks.planted.syntax import Program, blamed, calls, receiver, within, words
from benchmarks.planted.training import bindings, bound, is_training_loop, optimizers, reach, trained, writes


def lost_detach(program: Program) -> Iterator[Fault]:
    for statement in program.all(ast.Assign):
        cuts = calls(statement, "detach")
        if not cuts or calls(statement, "numpy"):
            continue
        edits = [program.replace(cut, program.operand(receiver(cut))) for cut in cuts]
        carried = bound(statement) & words(statement)
        if not carried:
            sources = bindings(program, {word for cut in cuts for word in words(cut)} - trained(program))
            kind = _kind(program, statement)
            blame = program.blame(statement, *(sources if kind == "missing-detach" else ()))
            yield Fault(kind, program.edited(*edits, *blame))
        else:
            only_detaches = not within(statement, ast.BinOp)
            blame = program.blame(*bindings(program, carried))
            yield Fault(
                "carried-state", program.edited(*([program.remove(statement)] if only_detaches else edits), *blame)
            )
            if only_detaches and isinstance(statement.value, ast.Call) and statement.value in cuts:
                # The result of `detach` is thrown away.
                discarded = program.replace(statement, blamed(program.text(statement.value)))
                yield Fault("carried-state", program.edited(discarded, *blame))
            elif len(cuts) > 1:
                yield from (Fault("carried-state", program.edited(edit, *blame)) for edit in edits)


def lost_no_grad(program: Program) -> Iterator[Fault]:
    for guarded in map(program.statement, program.calls("no_grad")):
        if writes(guarded):
            continue
        if isinstance(guarded, ast.With):
            bare, users = program.texts(guarded.body), _callers(program, guarded)
        else:
            bare, users = program.text(guarded).partition("\n")[2], _callers(program, within(guarded, ast.Return)[0])
        broken = program.edited(program.replace(guarded, blamed(bare)), *program.blame(*users))
        yield Fault(_kind(program, guarded), broken)


def _kind(program: Program, statement: ast.stmt) -> str:
    if len(optimizers(program)) > 1 and not _precedes_training(program, statement):
        return "missing-detach"
    return "old-value" if words(statement) & trained(program) else "frozen-input"


def _callers(program: Program, statement: ast.stmt) -> list[ast.stmt]:
    scope = program.scope(statement)
    return [program.statement(call) for call in program.calls(scope.name)] if isinstance(scope, ast.FunctionDef) else []


def _precedes_training(program: Program, statement: ast.stmt) -> bool:
    """A whole training loop follows it, so its value is made once for many updates."""
    followers = (other for place in (statement, *_callers(program, statement)) for other in program.later(place))
    parts = (part for other in followers for part in reach(program, other))
    return any(is_training_loop(program, node) for part in parts for node in ast.walk(part))
