"""Which of the executed cells to run again in the sandbox, and in what order."""

from __future__ import annotations

import ast
import functools
import json
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import SequenceMatcher

from autofix.fronts.magic.history import Execution
from autofix.notebook.magics import translate
from autofix.notebook.script import Step

_ABOUT_AUTOGRAD = re.compile(r"(?:Runtime|Value)Error: .*(?:grad|in-?place|backward|leaf)", re.DOTALL)
_SIMILAR = 0.75
_SIMILAR_TO_A_FAILURE = 0.6
"""From these shares of equal words on, a cell counts as an edit of an earlier one."""


def as_notebook(executions: Sequence[Execution]) -> bytes:
    """A notebook whose cell N is `In[N]`."""
    sources = {execution.count: execution.source for execution in executions}
    cells = [{"cell_type": "code", "source": sources.get(count, "")} for count in range(1, max(sources) + 1)]
    return json.dumps({"cells": cells}).encode()


class Replay:
    def __init__(self, executions: Sequence[Execution], offered: Mapping[str, int]) -> None:
        """`offered` holds the repaired cells that the user was given, each with the cell that it replaces."""
        self._offered = offered
        self._latest: dict[int, Execution] = {}
        for index, execution in reversed(list(enumerate(executions))):
            rerun = next((later for later in executions[index + 1 :] if self._is_rerun(execution, later)), None)
            self._latest[execution.count] = self._latest[rerun.count] if rerun else execution
        still_failing = [
            execution
            for execution in executions
            if execution.ending == "failed" and self._latest[execution.count] is execution
        ]
        wanted = (execution for execution in reversed(still_failing) if _ABOUT_AUTOGRAD.match(execution.error))
        self.failure = next(wanted, executions[-1] if executions[-1] in still_failing else None)
        """The failure to explain. What ran after it, such as a look at a variable, is not replayed."""
        self._executions = [
            execution for execution in executions if not self.failure or execution.count <= self.failure.count
        ]

    def once_each(self) -> list[Step]:
        """The notebook as it now stands. An earlier run of a cell stays only if a cell in between uses its names."""
        kept: list[Execution] = []
        for execution in reversed(self._executions):
            rerun = next(
                (n for n, other in enumerate(kept) if self._latest[other.count] is self._latest[execution.count]), None
            )
            if rerun is None or any(_is_needed_by(execution, other) for other in kept[:rerun]):
                kept.insert(0, execution)
        return list(map(self._step, kept))

    def as_it_happened(self) -> list[Step]:
        return list(map(self._step, self._executions))

    def _step(self, execution: Execution) -> Step:
        latest = self._latest[execution.count]
        is_current = execution.source.strip() == latest.source.strip()
        step = Step(latest.count) if is_current else Step(execution.count, outdated=True)
        if execution.ending == "ran" or execution is self.failure:
            return step
        if is_current and latest is self.failure and execution.line == latest.line:
            return step
        if execution.ending == "unknown" and is_current and latest is (self.failure or self._executions[-1]):
            return step
        if execution.line is None:
            return replace(step, may_fail=True)
        return replace(step, stop=_start_of_statement(execution.source, execution.line))

    def _is_rerun(self, earlier: Execution, later: Execution) -> bool:
        if earlier.source.strip() == later.source.strip() or self._offered.get(later.source.strip()) == earlier.count:
            return True
        if earlier.cell_id and later.cell_id and (earlier.cell_id == later.cell_id or earlier.ending == "ran"):
            return earlier.cell_id == later.cell_id
        old, new = (re.findall(r"\w+", execution.source) for execution in (earlier, later))
        matcher = SequenceMatcher(None, old, new, autojunk=False)
        least = _SIMILAR_TO_A_FAILURE if earlier.ending == "failed" else _SIMILAR
        return matcher.quick_ratio() >= least and matcher.ratio() >= least


def _tree(source: str) -> tuple[ast.Module, list[int]]:
    """The cell's syntax, and for each line of that the line of the cell."""
    cell = translate(source, "")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the kernel has shown them
        return ast.parse(cell.code), [line.number for line in cell.lines]


def _start_of_statement(source: str, line: int) -> int:
    tree, numbers = _tree(source)
    starts = (min(part.lineno for part in (node, *getattr(node, "decorator_list", ()))) for node in tree.body)
    return max((numbers[start - 1] for start in starts if numbers[start - 1] <= line), default=1)


def _is_needed_by(earlier: Execution, later: Execution) -> bool:
    bound = _names(earlier)[0]
    return "*" in bound or bool(bound & _names(later)[1])


@functools.lru_cache(maxsize=1024)
def _names(execution: Execution) -> tuple[set[str], set[str]]:
    """The global names that the cell may set, and those that it takes from other cells."""
    bound: set[str] = set()
    taken: set[str] = set()
    for statement in _tree(execution.source)[0].body:
        nodes = list(ast.walk(statement))
        names = [node for node in nodes if isinstance(node, ast.Name)]
        stored = {node.id for node in names if isinstance(node.ctx, ast.Store)}
        loaded = {node.id for node in names if isinstance(node.ctx, ast.Load)}
        updated = {ast.unparse(node.target) for node in nodes if isinstance(node, ast.AugAssign)}
        taken |= (loaded | updated) - bound
        if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            bound.add(statement.name)
        else:
            imported = (node.asname or node.name.partition(".")[0] for node in nodes if isinstance(node, ast.alias))
            bound |= {*stored, *imported}
    return bound, taken
