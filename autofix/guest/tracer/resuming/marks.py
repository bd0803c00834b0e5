"""Compiles the user's files so that they say which statements are reached and when a loop turns. No position moves.

This runs before torch is imported, and the host reads it to know where the marks are.
"""

from __future__ import annotations

import ast
import builtins
import contextlib
import os
import sys
from collections import Counter
from types import FrameType
from typing import Any, Iterator

FOLDER = "snapshots"
"""Among a run's facts."""
REACHED, EVERYTHING = "reached", "*"
"""The file that lists each mark as it is first reached, and its line for when marks no longer tell."""
DEVIATES = "deviates"
"""The file by which a later run says that it trains differently where other runs skip."""
UNSEEN = "unseen "
"""Before a file's name: its code may run where no mark tells."""
BLOCKS = ("body", "orelse", "finalbody")
LOOPS = (ast.For, ast.While)

_ON, _DONE, _REACH, _ENTER, _TURN, _SKIP, _STOPS = (
    f"__autofix_{name}__" for name in ("on", "done", "reach", "enter", "turn", "skip", "stops")
)
_READ_BYTECODE = ("numba", "datasets")
"""One compiles it, and the other's cache is keyed by it."""
_CO_GENERATOR = 0x20
_MOST_IDLE_TURNS = 10_000
"""A loop that turns this often with no backward call inside is no training loop, and runs on at full speed."""
_open, _write, _close, _remove = os.open, os.write, os.close, os.remove


class Skip(BaseException):
    """Leaves the current turn of a loop."""


class Loop:
    """One execution of a loop statement."""

    def __init__(self, name: str, frame: FrameType, lines: range, began: int) -> None:
        self.name, self._code, self.lines = name, frame.f_code, lines
        self.began = self.seen = began
        """The backward calls made before it, and before its latest turn."""
        self.turn = -1
        self.depth = 0
        """Among the loops that run, once a listener has asked."""

    def runs_in(self, frame: FrameType) -> bool:
        return frame.f_code is self._code and frame.f_lineno in self.lines


class Listener:
    skipping: Loop | None = None

    @property
    def backwards(self) -> int:
        return 0

    def reaches(self) -> None:
        """Called before a statement runs for the first time."""

    def skips(self, loop: Loop, frame: FrameType) -> bool:
        """Called at the head of a turn that follows a backward call, and of each turn while `skipping`."""
        return False


class Marks:
    def __init__(self, facts: str, loops: list[str] | None) -> None:
        """A run that resumes is given the `loops` that it may skip in, and does not say what it reaches."""
        self.listener = Listener()
        self.is_on = loops != []
        self._folder, self._wanted = os.path.join(facts, FOLDER), loops
        self._loops: dict[str, Loop] = {}
        self._done: set[str] = set()
        self._idle_turns: Counter[str] = Counter()
        calls = {_REACH: self._reach, _ENTER: self._enter, _TURN: self._turn, _STOPS: self._stops}
        vars(builtins).update({_ON: self.is_on, _DONE: self._done, _SKIP: Skip, **calls})

    def marked(self, tree: ast.Module, file: str) -> ast.Module:
        if _imports(tree).isdisjoint(_READ_BYTECODE):
            _Marker(os.path.realpath(file), self._wanted).mark(tree, "", can_skip=True)
        else:
            self.cannot_see(file)
        return tree

    def cannot_see(self, file: str) -> None:
        if (mark := UNSEEN + os.path.realpath(file)) not in self._done:
            self._reach(mark)

    def switch_off(self) -> None:
        if self.is_on:
            self._reach(EVERYTHING)
        self.is_on = vars(builtins)[_ON] = False

    def running(self, loop: Loop, head: FrameType) -> list[Loop]:
        """At the head of a turn, which has the position of its first statement. That may be a loop too."""
        loops = list(self._loops.values())
        found = [each for each in loops if each.runs_in(head) and each.lines.start <= loop.lines.start]
        frame = head.f_back
        while frame is not None:
            found += [each for each in loops if each.runs_in(frame)]
            frame = frame.f_back
        return found

    def _reach(self, mark: str) -> None:
        self._done.add(mark)
        self.listener.reaches()
        path, line = os.path.join(self._folder, REACHED), os.fsencode(mark) + b"\n"
        if self._wanted is None and not _appended(path, line):
            with contextlib.suppress(OSError):  # a list with a gap would pass an edit that was reached
                _remove(path)

    def _enter(self, name: str, first: int, last: int) -> None:
        frame = sys._getframe(1)
        if frame.f_code.co_flags & _CO_GENERATOR:  # it feeds a training loop
            self._done.add(name)
        else:
            self._loops[name] = Loop(name, frame, range(first, last + 1), self.listener.backwards)

    def _turn(self, name: str) -> bool:
        loop, backwards = self._loops[name], self.listener.backwards
        loop.turn += 1
        if loop.seen == backwards and loop is not self.listener.skipping:
            self._idle_turns[name] += 1
            if self._idle_turns[name] > _MOST_IDLE_TURNS:
                self._done.add(name)
            return False
        loop.seen = backwards
        self._idle_turns[name] = 0
        return self.listener.skips(loop, sys._getframe(1))

    def _stops(self, name: str) -> bool:
        skip: Any = sys.exc_info()[1]
        return bool(skip.args[0] == name)


