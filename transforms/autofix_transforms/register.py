"""Makes parameters known to their module, or to an optimizer."""

from __future__ import annotations

from collections.abc import Sequence

import libcst as cst

from autofix_transforms import edits, statements
from autofix_transforms.analysis import names
from autofix_transforms.analysis.source import Declined, Source


def wrap_in(source: Source, value: cst.CSTNode, holder: str) -> edits.Rewrite:
    """`holder` is a class of `torch.nn`."""
    torch, importing = statements.torch_name(source)
    if "nn" in names.imported(source):
        return edits.surround(source, value, f"nn.{holder}(", ")")
    return [*importing, *edits.surround(source, value, f"{torch}.nn.{holder}(", ")")]


def convert_inside(source: Source, parameter: cst.CSTNode) -> edits.Rewrite:
    """`Parameter(x).to(device)` becomes `Parameter(x.to(device))`."""
    whole = parameter
    while isinstance(method := source.parent(whole), cst.Attribute) and isinstance(
        call := source.parent(method), cst.Call
    ):
        whole = call
    if whole is parameter or not isinstance(parameter, cst.Call) or not parameter.args:
        return Declined("there is nothing to change")
    start, end = source.end(parameter), source.end(whole)
    return [*edits.append(source, parameter.args[0].value, source.text[start:end]), edits.Edit(start, end, "")]


def given_parameters(optimizer: cst.CSTNode) -> cst.BaseExpression | None:
    if not isinstance(optimizer, cst.Call) or not optimizer.args:
        return None
    given = names.keyword(optimizer, "params") or optimizer.args[0]
    return None if given.star else given.value


def add_parameters(source: Source, given: cst.BaseExpression, added: Sequence[str]) -> edits.Rewrite:
    """Each of `added` gives several parameters if it ends in a call, and else is one."""
    members = ", ".join(f"*{each}" if each.endswith(")") else each for each in added)
    several = [each if each.endswith(")") else f"[{each}]" for each in added]
    if isinstance(given, (cst.List, cst.Tuple)) and given.elements:
        last = given.elements[-1].value
        is_group = isinstance(last, cst.Dict) or names.dotted(getattr(last, "func", None)) == "dict"
        text = ", ".join(f'{{"params": {each}}}' for each in several) if is_group else members
        return edits.surround(source, last, "", f", {text}")
    if isinstance(given, cst.Call) and names.last_name(given.func) == "chain":
        return edits.add_argument(source, given, ", ".join(several))
    if isinstance(given, cst.BinaryOperation):
        lists = (f"list({each})" if each.endswith(")") else each for each in several)
        return edits.surround(source, given, "", "".join(f" + {each}" for each in lists))
    return edits.surround(source, given, "[*", f", {members}]")
