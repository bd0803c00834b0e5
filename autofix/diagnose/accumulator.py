"""`accumulator`: a sum or list that only grows, and has already been a loss."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

import libcst as cst
from autofix_transforms.analysis import names, slices
from autofix_transforms.reset_accumulator import reset_after, reset_first, start_in_loop

from autofix.diagnose import carried, detaching, stored
from autofix.diagnose.code import Place, candidate, listed
from autofix.diagnose.evidence import Evidence
from autofix.diagnose.frontier import Frontier
from autofix.records.diagnosis import Candidate, Diagnosis, Standard
from autofix.records.graph import Variable
from autofix.records.report import Finding

_SCALES_A_LOSS = re.compile(r"(Mul|Div|Sqrt|Mean|Sum|Neg|Log|Clone|ToCopy|Squeeze|View)Backward")
_EXTENDS = re.compile(r"Add|Sub|Cat|CopySlices|Select|Slice")
_JOINS_LOSSES = re.compile(r"(Add|Stack|Cat)Backward")


def diagnose(evidence: Evidence, frontier: Frontier) -> Diagnosis | None:
    growing = _growing_sums(evidence, frontier) or _growing_lists(evidence, frontier)
    if not growing:
        return None
    (grower, name), *_ = growing
    finding = Finding(
        kind="accumulator",
        message=f"`{name}` is never reset, so each loss still holds the terms of the updates before it",
        detail=carried.consequence(evidence),
        culprit=grower.span,
        culprit_note="only ever grows",
        related=evidence.fails(),
    )
    return Diagnosis(finding, Standard(evidence.plan, "open"), lambda: _resets(evidence, growing))


def _growing_sums(evidence: Evidence, frontier: Frontier) -> list[tuple[Place, str]]:
    """Other edges may bring a carried state as well, which is then the next fault."""
    found, held = {}, detaching.shapes(frontier.holders())
    for stack in dict.fromkeys(node.stack for node in frontier.consumers if node.stack and _EXTENDS.match(node.name)):
        place = evidence.code.place(stack[-1])
        grower = place.at(place.statement)
        name = _extended_name(grower)
        own = replace(frontier, edges=[edge for edge in frontier.edges if edge[0].stack == stack])
        if not name or detaching.shape_of(name, held) != () or any(node.visitor < 0 for node in own.producers):
            continue
        is_joined = all(node.name.startswith("Cat") for node in own.consumers)
        read_otherwise = any(old in own.producers and node.stack != stack for node, old in frontier.edges)
        if not read_otherwise and (is_joined or _is_gathered(grower, name) or _is_plain_total(evidence, own)):
            found[grower] = name
    return list(found.items())


def _is_gathered(grower: Place, name: str) -> bool:
    """Whether an inner loop adds up into zeros, and reads nothing back as it would from a state."""
    start, inner = _start(grower, name), next(iter(grower.loops), None)
    if (
        start is None
        or inner is None
        or grower.at(inner).calls("backward")
        or "zeros" not in grower.source.code(start.node)
    ):
        return False
    others = (each for each in grower.source.simple_statements(inner) if each is not grower.node)
    return not any(name in names.reads(grower.source, each) for each in others)


def _extended_name(store: Place) -> str | None:
    """`total` in `total += x`, `total = total + x` and `total = torch.cat([total, x])`."""
    statement, assigned = store.node, names.targets(store.node)
    name = names.dotted(names.root(assigned[0])) if len(assigned) == 1 else None
    if isinstance(statement, cst.AugAssign):
        return name
    is_joined = isinstance(statement, cst.Assign) and isinstance(statement.value, (cst.BinaryOperation, cst.Call))
    return name if is_joined and name in names.reads(store.source, statement) else None


def _is_plain_total(evidence: Evidence, frontier: Frontier) -> bool:
    """Whether the sum is one number that the loss only scales and adds to, unlike a position or a baseline."""
    stacks = {node.stack for node in frontier.consumers}
    if not all(each.scalar for each in evidence.variables("tensor") if each.stack in stacks and each.node):
        return False
    on_the_way = frontier.graph.above(frontier.consumers) - set(frontier.consumers)
    return all(
        node.stack in stacks
        or _JOINS_LOSSES.match(node.name)
        or (len(node.children) == 1 and _SCALES_A_LOSS.match(node.name))
        for node in on_the_way
    )


def _growing_lists(evidence: Evidence, frontier: Frontier) -> list[tuple[Place, str]]:
    found: dict[str, tuple[Place, str]] = {}
    entries = [each for each in frontier.holders() if any(kind == "list" for kind, _ in each.path)]
    if not entries or any(node.visitor < 0 for node in frontier.producers):
        return []
    earlier = evidence.survey.graphs.get(max(node.visitor for node in frontier.producers))
    links = {(node.stack, child.stack) for node in (earlier.nodes if earlier else ()) for child in node.children}
    if not all((consumer.stack, producer.stack) in links for consumer, producer in frontier.edges):
        return []
    # A replay buffer is sampled from; an accumulator's old entries are all in the loss.
    if any(each.time <= frontier.boundary and (each.visitor < 0 or each.node is None) for each in entries):
        return []
    for entry in sorted(entries, key=lambda each: -each.depth):
        name = _list_name(entry)
        ending = name.rsplit(".", 1)[-1]
        if ending not in found and (grower := _grower(evidence, entry, _holder(name))):
            found[ending] = grower, name
    return list(found.values())


def _holder(name: str) -> str:
    """`memory` for `self.memory` and for `self.memory['rewards']`."""
    return name.split("[")[0].rsplit(".", 1)[-1] if name.endswith("]") else name.rsplit(".", 1)[-1]


def _list_name(entry: Variable) -> str:
    return entry.text[: entry.text.index(f"[{next(key for kind, key in entry.path if kind == 'list')}]")]


def _grower(evidence: Evidence, entry: Variable, ending: str) -> Place | None:
    """The statement that appends to the list, unless something also takes entries out of it."""
    for place in map(evidence.code.place, reversed([*evidence.fault.stack, *entry.stack])):
        whole = place.at(place.source.module)
        growing, shrinking = (
            [call for call in whole.calls(*methods) if names.last_name(names.root(call)) == ending]
            for methods in (("append", "extend"), ("pop", "remove"))
        )
        if growing:
            nearest = next((call for call in growing if place.source.scope(call) is place.scope), growing[0])
            return None if shrinking or stored.is_sampled(whole, ending) else place.at(nearest)
    return None


def _resets(evidence: Evidence, growing: list[tuple[Place, str]]) -> Iterator[Candidate]:
    for depth in reversed(range(len(evidence.fault.stack))):
        update = detaching.update_statement(evidence, depth)
        resets = _reset_lines(evidence, growing, update, depth)
        if not resets:
            continue
        held = listed(f"`{name}`" for name in resets)
        assumes = f"each update is meant to use only what {held} gathered since the last one"
        starts = [start.statement for name in resets if "." not in name and (start := _start(update, name))]
        loop = update.loops[0] if update.loops else None
        if loop and len(starts) == len(resets) and update.source.block(update.node) is loop.body:
            rewrite = start_in_loop(update.source, list(dict.fromkeys(starts)), loop, list(resets))
            yield candidate(f"start {held} afresh in every iteration", [(update, rewrite)], assumes)
        # A hook also fills it in passes that lead to no update, such as a validation.
        if loop and any(each.at(each.source.module).calls("register_forward_hook") for each, _ in growing):
            rewrite = reset_first(update.source, loop, list(resets.values()))
            yield candidate(f"reset {held} at the start of every iteration", [(update, rewrite)], assumes)
        rewrite = reset_after(update.source, update.statement, list(resets.values()), list(resets))
        yield candidate(f"reset {held} after the update", [(update, rewrite)], assumes)


def _reset_lines(evidence: Evidence, growing: list[tuple[Place, str]], update: Place, depth: int) -> dict[str, str]:
    """By its name in this frame, the line that resets each accumulator and whatever grows in step with it."""
    lists = {each.text: each.length for each in evidence.variables("list", depth=depth)}
    reachable = [*lists, *detaching.shapes(evidence.variables("tensor", depth=depth))]
    call = evidence.code.place(evidence.fault.stack[depth]).node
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
            resets.update(_counters(grower, update, _divisors(update, [call, *feeding])))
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


def _counters(grower: Place, update: Place, divisors: set[str]) -> dict[str, str]:
    """Counts that grow beside a sum, and that the loss divides by. One that ends a loop must go on counting."""
    found = {}
    tests = [loop.test for loop in update.loops if isinstance(loop, cst.While)]
    divisors = divisors - {name for test in tests for name in names.reads(update.source, test)}
    for statement in grower.source.siblings(grower.statement) if grower.scope is update.scope else []:
        name = _extended_name(grower.at(statement))
        if name in divisors and name and (start := _start(grower, name)) and _is_set_beside(grower, start):
            found[name] = f"{name} = {grower.source.code(start.node)}"
    return found


def _is_set_beside(grower: Place, start: Place) -> bool:
    own = _start(grower, _extended_name(grower) or "")
    is_zero = grower.source.code(start.node) in ("0", "0.0")
    return own is not None and is_zero and grower.source.block(own.node) is grower.source.block(start.node)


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
