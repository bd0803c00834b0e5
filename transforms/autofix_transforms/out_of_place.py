"""`x += y` becomes `x = x + y`, `x.mul_(y)` becomes `x = x.mul(y)`, and `out=x` becomes an assignment."""

from __future__ import annotations

import libcst as cst

from autofix_transforms import edits
from autofix_transforms.analysis import names
from autofix_transforms.analysis.source import Declined, Source
from autofix_transforms.edits import Edit, Rewrite

_LOOSEST_FIRST = ("|", "^", "&", "<< >>", "+ -", "* / // % @", "**")
_STRENGTH = {symbol: level for level, symbols in enumerate(_LOOSEST_FIRST) for symbol in symbols.split()}
_DRAWS = ("normal_", "uniform_", "random_", "bernoulli_", "exponential_")
_NO_TWIN = ("copy_", "zero_", "fill_", "fill_diagonal_", "resize_", "set_", "apply_", *_DRAWS)


def out_of_place(source: Source, write: cst.CSTNode) -> Rewrite:
    if isinstance(write, cst.AugAssign):
        return _operator(source, write)
    if isinstance(write, cst.Call) and (out := names.keyword(write, "out")):
        return _bound(source, write, out.value, edits.remove_argument(source, write, out))
    if isinstance(write, cst.Call) and names.is_inplace_name(names.last_name(write.func)):
        return _method(source, write)
    return Declined("this write has no out-of-place form")


def return_result(source: Source, write: cst.CSTNode) -> Rewrite:
    """For the last statement of a hook, whose caller takes what it returns in place of the tensor."""
    statement, function = source.statement(write), source.scope(write)
    is_last = isinstance(function, cst.FunctionDef) and source.body(function.body)[-1] is statement
    if not is_last or statement is None or source.find(function, cst.Return):
        return Declined("the write does not end its function")
    start = source.start(statement)
    if isinstance(write, cst.AugAssign):
        rewrite = _operator(source, write)
        return (
            rewrite
            if isinstance(rewrite, Declined)
            else [Edit(start, rewrite[0].end, "return " + rewrite[0].text[1:].lstrip()), *rewrite[1:]]
        )
    if not isinstance(write, cst.Call) or names.last_name(write.func) in _NO_TWIN or names.keyword(write, "out"):
        return Declined("this write has no out-of-place form")
    return [Edit(start, start, "return "), Edit(source.end(write.func) - 1, source.end(write.func), "")]


def copy_out(source: Source, write: cst.CSTNode) -> Rewrite:
    """`f(x, out=y)` becomes `y.copy_(f(x))`, for a target that others see."""
    out = names.keyword(write, "out") if isinstance(write, cst.Call) else None
    if out is None or not isinstance(write, cst.Call) or not edits.is_atom(out.value):
        return Declined("the call has no plain `out=`")
    start, end = source.outer(write)
    opening = Edit(start, start, f"{source.code(out.value)}.copy_(")
    return [opening, *edits.remove_argument(source, write, out), Edit(end, end, ")")]


def written_by(source: Source, write: cst.CSTNode) -> cst.BaseExpression | None:
    """The expression whose tensor a write changes."""
    if isinstance(write, cst.AugAssign):
        return write.target
    if isinstance(write, cst.Subscript):
        return write
    if not isinstance(write, cst.Call):
        return None
    if out := names.keyword(write, "out"):
        return out.value
    if not names.is_inplace_name(names.last_name(write.func)):
        return None
    if isinstance(write.func, cst.Attribute) and not _is_function(source, write):
        inner = write.func.value
        return (written_by(source, inner) if isinstance(inner, cst.Call) else None) or inner
    return write.args[0].value if write.args else None


def is_slice_of_tensor(target: cst.CSTNode) -> bool:
    """`xs[i]` may be an entry of a list, which can be replaced; `x[:, 0]` cannot be."""
    return isinstance(target, cst.Subscript) and (len(target.slice) > 1 or isinstance(target.slice[0].slice, cst.Slice))


def _is_function(source: Source, call: cst.Call) -> bool:
    return not isinstance(call.func, cst.Attribute) or names.is_torchs(source, call.func)


def _operator(source: Source, statement: cst.AugAssign) -> Rewrite:
    if source.find(statement.target, cst.Call):
        return Declined("its target would be evaluated twice")
    symbol = source.code(statement.operator).strip().removesuffix("=")
    start = source.text.index(symbol, source.outer(statement.target)[1])
    end = start + len(symbol) + 1
    space = " " if source.text[end].isspace() else ""
    rewrite = [Edit(start, end, f"={space}{source.code(statement.target)}{space}{symbol}")]
    if not binds_tighter(source, statement.value, symbol):
        first, last = source.outer(statement.value)
        rewrite += [Edit(first, first, "("), Edit(last, last, ")")]
    return rewrite


def binds_tighter(source: Source, value: cst.BaseExpression, symbol: str) -> bool:
    if isinstance(value, cst.BinaryOperation) and not value.lpar:
        return _STRENGTH[source.code(value.operator).strip()] > _STRENGTH[symbol]
    if isinstance(value, cst.UnaryOperation):
        return not isinstance(value.operator, cst.Not) or bool(value.lpar)
    return edits.is_atom(value) or isinstance(value, cst.BaseNumber)


def _method(source: Source, call: cst.Call) -> Rewrite:
    if names.last_name(call.func) in _NO_TWIN:
        return Declined(f"`{names.last_name(call.func)}` has no out-of-place twin")
    end = source.end(call.func)
    return _bound(source, call, written_by(source, call), [Edit(end - 1, end, "")])


def _bound(source: Source, call: cst.Call, target: cst.BaseExpression | None, rewrite: list[Edit]) -> Rewrite:
    """Where the call's result is thrown away, the target must now be given it."""
    whole: cst.CSTNode = call
    while isinstance(link := source.parent(whole), cst.Attribute) and names.is_inplace_name(link.attr.value):
        whole = source.parent(link) or link
    if not isinstance(source.parent(whole), cst.Expr):
        return rewrite
    if target is None or not names.dotted(target):
        return Declined("the result has no name to go back to")
    start = source.outer(whole)[0]
    return [Edit(start, start, f"{source.code(target)} = "), *rewrite]
