"""Undoes a call that takes a loss term out of the graph: `.item()`, `.data`, `float(...)`, `torch.tensor(...)`."""

from __future__ import annotations

import libcst as cst

from autofix_transforms import edits, statements
from autofix_transforms.analysis import names
from autofix_transforms.analysis.source import Declined, Source

_METHODS = ("item", "tolist", "detach")
REWRAPS = ("tensor", "as_tensor", "Tensor", "FloatTensor", "Variable")


def cut_operand(node: cst.CSTNode) -> cst.BaseExpression | None:
    """What the node takes out of the graph, if it is one of the forms that do."""
    if isinstance(node, cst.Attribute) and node.attr.value == "data":
        return node.value
    if isinstance(node, cst.Call):
        name = names.last_name(node.func)
        if isinstance(node.func, cst.Attribute) and name in _METHODS and not node.args:
            return node.func.value
        if (name in REWRAPS or names.dotted(node.func) == "float") and node.args:
            return node.args[0].value
    return None


def keep_graph(source: Source, cut: cst.CSTNode, takes_a_list: bool = False) -> edits.Rewrite:
    operand = cut_operand(cut)
    if operand is None:
        return Declined("it is not a form that can be undone")
    (start, end), (inner_start, inner_end) = (source.start(cut), source.end(cut)), source.outer(operand)
    if start == inner_start:
        return [edits.Edit(inner_end, end, "")]
    if takes_a_list or isinstance(operand, (cst.List, cst.Tuple, cst.ListComp)):
        torch, importing = statements.torch_name(source)
        return [*importing, edits.Edit(start, inner_start, f"{torch}.stack("), edits.Edit(inner_end, end, ")")]
    bare = edits.is_atom(operand) or isinstance(source.parent(cut), (cst.Assign, cst.Return, cst.Arg))
    return [edits.Edit(start, inner_start, "" if bare else "("), edits.Edit(inner_end, end, "" if bare else ")")]


def stay_in_torch(source: Source, call: cst.CSTNode) -> edits.Rewrite:
    """`x.numpy()` becomes `x`, and `np.cos(x)` becomes `torch.cos(x)`."""
    if not isinstance(call, cst.Call) or not isinstance(call.func, cst.Attribute):
        return Declined("it is neither a method of the tensor nor a function of NumPy")
    if names.dotted(call.func.value) not in names.imported(source):
        return [edits.Edit(source.outer(call.func.value)[1], source.end(call), "")]
    torch, importing = statements.torch_name(source)
    return [*importing, *edits.replace(source, call.func.value, torch)]


def reparameterise(source: Source, call: cst.CSTNode) -> edits.Rewrite:
    """`normal(mean, std)` becomes `mean + std * randn_like(mean)`."""
    arguments = call.args if isinstance(call, cst.Call) else ()
    given = [argument.value for argument in sorted(arguments, key=lambda each: names.dotted(each.keyword) == "std")]
    if len(given) != 2 or not names.dotted(given[0]):
        return Declined("it is not a draw around a named mean")
    torch, importing = statements.torch_name(source)
    mean, deviation = map(source.code, given)
    text = f"{mean} + {deviation if edits.is_atom(given[1]) else f'({deviation})'} * {torch}.randn_like({mean})"
    is_alone = isinstance(source.parent(call), (cst.Assign, cst.Return, cst.Arg))
    return [*importing, *edits.replace(source, call, text if is_alone else f"({text})")]
