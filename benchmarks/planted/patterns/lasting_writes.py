"""Takes the protection from a write that the healthy program already makes."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from benchmarks.planted.faults import Fault
from benchmarks.planted.syntax import HERE, Program, blamed, callee, calls, keyword, last_word, receiver, words
from benchmarks.planted.training import bound, writes, written


def lost_clone(program: Program) -> Iterator[Fault]:
    for call in program.calls("clone"):
        statement = program.statement(call)
        is_copy = isinstance(statement, ast.Assign) and statement.value is call
        names = bound(statement) if is_copy else {last_word(receiver(call))}
        writers = [other for other in program.all(ast.stmt) if written(other) in names]
        # A look-up in an embedding with `max_norm` writes to its weight.
        for made in program.all(ast.Assign):
            if isinstance(made.value, ast.Call) and keyword(made.value, "max_norm") and bound(made) & words(call):
                writers += [made, *map(program.statement, program.calls(*bound(made)))]
        broken = program.edited(program.replace(call, program.text(receiver(call))), *program.blame(call, *writers))
        yield Fault("inplace-index" if is_copy else "inplace-buffer", broken, witness=broken)


def early_write(program: Program) -> Iterator[Fault]:
    """A write that follows the backward call moves in front of it."""
    for backward in map(program.statement, program.calls("backward")):
        for statement in program.later(backward):
            if writes(statement) and not words(statement) & {"grad", "data", "no_grad"}:
                moved = program.before(backward, blamed(program.text(statement)))
                broken = program.edited(program.remove(statement), moved)
                yield Fault("inplace-buffer", broken, witness=broken)


def buffer_write(program: Program) -> Iterator[Fault]:
    """A buffer that was bound anew is overwritten."""
    buffers = {ast.literal_eval(call.args[0]) for call in program.calls("register_buffer")}
    for statement in program.all(ast.Assign):
        if isinstance(statement.targets[0], ast.Attribute) and bound(statement) & buffers:
            target, value = program.text(statement.targets[0]), program.text(statement.value)
            for text in (f"{target}.copy_({value})", f"{target}[:] = {value}", f"{target} += {value} - {target}"):
                broken = program.edited(program.replace(statement, blamed(text)))
                yield Fault("inplace-buffer", broken, witness=broken)


def recorded_write(program: Program) -> Iterator[Fault]:
    """An initialisation or an update loses its `no_grad`."""
    for call in program.calls("no_grad"):
        guarded = program.statement(call)
        if not writes(guarded):
            continue
        if isinstance(guarded, ast.With):
            yield Fault("inplace-leaf", program.edited(program.replace(guarded, blamed(program.texts(guarded.body)))))
        else:
            undecorated = program.text(guarded).partition("\n")[2]
            yield Fault("inplace-leaf", program.edited(program.replace(guarded, blamed(undecorated))))


def data_write(program: Program) -> Iterator[Fault]:
    """`p.data.sub_(x)` becomes `p.sub_(x)` or `p -= x`."""
    for data in program.all(ast.Attribute):
        statement = program.statement(data)
        if data.attr == "data" and written(statement) == "data":
            leaf = program.text(data.value)
            yield Fault("inplace-leaf", program.edited(program.replace(data, leaf + HERE)))
            for call in calls(statement, "sub_", "add_"):
                text = f"{leaf} {'-' if callee(call) == 'sub_' else '+'}= {program.arguments(call)}"
                yield Fault("inplace-leaf", program.edited(program.replace(statement, blamed(text))))