def _appended(path: str, line: bytes) -> bool:
    try:
        file = _open(path, os.O_WRONLY | os.O_APPEND | getattr(os, "O_BINARY", 0))
        try:
            return _write(file, line) == len(line)
        finally:
            _close(file)
    except OSError:
        return False


current: Marks | None = None


def install(facts: str, loops: list[str] | None) -> Marks:
    global current
    current = Marks(facts, loops)
    return current


def holders(node: ast.AST) -> tuple[Any, ...]:
    """A statement, and its clauses that have blocks of their own."""
    return (node, *getattr(node, "handlers", ()), *getattr(node, "cases", ()))


def marks_of(file: str, owner: ast.AST, block: list[ast.stmt]) -> Iterator[str | None]:
    """For each statement: the mark that stands before it, if one does."""
    is_due = True
    for node in block:
        is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        if is_text or getattr(node, "module", None) == "__future__" or isinstance(owner, ast.ClassDef):
            yield None
        else:
            yield f"{file}:{node.lineno}:{node.col_offset}" if is_due else None
            is_due = isinstance(owner, ast.Module) or hasattr(node, "body") or hasattr(node, "cases")


def _imports(tree: ast.Module) -> set[str]:
    names = [alias.name for node in _statements(tree) if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module or "" for node in _statements(tree) if isinstance(node, ast.ImportFrom) and not node.level]
    return {name.partition(".")[0] for name in names}


def _statements(node: ast.AST) -> Iterator[ast.stmt]:
    for holder in holders(node):
        for name in BLOCKS:
            for statement in getattr(holder, name, ()):
                yield statement
                yield from _statements(statement)


class _Marker:
    def __init__(self, file: str, wanted: list[str] | None) -> None:
        self._file, self._wanted = file, wanted
        self._loops: dict[str, int] = {}

    def mark(self, node: Any, scope: str, can_skip: bool) -> None:
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
            scope, can_skip = f"{scope}.{node.name}", isinstance(node, ast.FunctionDef)
        for holder in holders(node):
            for name in (name for name in BLOCKS if hasattr(holder, name)):
                block, lines = getattr(holder, name), []
                for statement, mark in zip(block, list(marks_of(self._file, holder, block))):
                    if mark and self._wanted is None:
                        lines.append(_at(statement, ast.Expr(_guarded(_REACH, mark))))
                    lines += self._lines(statement, scope, can_skip)
                setattr(holder, name, lines)

    def _lines(self, node: Any, scope: str, can_skip: bool) -> list[ast.stmt]:
        if not (can_skip and isinstance(node, LOOPS)):
            self.mark(node, scope, can_skip)
            return [node]
        # By its place among the loops, which an edit leaves as it is.
        self._loops[scope] = place = self._loops.get(scope, 0) + 1
        name, head = f"{self._file}:{scope}#{place}", node.body[0]
        self.mark(node, scope, can_skip)
        if name in (self._wanted or ()):
            stops = _call(_STOPS, name)
            handler = ast.ExceptHandler(_name(_SKIP), None, [ast.If(stops, [ast.Continue()], [ast.Raise()])])
            catching = _at(head, ast.Try([], [handler], [], []))
            catching.body, node.body = node.body, [catching]
        node.body.insert(0, _at(head, ast.If(_guarded(_TURN, name), [ast.Continue()], [])))
        return [_at(node, ast.Expr(_guarded(_ENTER, name, node.lineno, node.end_lineno or node.lineno))), node]


def _name(name: str) -> ast.expr:
    return ast.Name(name, ast.Load())


def _call(function: str, *arguments: Any) -> ast.expr:
    return ast.Call(_name(function), [ast.Constant(argument) for argument in arguments], [])


def _guarded(function: str, key: str, *arguments: Any) -> ast.expr:
    """It costs two look-ups once the key is done, and torch.compile sees only the flag."""
    is_due = ast.Compare(ast.Constant(key), [ast.NotIn()], [_name(_DONE)])
    return ast.BoolOp(ast.And(), [_name(_ON), is_due, _call(function, key, *arguments)])


def _at(place: ast.stmt, node: Any) -> Any:
    for part in ast.walk(node):
        ast.copy_location(part, place)
    return node
