"""Changes how a program is written, and not what it computes."""

from __future__ import annotations

import ast
import builtins
import itertools
import random
import re

import libcst as cst

from benchmarks.planted.programs import Files
from benchmarks.planted.syntax import Program, callee, keyword, last_word, within
from benchmarks.planted.training import bound

SEEDING = re.compile(r"^ *torch\.manual_seed\((\d+)\)\n", re.MULTILINE)
SYLLABLES = ("ba", "do", "fi", "gu", "ka", "lo", "mi", "nu", "pe", "ra", "so", "ti", "vu", "ze")


def disguise(files: Files, rng: random.Random) -> Files:
    """Apply a random choice of the changes below. A program may lose its seed, which `seed_of` finds beforehand."""
    if rng.random() < 0.3:
        files = with_while_loops(files)
    if rng.random() < 0.7:
        files = renamed(files, rng)
    if rng.random() < 0.3:
        files = unseeded(files)
    return files


def seed_of(files: Files) -> int:
    return next(int(found[1]) for text in files.values() if (found := SEEDING.search(text)))


def unseeded(files: Files) -> Files:
    return {name: SEEDING.sub("", text) for name, text in files.items()}


def with_retained_graphs(files: Files) -> Files:
    """What a user does who follows the error message's advice."""
    program = Program(files)
    plain = (call for call in program.calls("backward") if not keyword(call, "retain_graph"))
    return program.edited(*(program.call_with(call, "retain_graph=True") for call in plain))


def with_while_loops(files: Files) -> Files:
    program = Program(files)
    for loop in program.all(ast.For):
        if callee(loop.iter) == "range" and len(bounds := within(loop.iter, ast.Call)[0].args) == 1:
            counter = program.text(loop.target)
            header = f"{counter} = 0\nwhile {counter} < {program.text(bounds[0])}:"
            body = program.text(loop).partition("\n")[2]
            return with_while_loops(program.edited(program.replace(loop, f"{header}\n{body}\n    {counter} += 1")))
    return files


def renamed(files: Files, rng: random.Random) -> Files:
    """Give the program's own variables, attributes, functions and classes names that say nothing."""
    old = sorted(_own_names(Program(files)))
    fresh = rng.sample(["".join(parts) for parts in itertools.product(SYLLABLES, repeat=3)], len(old))
    new = {a: b.upper() if a.isupper() else b.title() if a[0].isupper() else b for a, b in zip(old, fresh, strict=True)}

    class Renamer(cst.CSTTransformer):
        def leave_Name(self, original_node: cst.Name, updated_node: cst.Name) -> cst.Name:
            return updated_node.with_changes(value=new.get(updated_node.value, updated_node.value))

    return {name: cst.parse_module(text).visit(Renamer()).code for name, text in files.items()}


def _own_names(program: Program) -> set[str]:
    """The names that the program defines, less those that a library may know too."""
    classes = {each.name for each in program.all(ast.ClassDef)}
    defined = classes | {each.name for each in program.all(ast.FunctionDef)} | {a.arg for a in program.all(ast.arg)}
    defined = defined.union(*map(bound, program.all(ast.Module)))
    instances = {"self"}.union(*(bound(made) for made in program.all(ast.Assign) if callee(made.value) in classes))
    shared = {"self", "forward", "__init__", *dir(builtins), *(name.removesuffix(".py") for name in program.files)}
    shared |= {part.attr for part in program.all(ast.Attribute) if last_word(part.value) not in instances}
    shared |= {given.arg or "" for given in program.all(ast.keyword)}
    shared |= {str(constant.value) for constant in program.all(ast.Constant)}
    return defined - shared
