"""Makes the program compute once what it should compute for each update."""

from __future__ import annotations

import ast
import textwrap
from collections.abc import Iterator

from benchmarks.planted.faults import Fault
from benchmarks.planted.syntax import HERE, Program, blamed, callee, calls, last_word, receiver, within, words
from benchmarks.planted.training import bindings, bound, is_training_loop, training_loops


def lost_reset(program: Program) -> Iterator[Fault]:
    """A sum or a list of losses is emptied only once."""
    for call in program.calls("clear"):
        blame = program.blame(*_growth(program, last_word(receiver(call))))
        yield Fault("accumulator", program.edited(program.remove(program.statement(call)), *blame))
        yield Fault("accumulator", program.edited(program.replace(call, program.text(call.func) + HERE), *blame))
    for reset in program.all(ast.Assign):
        loops = [loop for loop in training_loops(program) if loop in program.ancestors(reset)]
        if loops and program.text(reset.value) in ("0", "0.0", "[]"):
            name = last_word(reset.targets[0])
            if any(".item()" in program.text(each) for each in _growth(program, name)):
                continue  # a total of plain numbers has no graph, so it is no fault of autograd's
            edits = [program.remove(reset), *program.blame(*_growth(program, name))]
            if not any(name in bound(other) for other in program.earlier(loops[-1])):
                edits.append(program.before(loops[-1], blamed(program.text(reset))))
            yield Fault("accumulator", program.edited(*edits))


def hoist(program: Program) -> Iterator[Fault]:
    """A statement that reads nothing that the loop binds moves in front of it, with the statements that it needs."""
    for loop in training_loops(program):
        for statement in loop.body:
            group = _with_inputs(program, statement)
            changing = set().union(*(bound(other) for other in loop.body if other not in group))
            changing |= bound(loop.target) if isinstance(loop, ast.For) else set()
            reads = set().union(*map(words, group))
            is_plain = all(isinstance(other, ast.Assign) for other in group) and len(group) <= 3
            if is_plain and not (reads | bound(statement)) & changing and not bound(group[0]) & words(group[0]):
                text = program.texts(group)
                broken = program.edited(program.before(loop, blamed(text)), *map(program.remove, group))
                # Computing it twice changes the figures if it draws random numbers or keeps a state.
                yield Fault("hoisted", broken, witness=program.edited(program.after(statement, text)), may_run=True)


def memoise(program: Program) -> Iterator[Fault]:
    """A function without arguments remembers its first result."""
    for function in program.all(ast.FunctionDef):
        parameters, result = [given.arg for given in function.args.args], function.body[-1]
        if parameters not in ([], ["self"]) or function.decorator_list or not isinstance(result, ast.Return):
            continue
        if not result.value or any(is_training_loop(program, node) for node in ast.walk(function)):
            continue
        twice = program.edited(
            program.before(result, f"{program.texts(function.body[:-1])}\n{program.text(result.value)}")
        )
        cached = program.before(function, "@functools.lru_cache(maxsize=None)" + HERE)
        broken = program.edited(cached, program.add_import(function, "functools"), *program.blame(function))
        yield Fault("hoisted", broken, witness=twice, may_run=True)
        if parameters and (constructor := _constructor(program, function)):
            body = f"{program.texts(function.body[:-1])}\nself.memo = {program.text(result.value)}".strip()
            text = f"if self.memo is None:\n{textwrap.indent(body, '    ')}"
            edits = [*map(program.remove, function.body[:-1]), program.after(constructor.body[-1], "self.memo = None")]
            broken = program.edited(*edits, program.replace(result, f"{blamed(text)}\nreturn self.memo"))
            yield Fault("hoisted", broken, witness=twice, may_run=True)


def move_to_init(program: Program) -> Iterator[Fault]:
    """An expression in a method that reads only attributes is computed in `__init__`."""
    parameters = {word for call in program.calls("Parameter") for word in bound(program.statement(call))}
    for value in (*program.all(ast.Call), *program.all(ast.BinOp)):
        method, statement = program.scope(value), program.statement(value)
        constructor = _constructor(program, method)
        reads_only_self = {name.id for name in within(value, ast.Name)} <= {"self", "torch", "F"}
        is_own_method = any(callee(value) == function.name for function in program.all(ast.FunctionDef))
        if not constructor or method is constructor or not reads_only_self:
            continue
        if words(value) & parameters or (is_own_method and not calls(value, "forward")):
            is_whole = isinstance(statement, ast.Assign) and statement.value is value
            name = f"self.{min(bound(statement)) if is_whole else 'derived'}"
            edits = [program.after(constructor.body[-1], blamed(f"{name} = {program.text(value)}"))]
            if is_whole:
                uses = (use for use in within(method, ast.Name) if use.id in bound(statement))
                edits += [program.remove(statement), *(program.replace(use, name) for use in uses)]
            else:
                edits.append(program.replace(value, name))
            twice = program.edited(program.before(statement, program.text(value)))
            yield Fault("derived-in-init", program.edited(*edits), witness=twice, may_run=True)


def _growth(program: Program, name: str) -> list[ast.stmt]:
    appends = (call for call in program.calls("append") if last_word(receiver(call)) == name)
    return [*bindings(program, {name}), *map(program.statement, appends)]


def _with_inputs(program: Program, statement: ast.stmt) -> list[ast.stmt]:
    group = [statement]
    for other in reversed(program.earlier(statement)):
        if any(bound(other) & words(member) for member in group):
            group.insert(0, other)
    return group


def _constructor(program: Program, method: ast.AST) -> ast.FunctionDef | None:
    owner = program.parent.get(method)
    siblings = within(owner, ast.FunctionDef) if isinstance(owner, ast.ClassDef) else []
    return next((sibling for sibling in siblings if sibling.name == "__init__"), None)
