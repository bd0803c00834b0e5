"""Whether an edit lies wholly in statements that a run had not reached."""

from __future__ import annotations

import ast
import symtable
from collections import Counter
from collections.abc import Container, Iterator
from pathlib import Path

from autofix.guest.tracer.resuming.marks import BLOCKS, LOOPS, holders, marks_of
from autofix.model.text import source_text

_CLAUSES = ("handlers", "cases")
_SHAPING = (*LOOPS, ast.Lambda, ast.Yield, ast.YieldFrom)
"""Reached or not, a `yield` makes a generator, and loops and lambdas are known by their order."""


def is_unreached(path: Path, before: bytes, after: bytes, reached: Container[str]) -> bool:
    """The file must have been loaded with its marks."""
    texts = [source_text(each, path) for each in (before, after)]
    try:
        old, new = map(ast.parse, (before, after))
        names, new_names = (dict(_bindings(symtable.symtable(text, str(path), "exec"))) for text in texts)
    except (SyntaxError, ValueError):
        return False
    # An assignment makes a name local to its whole function.
    if any(names[key] != new_names[key] for key in names.keys() & new_names.keys()) or _shape(old) != _shape(new):
        return False
    return _acts_alike(str(path), old, new, reached)


def is_marked(path: Path, source: bytes, reached: Container[str]) -> bool:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return False
    return next(filter(None, marks_of(str(path), tree, tree.body)), "") in reached


def _bindings(table: symtable.SymbolTable, scope: str = "") -> Iterator[tuple[tuple[str, str], tuple[bool, bool]]]:
    for symbol in table.get_symbols() if scope else ():
        yield (scope, symbol.get_name()), (symbol.is_global(), symbol.is_free())
    seen = Counter[str]()
    for child in table.get_children():
        seen[name := child.get_name()] += 1
        yield from _bindings(child, f"{scope}.{name}#{seen[name]}")


def _shape(tree: ast.AST) -> list[type]:
    return [type(node) for node in ast.walk(tree) if isinstance(node, _SHAPING)]


def _acts_alike(file: str, old: ast.AST, new: ast.AST, reached: Container[str]) -> bool:
    """For a statement that was reached."""
    ours, theirs = holders(old), holders(new)
    if list(map(_head, ours)) != list(map(_head, theirs)):
        return False
    for owner, twin in zip(ours, theirs, strict=True):
        for name in (name for name in BLOCKS if hasattr(owner, name)):
            block, other = getattr(owner, name), getattr(twin, name)
            marks = enumerate(marks_of(file, owner, block))
            end = next((place for place, mark in marks if mark and mark not in reached), None)
            if len(block[:end]) != len(other[:end]):
                return False
            if not all(_acts_alike(file, *pair, reached) for pair in zip(block[:end], other[:end], strict=True)):
                return False
    return True


def _head(node: ast.AST) -> object:
    """A statement without its blocks, and without positions."""
    fields = (value for name, value in ast.iter_fields(node) if name not in (*BLOCKS, *_CLAUSES))
    parts = (part for value in fields for part in (value if isinstance(value, list) else [value]))
    return type(node), [ast.dump(part) if isinstance(part, ast.AST) else part for part in parts]
