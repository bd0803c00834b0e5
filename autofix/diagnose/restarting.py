"""A carried state that may be meant to start afresh for every batch, by a reset that the script already has."""

from __future__ import annotations

import re
from typing import NamedTuple

import libcst as cst
from autofix_transforms.analysis import names, slices
from autofix_transforms.reset_accumulator import reset_after, reset_first, restart_after

from autofix.diagnose import detaching
from autofix.diagnose.alternatives import either
from autofix.diagnose.code import Change, Place, candidate, listed
from autofix.diagnose.evidence import Evidence
from autofix.records.diagnosis import Diagnosis, Standard
from autofix.records.graph import Variable, spell, trainers_below

_RESETS = re.compile(r"reset|init_(hidden|state)|zero_state")
_SHUFFLED = re.compile(r"shuffle\s*=\s*True|randperm")
_FRESH, _CARRIED = "every batch starts from a fresh state", "the state carries over to the next batch"


class _Resetter(NamedTuple):
    method: Place
    name: str
    returns: bool
    """It returns the first value, and does not store it."""


def refine(evidence: Evidence, carried: Diagnosis, carriers: list[Variable]) -> Diagnosis | None:
    def offered(title: str, change: Change, is_likelier: bool) -> Diagnosis:
        repair = candidate(title, [change], "the batches are independent")
        restart = Diagnosis(carried.finding, Standard(evidence.plan, "open"), lambda: [repair])
        if is_likelier:
            return either(restart, carried, (_FRESH, _CARRIED))
        return either(carried, restart, (_CARRIED, _FRESH))

    for depth in reversed(range(len(evidence.fault.stack))):
        update = detaching.update_statement(evidence, depth)
        if not update.loops:
            continue
        if reset := _ahead_of_shuffled_batches(update, carriers):
            rewrite = restart_after(update.source, update.statement, reset.statement)
            return offered(f"repeat line {reset.line} after every update", (update, rewrite), is_likelier=True)
        methods = {each: found for each in carriers if each.depth == depth and (found := _resetter(evidence, each))}
        if missing := _missing_calls(update, methods):
            title, loop = f"run {listed(f'`{call}`' for call in missing)} for every batch", update.loops[0]
            if update.source.block(update.node) is loop.body:  # ahead of it, since a validation leaves a state too
                rewrite = reset_first(update.source, loop, missing)
            else:
                rewrite = reset_after(update.source, update.statement, missing, [each.text for each in methods])
            is_likelier = any(_is_meant_for_each_batch(evidence, update, each.name) for each in methods.values())
            return offered(title, (update, rewrite), is_likelier)
    return None


def _ahead_of_shuffled_batches(update: Place, carriers: list[Variable]) -> Place | None:
    """Shuffled batches have nothing to do with each other, so a reset that runs once per epoch may be misplaced."""
    source, loop, held = update.source, update.loops[0], detaching.shapes(carriers)
    earlier = [update.at(each) for each in source.siblings(loop) if update.at(each).precedes(update.at(loop))]
    resets = [each for each in earlier if _RESETS.search(source.code(each.node)) and not each.calls("zero_grad")]
    resets = [each for each in resets if isinstance(each.node, cst.Expr) or set(each.assigned) & held.keys()]
    return resets[-1] if resets and _is_shuffled(update) else None


def _is_shuffled(update: Place) -> bool:
    source, loop = update.source, update.loops[0]
    data = [loop.iter, *slices.feeding(source, loop.iter)] if isinstance(loop, cst.For) else []
    called = {names.dotted(call.func) for each in data for call in source.find(each, cst.Call)}
    data += [each for each in source.find(source.module, cst.FunctionDef) if each.name.value in called]
    return any(_SHUFFLED.search(source.code(each)) for each in data)


def _resetter(evidence: Evidence, carrier: Variable) -> _Resetter | None:
    """The method that gives this attribute its first value, in the class whose forward pass advances it."""
    attributes = [key for kind, key in carrier.path if kind == "attribute"]
    state = f"self.{attributes[-1]}" if attributes else ""
    for made in map(evidence.code.place, reversed(carrier.stack if state else ())):
        source = made.source
        owner = next((each for each in source.ancestry(made.node) if isinstance(each, cst.ClassDef)), None)
        methods = [each for each in source.find(owner, cst.FunctionDef) if each is not made.scope] if owner else []
        setters = [
            each for each in methods if state in names.writes(source, each.body) - names.reads(source, each.body)
        ]
        if setter := next((each for each in setters if each.name.value != "__init__"), None):
            return _Resetter(made.at(setter), setter.name.value, returns=False)
        starts = [
            each for method in setters for each in source.find(method, cst.Assign) if state in names.binds(source, each)
        ]
        makers = {names.dotted(each.value.func) for each in starts if isinstance(each.value, cst.Call)}
        if maker := next((each for each in methods if f"self.{each.name.value}" in makers), None):
            return _Resetter(made.at(maker), maker.name.value, returns=True)
    return None


def _missing_calls(update: Place, resetters: dict[Variable, _Resetter]) -> list[str]:
    """The lines that would reset the carriers. One that a loop around the update has stands where it is wanted."""
    source = update.source
    existing = update.at(update.loops[-1]).calls(*(each.name for each in resetters.values()))
    if any(source.loops(call)[:1] == [loop] for call in existing for loop in update.loops[1:]):
        return []
    made = {source.code(call.func) for call in existing if source.contains(update.loops[0], call)}
    lines: dict[str, None] = {}
    for carrier, resetter in resetters.items():
        last = max(place for place, (kind, _) in enumerate(carrier.path) if kind == "attribute")
        called, arguments = f"{spell(carrier.path[:last])}.{resetter.name}", _arguments(resetter)
        if arguments is None:
            return []
        target = f"{spell(carrier.path[: last + 1])} = " if resetter.returns else ""
        if called not in made:
            lines[f"{target}{called}({arguments})"] = None
    return list(lines)


def _arguments(resetter: _Resetter) -> str | None:
    """What the script passes to the method elsewhere, if that reads no `self`."""
    method = resetter.method
    if len(names.parameters(method.node)) <= 1:
        return ""
    for call in method.at(method.source.module).calls(resetter.name):
        if not any(names.touches(names.reads(method.source, arg), ["self"]) for arg in call.args):
            return ", ".join(method.source.code(arg).rstrip(", ") for arg in call.args)
    return None


def _is_meant_for_each_batch(evidence: Evidence, update: Place, name: str) -> bool:
    """Other objects are reset in the loop, or the batches are shuffled, or the first state is learned."""
    first_state = [node for node in evidence.fault.graph.nodes if node.stack and node.stack[-1].function == name]
    return bool(update.at(update.loops[0]).calls(name) or _is_shuffled(update) or trainers_below(first_state))
