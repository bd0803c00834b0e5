"""Spoils one end of the graph: the leaves that are trained, or the loss."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from benchmarks.planted.faults import Alternative, Fault
from benchmarks.planted.syntax import HERE, Edit, Program, callee, calls, keyword, last_word, receiver, within
from benchmarks.planted.training import bound, losses, optimizers

CRITERIA = ("cross_entropy", "mse_loss", "l1_loss", "smooth_l1_loss", "binary_cross_entropy")


def computed_start(program: Program) -> Iterator[Fault]:
    """`requires_grad` is set one operation too early."""
    for call in program.all(ast.Call):
        for text in _late_operations(program, call):
            broken = program.edited(program.replace(call, text + HERE), *program.blame(*optimizers(program)))
            yield Fault("non-leaf", broken)


def rewrap(program: Program) -> Iterator[Fault]:
    """The loss goes through a plain number or `.data`."""
    for made in losses(program):
        value = program.operand(made.value)
        spellings = [f"torch.tensor({value}.item())", f"{value}.data", f"torch.tensor({program.text(made.value)})"]
        if isinstance(made.value, ast.BinOp) and isinstance(made.value.op, ast.Add):
            left, right = program.operand(made.value.left), program.operand(made.value.right)
            spellings += [f"torch.tensor({left}.item() + {right}.item())", f"{left}.data + {right}.data"]
        for text in spellings:
            yield Fault("cut-graph", program.edited(program.replace(made.value, text + HERE)))
        revived = program.replace(made.value, f"torch.tensor({value}.item(), requires_grad=True){HERE}")
        only_optimizer = optimizers(program) if len(optimizers(program)) == 1 else []
        blame = program.blame(*only_optimizer, *(program.calls("step") if only_optimizer else ()))
        yield Fault("dead-optimizer", program.edited(revived, *blame), may_run=True)


def listed_terms(program: Program) -> Iterator[Fault]:
    """The terms of the loss are gathered with `torch.tensor`, or appended as numbers."""
    for stack in (call for made in losses(program) for call in calls(made, "stack")):
        terms = stack.args[0]
        for gather in ("torch.tensor", "torch.Tensor"):
            yield Fault("cut-graph", program.edited(program.replace(stack.func, gather + HERE)))
        for append in program.calls("append"):
            if last_word(receiver(append)) == last_word(terms):
                number = program.replace(append.args[0], f"{program.operand(append.args[0])}.item(){HERE}")
                yield Fault("cut-graph", program.edited(number, program.replace(stack.func, "torch.tensor" + HERE)))


def unreduced(program: Program) -> Iterator[Fault]:
    """The loss keeps one value for each example."""
    for made in losses(program):
        value = made.value.operand if isinstance(made.value, ast.UnaryOp) else made.value
        blame = program.blame(made, *program.calls("backward"))
        if isinstance(value, ast.Call) and (spellings := _reductions(program, value)):
            bare, *reduced = spellings
            alternatives = tuple(
                Alternative(title, program.edited(edit)) for title, edit in zip(("mean", "sum"), reduced, strict=True)
            )
            yield Fault("non-scalar", program.edited(bare, *blame), alternatives=alternatives)


def live_numpy(program: Program) -> Iterator[Fault]:
    """NumPy is handed a tensor that is still attached."""
    for conversion in program.calls("numpy"):
        for cut in calls(conversion, "detach"):
            attached = program.replace(cut, program.text(receiver(cut)) + HERE)
            yield Fault("needs-detach", program.edited(attached))
    for call in program.calls("item"):
        if isinstance(program.parent[call], ast.FormattedValue):
            tensor = program.text(receiver(call))
            yield Fault("needs-detach", program.edited(program.replace(call, f"{tensor}.cpu().numpy(){HERE}")))
        elif callee(program.parent[call]) == "append":
            array = program.replace(call, f"numpy.asarray({program.text(receiver(call))}){HERE}")
            yield Fault("needs-detach", program.edited(array, program.add_import(call, "numpy")))


def _late_operations(program: Program, call: ast.Call) -> Iterator[str]:
    if callee(call) == "requires_grad_" and isinstance(product := receiver(call), ast.BinOp):
        factor, draw = program.text(product.left), product.right
        if isinstance(draw, ast.Call):
            leaf = f"{program.text(draw.func)}({program.arguments(draw, 'requires_grad=True')})"
            yield from (
                f"{factor} * {leaf}",
                f"{leaf}.mul({factor})",
                f"{program.text(draw)}.requires_grad_() * {factor}",
            )
    if not keyword(call, "requires_grad"):
        return
    if dtype := keyword(call, "dtype"):
        single = f"{program.text(call.func)}({program.arguments(call, without='dtype')})"
        yield from (f"{single}.to({program.text(dtype.value)})", f"{single}.double()")
    if callee(call) == "full":
        shape, value = map(program.text, call.args)
        yield f"torch.ones({', '.join([shape, *map(program.text, call.keywords)])}) * {value}"
    if callee(call) == "zeros":
        sizes = list(map(program.text, call.args))
        yield f"torch.zeros({' * '.join(sizes)}, requires_grad=True).view({', '.join(sizes)})"


def _reductions(program: Program, call: ast.Call) -> list[Edit]:
    """Edits that leave the call unreduced, take its mean and take its sum."""
    if callee(call) in ("mean", "sum") and not call.args:
        each = program.operand(receiver(call))
        return [program.replace(call, each + ending) for ending in ("", ".mean()", ".sum()")]
    criteria = [call] if callee(call) in CRITERIA else []
    for made in program.all(ast.Assign):
        if callee(call) in bound(made) and callee(made.value).endswith("Loss"):
            criteria += within(made, ast.Call)
    edits = (program.call_with(c, f'reduction="{how}"') for c in criteria[:1] for how in ("none", "mean", "sum"))
    return [Edit(edit.file, edit.start, edit.end, edit.text + HERE) for edit in edits]
