"""Sets a flag on a call or `inputs` on a backward call, or takes a needless `retain_graph` out."""

from __future__ import annotations

import libcst as cst

from autofix_transforms import edits
from autofix_transforms.analysis import names
from autofix_transforms.analysis.source import Declined, Source


def set_flag(source: Source, call: cst.CSTNode, flag: str, value: bool) -> edits.Rewrite:
    if not isinstance(call, cst.Call):
        return Declined("it is not a call")
    if given := names.keyword(call, flag):
        return edits.replace(source, given.value, str(value))
    return edits.add_argument(source, call, f"{flag}={value}")


def retain_graph(source: Source, call: cst.CSTNode) -> edits.Rewrite:
    return set_flag(source, call, "retain_graph", True)


def create_graph(source: Source, call: cst.CSTNode) -> edits.Rewrite:
    return set_flag(source, call, "create_graph", True)


def release_graph(source: Source, call: cst.CSTNode) -> edits.Rewrite:
    assert isinstance(call, cst.Call)
    given = names.keyword(call, "retain_graph")
    if given is None or names.dotted(given.value) != "True" or names.keyword(call, "create_graph"):
        return Declined("the call does not simply retain its graph")
    return edits.remove_argument(source, call, given)


def restrict_backward(source: Source, call: cst.CSTNode, parameters: str, retain: bool = False) -> edits.Rewrite:
    assert isinstance(call, cst.Call)
    if names.keyword(call, "inputs"):
        return Declined("the backward call already names its inputs")
    if retain and names.keyword(call, "retain_graph"):
        return edits.together([retain_graph(source, call), edits.add_argument(source, call, f"inputs={parameters}")])
    return edits.add_argument(source, call, f"inputs={parameters}{', retain_graph=True' * retain}")
