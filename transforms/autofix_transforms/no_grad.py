"""Puts a write to a parameter under `torch.no_grad()`."""

from __future__ import annotations

from collections.abc import Sequence

import libcst as cst

from autofix_transforms import edits, statements
from autofix_transforms.analysis.source import Declined, Source, Statement


def no_grad(source: Source, run: Sequence[Statement]) -> edits.Rewrite:
    """`run` holds neighbouring statements of one block."""
    block = source.block(run[0])
    if isinstance(block, cst.SimpleStatementSuite):  # `for p in params: p -= ...` has no room for a `with`
        header = source.statement(block)
        if header is None or isinstance(header, (cst.FunctionDef, cst.ClassDef)):
            return Declined("the write is in a one-line definition")
        run = [header]
    sharing = {source.parent(each) for each in run if not statements.owns_lines(source, each)}
    run = [sibling for sibling in source.siblings(run[0]) if sibling in run or source.parent(sibling) in sharing]
    torch, importing = statements.torch_name(source)
    body = statements.indented(source, statements.lift_run(source, run))
    wrapped = statements.substitute(source, run, [*statements.written(f"with {torch}.no_grad():"), *body])
    return edits.together([importing, wrapped])
