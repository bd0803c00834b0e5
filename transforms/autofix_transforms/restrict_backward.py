"""Adds `inputs=` to a backward call, so that its loss trains only the parameters it is meant for."""

from __future__ import annotations

import libcst as cst

from autofix_transforms import edits
from autofix_transforms.analysis import names
from autofix_transforms.analysis.source import Declined, Source


def restrict_backward(source: Source, call: cst.Call, parameters: str) -> edits.Rewrite:
    if names.keyword(call, "inputs"):
        return Declined("the backward call already names its inputs")
    return edits.add_argument(source, call, f"inputs={parameters}")
