"""Gives a reader or a writer its own copy of a tensor."""

from __future__ import annotations

import libcst as cst

from autofix_transforms import edits, statements
from autofix_transforms.analysis.source import Declined, Source


def clone_value(source: Source, value: cst.CSTNode) -> edits.Rewrite:
    return edits.append(source, value, ".clone()")


def copy_container(source: Source, value: cst.CSTNode) -> edits.Rewrite:
    return edits.append(source, value, ".copy()")


def clone_before(source: Source, write: cst.CSTNode, name: str) -> edits.Rewrite:
    statement = source.statement(write)
    if statement is None:
        return Declined("the write is not in a statement")
    return statements.insert_before(source, statement, statements.written(f"{name} = {name}.clone()"))
