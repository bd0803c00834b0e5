"""Turns a loss of many values into one before `backward()`."""

from __future__ import annotations

import libcst as cst

from autofix_transforms import edits, statements
from autofix_transforms.analysis import names
from autofix_transforms.analysis.source import Declined, Source


def loss_of(call: cst.Call) -> cst.BaseExpression | None:
    """`loss` in `loss.backward()`, `scaler.scale(loss).backward()` and `accelerator.backward(loss)`."""
    if call.args and call.args[0].keyword is None and names.last_name(call.func) != "backward":
        return call.args[0].value
    if not isinstance(call.func, cst.Attribute):
        return None
    receiver = call.func.value
    if isinstance(receiver, cst.Call) and names.last_name(receiver.func) == "scale" and receiver.args:
        return receiver.args[0].value
    is_service = names.last_name(receiver) in ("autograd", "accelerator", "fabric")
    return call.args[0].value if is_service and call.args else receiver


def reduce_loss(source: Source, loss: cst.CSTNode, reduction: str, rebind: bool) -> edits.Rewrite:
    """With `rebind`, later lines such as `loss.item()` see the single value too."""
    if not rebind:
        return edits.append(source, loss, f".{reduction}()")
    name, statement = names.dotted(loss), source.statement(loss)
    if name is None or statement is None:
        return Declined("the loss has no name")
    return statements.insert_before(source, statement, statements.written(f"{name} = {name}.{reduction}()"))
