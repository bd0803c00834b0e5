"""A carried state that may be meant to start afresh for every batch, by a reset that the script already has."""

from __future__ import annotations

import re

import libcst as cst
from autofix_transforms.analysis import names, slices
from autofix_transforms.reset_accumulator import reset_after, restart_after

from autofix.diagnose import detaching
from autofix.diagnose.alternatives import either
from autofix.diagnose.code import Change, Place, candidate, listed
from autofix.diagnose.evidence import Evidence
from autofix.records.diagnosis import Diagnosis, Standard
from autofix.records.graph import Variable, below, spell

_RESETS = re.compile(r"reset|init_(hidden|state)|zero_state")
_SHUFFLED = re.compile(r"shuffle\s*=\s*True|randperm")
_FRESH, _CARRIED = "every batch starts from a fresh state", "the state carries over to the next batch"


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
            title = f"call {listed(f'`{call}`' for call in missing)} after every update"
            rewrite = reset_after(update.source, update.statement, missing, [each.text for each in methods])
            is_likelier = any(_is_meant_for_each_batch(evidence, update, each) for each in methods.values())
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
    return any(_SHUFFLED.search(source.code(each)) for each in data)


def _resetter(evidence: Evidence, carrier: Variable) -> Place | None:
    """The method that does nothing but set this attribute afresh, in the class whose forward pass advances it."""
    attributes = [key for kind, key in carrier.path if kind == "attribute"]
    state = f"self.{attributes[-1]}" if attributes else ""
    for made in map(evidence.code.place, reversed(carrier.stack if state else ())):
        owner = next((each for each in made.source.ancestry(made.node) if isinstance(each, cst.ClassDef)), None)
        for method in made.source.find(owner, cst.FunctionDef) if owner else ():
            written, read = names.writes(made.source, method.body), names.reads(made.source, method.body)
            is_other_work = method is made.scope or method.name.value == "__init__"
            if state in written and state not in read and not is_other_work:
                return made.at(method)
    return None


def _missing_calls(update: Place, methods: dict[Variable, Place]) -> list[str]:
    """The calls that would reset the carriers. One that a loop already makes stands where its author wants it."""
    made = {update.source.code(call.func) for call in update.source.find(update.loops[-1], cst.Call)}
    calls: dict[str, None] = {}
    for carrier, method in methods.items():
        last = max(place for place, (kind, _) in enumerate(carrier.path) if kind == "attribute")
        called = f"{spell(carrier.path[:last])}.{_name(method)}"
        arguments = _arguments(method)
        if arguments is None:
            return []
        if called not in made:
            calls[f"{called}({arguments})"] = None
    is_reset_further_out = update.at(update.loops[-1]).calls(*map(_name, methods.values())) and not any(
        update.at(update.loops[0]).calls(_name(each)) for each in methods.values()
    )
    return [] if is_reset_further_out else list(calls)


def _name(method: Place) -> str:
    return names.last_name(getattr(method.node, "name", None))


def _arguments(method: Place) -> str | None:
    """What the script passes to the method elsewhere, if that reads no `self`."""
    if len(names.parameters(method.node)) <= 1:
        return ""
    for call in method.at(method.source.module).calls(_name(method)):
        if not any(names.touches(names.reads(method.source, arg), ["self"]) for arg in call.args):
            return ", ".join(method.source.code(arg).rstrip(", ") for arg in call.args)
    return None


def _is_meant_for_each_batch(evidence: Evidence, update: Place, method: Place) -> bool:
    """Other objects are reset in the loop, or the batches are shuffled, or the first state is learned."""
    first_state = [
        node
        for node in evidence.fault.graph.nodes
        if node.stack and node.stack[-1].function == _name(method) and any(each.trainers for each in below([node]))
    ]
    return bool(update.at(update.loops[0]).calls(_name(method)) or _is_shuffled(update) or first_state)
