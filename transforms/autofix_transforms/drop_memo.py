"""Stops a function from remembering a value that it must compute afresh."""

from __future__ import annotations

import libcst as cst

from autofix_transforms import edits, statements
from autofix_transforms.analysis import names
from autofix_transforms.analysis.source import Declined, Source

_CACHES = ("cache", "lru_cache", "cached_property")


def memo_of(source: Source, computed: cst.CSTNode) -> cst.If | cst.Decorator | None:
    """The test or the decorator by which this code runs only the first time."""
    function = source.scope(computed)
    for each in source.ancestry(computed):
        if isinstance(each, cst.If) and source.contains(each.body, computed) and _tests(source, each, each.body):
            return each
        if each is function:
            break
    if not isinstance(function, cst.FunctionDef):
        return None
    for decorator in function.decorators:
        called = decorator.decorator
        if names.last_name(called.func if isinstance(called, cst.Call) else called) in _CACHES:
            return decorator
    early = (statement for statement in source.body(function.body) if source.end(statement) <= source.start(computed))
    returning = (each for each in early if isinstance(each, cst.If) and source.find(each.body, cst.Return))
    return next((each for each in returning if _tests(source, each, function.body)), None)


def _tests(source: Source, guard: cst.If, code: cst.CSTNode) -> bool:
    """Whether the guard looks at something that the code fills."""
    strings = {f"self.{each.raw_value}" for each in source.find(guard.test, cst.SimpleString)}
    tested = names.reads(source, guard.test) | strings
    return guard.orelse is None and names.touches(tested, names.writes(source, code))


def drop_memo(source: Source, computed: cst.CSTNode) -> edits.Rewrite:
    memo = memo_of(source, computed)
    if memo is None:
        return Declined("nothing memoises it")
    if isinstance(memo, cst.Decorator):
        if names.last_name(memo.decorator) == "cached_property":
            return edits.replace(source, memo.decorator, "property")
        return statements.remove_decorator(source, memo)
    if not source.contains(memo, computed):
        return statements.remove(source, [memo])
    return statements.unwrap(source, memo)
