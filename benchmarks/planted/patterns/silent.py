"""Faults that never crash."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from benchmarks.planted.faults import Fault
from benchmarks.planted.syntax import HERE, Program, blamed, callee, calls, last_word, receiver, words
from benchmarks.planted.training import bound, optimizers, steps, steps_of


def live_total(program: Program) -> Iterator[Fault]:
    """A figure that is kept for the log keeps its graph."""
    for call in program.calls("item", "detach"):
        statement = program.statement(call)
        if isinstance(statement, ast.AugAssign) or calls(statement, "append") or bound(statement) & words(statement):
            number = program.parent[call]
            whole = number if isinstance(number, ast.Call) and callee(number) == "float" else call
            for ending in ("", ".cpu()", ".clone()"):
                live = program.replace(whole, program.text(receiver(call)) + ending + HERE)
                yield Fault("kept-graph", program.edited(live))


def lost_zero_grad(program: Program) -> Iterator[Fault]:
    for call in program.calls("zero_grad", "zero_"):
        statement = program.statement(call)
        updates = steps_of(program, last_word(receiver(call)))
        blame = program.blame(*calls(program.scope(call), "backward"), *(updates or program.calls("step")))
        outer = program.parent[statement]
        is_whole_loop = isinstance(outer, ast.For) and outer.body == [statement]
        removal = program.remove(outer if isinstance(outer, ast.For) and is_whole_loop else statement)
        for edit in (removal, program.replace(call, program.text(call.func) + HERE)):
            yield Fault("missing-zero-grad", program.edited(edit, *blame), may_run=True)


def late_zero_grad(program: Program) -> Iterator[Fault]:
    """The gradients are cleared between the backward call and the step."""
    for call in program.calls("zero_grad"):
        clear = program.statement(call)
        for step in (each for other in program.block(clear) for each in steps(program, other)):
            if program.text(receiver(step)) == program.text(receiver(call)):
                moved = program.before(program.statement(step), blamed(program.text(clear)))
                broken = program.edited(program.remove(clear), moved, *program.blame(step))
                yield Fault("dead-optimizer", broken, may_run=True)


def replaced_model(program: Program) -> Iterator[Fault]:
    """The model is replaced by a copy after its optimizer was made."""
    for made in optimizers(program):
        for listing in calls(made, "parameters"):
            model = program.text(receiver(listing))
            if program.parent[listing] is made.value:
                copied = program.after(made, blamed(f"{model} = copy.deepcopy({model})"))
                blame = program.blame(made, *steps_of(program, last_word(made.targets[0])))
                broken = program.edited(copied, program.add_import(made, "copy"), *blame)
                # The witness copies first: that shows if another name still holds the original.
                early = program.before(made, f"{model} = copy.deepcopy({model})")
                witness = program.edited(early, program.add_import(made, "copy"))
                yield Fault("dead-optimizer", broken, witness=witness, may_run=True)
