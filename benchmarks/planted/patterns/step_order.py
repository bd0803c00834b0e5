"""Disturbs the order of forward passes, backward calls and steps."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from itertools import takewhile

from benchmarks.planted.faults import Alternative, Fault
from benchmarks.planted.programs import Files
from benchmarks.planted.syntax import HERE, Program, blamed, calls, keyword, last_word, receiver, within, words
from benchmarks.planted.training import backwards, bound, losses, steps, trained


def step_between(program: Program) -> Iterator[Fault]:
    """Of the steps that follow two backward calls, one moves between them, with its clipping and its scheduler."""
    for second in program.calls("backward"):
        late = program.statement(second)
        firsts = [other for other in program.earlier(late) if calls(other, "backward")]
        if not firsts or any(
            steps(program, other) for other in program.later(firsts[-1]) if other.lineno < late.lineno
        ):
            continue
        for step in (other for other in program.later(late) if steps(program, other)):
            group = _with_escorts(program, step)
            for narrowing in ([], [program.call_with(second, without="inputs")]):
                edits = [*map(program.remove, group), *narrowing]
                moved = blamed(program.texts(group))
                broken = program.edited(*edits, program.after(firsts[-1], moved))
                fresh = program.after(firsts[-1], f"{moved}\n{_forward_again(program, step, late)}")
                alternative = Alternative("a fresh forward", program.edited(*edits, fresh))
                yield Fault("early-step", broken, witness=broken, alternatives=(alternative,))


def forward_first(program: Program) -> Iterator[Fault]:
    """The forward pass that follows a step moves in front of it, or in front of the whole update."""
    for step in _stepping(program):
        forward = _assignments_before_backward(program, program.later(step))
        if not forward:
            continue
        update = takewhile(lambda other: not isinstance(other, ast.Assign), reversed(program.earlier(step)))
        blame = program.blame(step, *steps(program, step))
        for place in [step, *list(update)[-1:]]:
            early = program.before(place, blamed(program.texts(forward)))
            broken = program.edited(early, *map(program.remove, forward), *blame)
            yield Fault("early-step", broken, witness=program.edited(early), alternatives=(_delayed(broken),))


def reused_forward(program: Program) -> Iterator[Fault]:
    """The output from before a step stands in for the fresh one after it, and its graph is retained."""
    for step in _stepping(program):
        update = [call for other in program.earlier(step) for call in calls(other, "backward")]
        retained = [program.call_with(call, "retain_graph=True") for call in update if not call.keywords]
        for old in (other for other in program.earlier(step) if isinstance(other, ast.Assign)):
            attached = program.text(old.value).replace(".detach()", "")
            for fresh in (call for other in program.later(step) for call in within(other, ast.Call)):
                if program.text(fresh) == attached:
                    shared = [program.replace(old.value, attached), *retained]
                    reuse = program.replace(fresh, program.text(old.targets[0]) + HERE)
                    broken = program.edited(*shared, reuse, *program.blame(step, *steps(program, step)))
                    yield Fault("early-step", broken, witness=program.edited(*shared), alternatives=(_delayed(broken),))


def step_first(program: Program) -> Iterator[Fault]:
    """`zero_grad, backward, step` becomes `step, zero_grad, backward`."""
    if len(program.calls("backward")) > 1:
        return
    for step in _stepping(program):
        match program.earlier(step):
            case [*_, ast.Assign(), clear, backward] if calls(clear, "zero_grad") and calls(backward, "backward"):
                moved = blamed(program.text(step))
                broken = program.edited(program.remove(step), program.before(clear, moved))
                fresh = program.before(clear, f"{moved}\n{_forward_again(program, step, backward)}")
                alternative = Alternative("a fresh forward", program.edited(program.remove(step), fresh))
                yield Fault("early-step", broken, alternatives=(alternative,))


def lost_retain(program: Program) -> Iterator[Fault]:
    for call in program.calls("backward"):
        if keyword(call, "retain_graph"):
            blame = program.blame(*calls(program.scope(call), "backward"))
            for spelling in ((), ("retain_graph=False",)):
                broken = program.edited(program.call_with(call, *spelling, without="retain_graph"), *blame)
                yield Fault("shared-graph", broken, witness=broken)


def split_backward(program: Program) -> Iterator[Fault]:
    """A sum of two losses gets a backward call for each."""
    for call in program.calls("backward"):
        statement = program.statement(call)
        named = (made.value for made in losses(program) if last_word(receiver(call)) in bound(made))
        for total in (receiver(call), *named):
            if isinstance(total, ast.BinOp) and isinstance(total.op, ast.Add) and not call.keywords:
                for terms in ((total.left, total.right), (total.right, total.left)):
                    if not any(within(term, ast.Call) for term in terms):
                        text = "\n".join(f"{program.operand(term)}.backward()" for term in terms)
                        broken = program.edited(program.replace(statement, blamed(text)))
                        yield Fault("shared-graph", broken, witness=broken)


def _delayed(broken: Files) -> Alternative:
    # With its saved tensors copied, the later backward sees the weights from before the step, and nothing that it
    # leaks reaches that step. That is a delayed step with `inputs=`, also where the step sits in a helper.
    return Alternative("a delayed step", broken, lenient=True)


def _stepping(program: Program) -> list[ast.stmt]:
    return [statement for statement in program.all(ast.Expr) if steps(program, statement)]


def _with_escorts(program: Program, step: ast.stmt) -> list[ast.stmt]:
    clipping = [other for other in program.earlier(step)[-1:] if calls(other, "clip_grad_norm_")]
    scheduling = [other for other in program.later(step)[:1] if calls(other, "step") and not steps(program, other)]
    return [*clipping, step, *scheduling]


def _assignments_before_backward(program: Program, statements: Sequence[ast.stmt]) -> list[ast.stmt]:
    found: list[ast.stmt] = []
    for statement in statements:
        if backwards(program, statement):
            inner = _assignments_before_backward(program, statement.body) if isinstance(statement, ast.If) else []
            return found + inner
        if isinstance(statement, ast.Assign):
            found.append(statement)
    return []


def _forward_again(program: Program, step: ast.stmt, backward: ast.stmt) -> str:
    """The statements that lead from the stepped weights to the loss of this backward call."""
    moved = trained(program, last_word(receiver(steps(program, step)[0])))
    affected = []
    for statement in program.earlier(backward):
        if isinstance(statement, ast.Assign) and words(statement) & moved:
            moved |= bound(statement)
            affected.append(statement)
    needed, kept = words(backward), []
    for statement in reversed(affected):
        if bound(statement) & needed:
            needed |= words(statement)
            kept.append(statement)
    return program.texts(kept[::-1])
