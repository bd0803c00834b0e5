"""Hands a reentrant checkpoint, as arguments, the tensors that its function closes over."""

from __future__ import annotations

from collections.abc import Collection

import libcst as cst

from autofix_transforms import edits
from autofix_transforms.analysis import names
from autofix_transforms.analysis.source import Declined, Source


def pass_to_checkpoint(source: Source, call: cst.Call, tensors: Collection[str]) -> edits.Rewrite:
    """`tensors` are the names that may hold a tensor with a graph."""
    positional = [arg.value for arg in call.args if arg.keyword is None]
    function = _function(source, positional[0]) if positional else None
    if function is None or not 0 < len(positional) - 1 <= len(function.params.params):
        return Declined("the checkpointed function is not a plain local one")
    own = {*names.parameters(function), *names.binds(source, function.body)}
    closed = sorted({name.split(".")[0] for name in names.reads(source, function.body)} & set(tensors) - own)
    if not closed:
        return Declined("the checkpointed function closes over no tensor")
    extra = "".join(f", {name}" for name in closed)
    last = function.params.params[len(positional) - 2]
    if last.default:
        return Declined("the checkpointed function is not a plain local one")
    ends = source.end(last.annotation or last.name), source.outer(positional[-1])[1]
    return [edits.Edit(end, end, extra) for end in ends]


def _function(source: Source, value: cst.BaseExpression) -> cst.Lambda | cst.FunctionDef | None:
    if isinstance(value, cst.Lambda):
        return value
    defined = source.find(source.scope(value), cst.FunctionDef)
    return next((definition for definition in defined if definition.name.value == names.dotted(value)), None)
