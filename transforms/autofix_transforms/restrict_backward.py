"""Adds `inputs=` to a backward call, so that its loss trains only the parameters it is meant for."""

from __future__ import annotations

import libcst as cst

from autofix_transforms import edits
from autofix_transforms.analysis import names
from autofix_transforms.analysis.source import Declined, Source
from autofix_transforms.retain_graph import retain_graph


def restrict_backward(source: Source, call: cst.Call, parameters: str, retain: bool = False) -> edits.Rewrite:
    if names.keyword(call, "inputs"):
        return Declined("the backward call already names its inputs")
    if retain and names.keyword(call, "retain_graph"):
        return edits.together([retain_graph(source, call), edits.add_argument(source, call, f"inputs={parameters}")])
    return edits.add_argument(source, call, f"inputs={parameters}{', retain_graph=True' * retain}")
