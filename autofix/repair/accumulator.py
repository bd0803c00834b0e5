"""`accumulator`: a sum or list that only grows, and has already been a loss."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterable, Iterator

import libcst as cst
from autofix_transforms.analysis import names, slices
from autofix_transforms.reset_accumulator import reset_after, reset_first, start_in_loop
from autofix_transforms.statements import insert_before, written

from autofix.flow.evidence import NoEvidence
from autofix.flow.frontier import Frontier
from autofix.flow.history import history_of
from autofix.model.edit import Candidate, Option
from autofix.model.graph import Variable
from autofix.model.report import Finding
from autofix.model.wording import listed
from autofix.repair import carried, detaching
from autofix.repair.code import Place, candidate
from autofix.repair.context import Context

_ALONE = "each backward call is meant to see only its own terms"
_EXTENDS = re.compile(r"Add|Sub|Cat|CopySlices|Select|Slice")


def option(context: Context, frontier: Frontier) -> Option:
    growing = _growing_sums(context, frontier) or _growing_lists(context, frontier)
    if not growing or not history_of(frontier, frontier.producers[0]).accumulates:
        raise NoEvidence("no statement was found that adds to it")
    return _explained(context, *growing[0], lambda: _resets(context, growing))


def between_two_calls(context: Context) -> Option:
    """A sum that has been one backward call's loss is added to for the next, in the same iteration."""
    earlier, root = context.backward(max(context.call.repeats)), context.fault.graph.roots[0]
    if earlier is None:
        raise NoEvidence("the earlier backward call was not seen")
    first, grower = context.code.forked(earlier.stack, root.stack)
    name = _extended_name(grower.at(grower.statement))
    start = _start(grower, name) if name else None
    if name is None or start is None:
        raise NoEvidence("the sum's first value was not found")
    anchor = grower.source.member(grower.source.block(first.statement), grower.node) or grower.statement
    rewrite = insert_before(grower.source, anchor, written(f"{name} = {grower.source.code(start.node)}"))
    reset = candidate(f"start `{name}` afresh before {grower.at(anchor).where}", [(grower, rewrite)], _ALONE)
    return _explained(context, grower.at(grower.statement), name, lambda: [reset])


def _explained(context: Context, grower: Place, name: str, candidates: Callable[[], Iterable[Candidate]]) -> Option:
    finding = Finding(
        kind="accumulator",
        message=f"`{name}` is never reset, so each loss still holds the terms of the updates before it",
        detail=context.consequence(),
        culprit=grower.span,
        culprit_note="only ever grows",
        related=context.fails(),
    )
    question = carried.question_about(f"`{name}`", grower)
    return Option(finding, candidates, "Start it afresh: each update uses only its own terms.", question)


def _growing_sums(context: Context, frontier: Frontier) -> list[tuple[Place, str]]:
    found, held = {}, detaching.shapes(frontier.holders())
    for stack in dict.fromkeys(node.stack for node in frontier.consumers if node.stack and _EXTENDS.match(node.name)):
        place = context.code.place(stack[-1])
        grower = place.at(place.statement)
        if (name := _extended_name(grower)) and detaching.shape_of(name, held) == ():
            found[grower] = name
    return list(found.items())


def _extended_name(store: Place) -> str | None:
    """`total` in `total += x`, `total = total + x` and `total = torch.cat([total, x])`."""
    statement, assigned = store.node, names.targets(store.node)
    name = names.dotted(names.root(assigned[0])) if len(assigned) == 1 else None
    if isinstance(statement, cst.AugAssign):
        return name
    is_joined = isinstance(statement, cst.Assign) and isinstance(statement.value, (cst.BinaryOperation, cst.Call))
    return name if is_joined and name in names.reads(store.source, statement) else None


def _growing_lists(context: Context, frontier: Frontier) -> list[tuple[Place, str]]:
    found: dict[str, tuple[Place, str]] = {}
    entries = [each for each in frontier.holders() if any(kind == "list" for kind, _ in each.path)]
    for entry in sorted(entries, key=lambda each: -each.depth):
        name = _list_name(entry)
        ending = name.rsplit(".", 1)[-1]
        if ending not in found and (grower := _grower(context, entry, _holder(name))):
            found[ending] = grower, name
    return list(found.values())


def _holder(name: str) -> str:
    """`memory` for `self.memory` and for `self.memory['rewards']`."""
    return name.split("[")[0].rsplit(".", 1)[-1] if name.endswith("]") else name.rsplit(".", 1)[-1]


def _list_name(entry: Variable) -> str:
    return entry.text[: entry.text.index(f"[{next(key for kind, key in entry.path if kind == 'list')}]")]


def _grower(context: Context, entry: Variable, ending: str) -> Place | None:
    """The statement that appends to the list, unless something also takes entries out of it."""
    for place in map(context.code.place, reversed([*context.fault.stack, *entry.stack])):
        whole = place.at(place.source.module)
        growing, shrinking = (
            [call for call in whole.calls(*methods) if names.last_name(names.root(call)) == ending]
            for methods in (("append", "extend"), ("pop", "remove"))
        )
        if growing:
            nearest = next((call for call in growing if place.source.scope(call) is place.scope), growing[0])
            return None if shrinking else place.at(nearest)
    return None


