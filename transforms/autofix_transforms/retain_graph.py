"""Adds `retain_graph=True` or `create_graph=True` to a backward call, or takes a needless one out."""

from __future__ import annotations

import libcst as cst

from autofix_transforms import edits
from autofix_transforms.analysis import names
from autofix_transforms.analysis.source import Declined, Source


def _switch_on(source: Source, call: cst.Call, flag: str) -> edits.Rewrite:
    if given := names.keyword(call, flag):
        return edits.replace(source, given.value, "True")
    return edits.add_argument(source, call, f"{flag}=True")


def retain_graph(source: Source, call: cst.Call) -> edits.Rewrite:
    return _switch_on(source, call, "retain_graph")


def create_graph(source: Source, call: cst.Call) -> edits.Rewrite:
    return _switch_on(source, call, "create_graph")


def release_graph(source: Source, call: cst.Call) -> edits.Rewrite:
    given = names.keyword(call, "retain_graph")
    if given is None or names.dotted(given.value) != "True" or names.keyword(call, "create_graph"):
        return Declined("the call does not simply retain its graph")
    return edits.remove_argument(source, call, given)