def _resets(context: Context, growing: list[tuple[Place, str]]) -> Iterator[Candidate]:
    for depth, with_counts in itertools.product(reversed(range(len(context.fault.stack))), (False, True)):
        update = detaching.update_statement(context, depth)
        resets = _reset_lines(context, growing, update, depth, with_counts)
        if not resets:
            continue
        held = listed(f"`{name}`" for name in resets)
        assumes = f"each update is meant to use only what {held} gathered since the last one"
        starts = [start.statement for name in resets if "." not in name and (start := _start(update, name))]
        loop = update.loops[0] if update.loops else None
        if loop and len(starts) == len(resets) and update.source.block(update.node) is loop.body:
            rewrite = start_in_loop(update.source, list(dict.fromkeys(starts)), loop, list(resets))
            yield candidate(f"start {held} afresh in every iteration", [(update, rewrite)], assumes)
        # Other code may also fill it in passes that lead to no update, such as a validation.
        if (
            loop
            and update.source.block(update.node) is loop.body
            and context.fault.stack[depth:] == context.fault.stack[-1:]
        ):
            rewrite = reset_first(update.source, loop, list(resets.values()))
            yield candidate(f"reset {held} at the start of every iteration", [(update, rewrite)], assumes)
        rewrite = reset_after(update.source, update.statement, list(resets.values()), list(resets))
        yield candidate(f"reset {held} after the update", [(update, rewrite)], assumes)


def _reset_lines(
    context: Context, growing: list[tuple[Place, str]], update: Place, depth: int, with_counts: bool
) -> dict[str, str]:
    """By its name in this frame, the line that resets each accumulator and whatever grows in step with it."""
    lists = {each.text: each.length for each in context.variables("list", depth=depth)}
    reachable = [*lists, *detaching.shapes(context.variables("tensor", depth=depth))]
    call = context.code.place(context.fault.stack[depth]).node
    feeding = slices.feeding(update.source, call)
    in_loss = {name for each in feeding for name in names.reads(update.source, each)}
    resets: dict[str, str] = {}
    for grower, name in growing:
        ending = name.rsplit(".", 1)[-1]
        local = min((each for each in reachable if each.rsplit(".", 1)[-1] == ending), key=len, default=None)
        if local in lists:
            alongside = [other for other, length in lists.items() if length == lists[local]]
            alongside = [other for other in alongside if other.split("['")[0] in in_loss]
            alongside = [
                other for other in alongside if _is_appended_to(grower, update, other) and not _restarts(update, other)
            ]
            resets.update({each: f"{each}.clear()" for each in [local, *alongside] if each})
        elif local and (start := _start(grower, name)):
            resets[local] = f"{local} = {grower.source.code(start.node)}"
            resets.update(_counters(update, _divisors(update, [call, *feeding])) if with_counts else {})
        else:
            return {}
    return resets


def _is_appended_to(grower: Place, update: Place, name: str) -> bool:
    calls = [call for place in (grower, update) for call in place.at(place.source.module).calls("append", "extend")]
    return any(names.last_name(names.root(call)) == _holder(name) for call in calls)


def _restarts(update: Place, name: str) -> bool:
    repeated = update.loops[0] if update.loops else update.scope
    return name in names.binds(update.source, repeated)


def _divisors(near: Place, code: list[cst.CSTNode]) -> set[str]:
    source = near.source
    quotients = [source.parent(each) for node in code for each in source.find(node, cst.Divide)]
    quotients += [source.parent(each) for node in code for each in source.find(node, cst.DivideAssign)]
    sides = [getattr(each, "right", None) or getattr(each, "value", None) for each in quotients]
    return {name for side in sides if side for name in names.reads(source, side)}


def _counters(update: Place, divisors: set[str]) -> dict[str, str]:
    """Counts that grow in the loop, and that the loss divides by. One that ends a loop must go on counting."""
    source, found = update.source, {}
    tests = [loop.test for loop in update.loops if isinstance(loop, cst.While)]
    divisors = divisors - {name for test in tests for name in names.reads(source, test)}
    for statement in source.simple_statements(update.loops[-1] if update.loops else update.scope):
        name = _extended_name(update.at(statement))
        if name in divisors and name and (start := _start(update, name)):
            found[name] = f"{name} = {source.code(start.node)}"
    return found


def _start(near: Place, name: str) -> Place | None:
    """The value that the accumulator is given at first, if all that set it agree on one."""
    source, found = near.source, []
    for each in source.find(near.scope if "." not in name else source.module, cst.Assign):
        assigned = [names.dotted(target) for target in names.targets(each)]
        values = names.unpack(each.value) if len(assigned) > len(each.targets) else [each.value] * len(assigned)
        if name in assigned and name not in names.reads(source, each):
            found.append(near.at(values[assigned.index(name)] if len(values) == len(assigned) else each))
    is_plain = all(isinstance(each.node, cst.BaseExpression) for each in found)
    return found[-1] if is_plain and len({source.code(each.node) for each in found}) == 1 else None
